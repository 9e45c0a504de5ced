package linuxbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// ErrWritableStore means that the policy lets the session change its own store.
// The broker reads the policy from there, so the session could grant itself anything.
var ErrWritableStore = errors.New("the session could write its own store")

// checkStore returns the real path of a store's directory. It fails if either
// profile can write the directory or anything in it, or can replace a directory
// or symlink that leads to it.
func checkStore(dir string, p *policy.Policy) (string, error) {
	resolved, visited, err := resolve(dir)
	if err != nil {
		return "", fmt.Errorf("cannot resolve the session store %s: %w", dir, err)
	}
	// Access changes only at a path that a rule names.
	inside := []string{resolved}
	for _, r := range p.InForce(policy.Command) {
		if policy.Linux.Within(r.Path, resolved) {
			inside = append(inside, r.Path)
		}
	}
	for _, profile := range []policy.Profile{policy.Floor, policy.Command} {
		for _, name := range inside {
			if p.Access(profile, name) == policy.Writable {
				return "", fmt.Errorf("%w, %s, because %s is writable: move the store, or add a Seal rule for it", ErrWritableStore, dir, name)
			}
		}
		for _, name := range visited {
			if p.Access(profile, name) == policy.Writable && p.Decide(profile, policy.Action{Op: policy.OpRemove, Path: name}).Allowed {
				return "", fmt.Errorf("%w, %s, because it can replace %s: name the store by its real path, %s", ErrWritableStore, dir, name, resolved)
			}
		}
	}
	return resolved, nil
}

// resolve is like filepath.EvalSymlinks on an absolute path, but also returns
// the real path of every directory and symlink that the lookup passed through.
func resolve(name string) (resolved string, visited []string, err error) {
	const maxSymlinks = 40
	name, err = filepath.Abs(name)
	if err != nil {
		return "", nil, err
	}
	resolved = "/"
	pending := strings.Split(name, "/")
	for symlinks := 0; len(pending) > 0; {
		next := filepath.Join(resolved, pending[0])
		pending = pending[1:]
		if next == resolved {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return "", nil, err
		}
		visited = append(visited, next)
		if info.Mode().Type() != fs.ModeSymlink {
			resolved = next
			continue
		}
		symlinks++
		if symlinks > maxSymlinks {
			return "", nil, unix.ELOOP
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", nil, err
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	return resolved, visited, nil
}
