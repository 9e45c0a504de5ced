package mounts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// CopyDirName is the directory, beside a protected file, in which a session sees its writable copy.
const CopyDirName = "nd7-copy"

// Names in a session's directory.
const (
	writableCopies = "copies"
	copySymlinks   = "symlinks"
	readyDirs      = "ready"
	maskContents   = "masks"
)

func copyKey(name string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))) }

// AddWritableCopy has fill make a session's private copy of a
// protected file. From the next change of the policy, the file shows as a
// symlink to that copy, beside which a program can lock and replace it. A grant
// to write the file shows the file itself again.
//
// The symlink is relative, so that a copy of the file's directory is complete.
// The caller provides the mount point, CopyDirName. One directory can have one such file.
func AddWritableCopy(stateDir, protected string, fill func(file string) error) error {
	file := path.Join(stateDir, writableCopies, copyKey(protected), path.Base(protected))
	link := path.Join(stateDir, copySymlinks, copyKey(protected))
	if err := errors.Join(os.MkdirAll(path.Dir(file), 0o700), os.MkdirAll(path.Dir(link), 0o700)); err != nil {
		return err
	}
	if err := fill(file); err != nil {
		return err
	}
	return os.Symlink(path.Join(CopyDirName, path.Base(protected)), link)
}

// AddDirectoryCopy has fill make a session's private copy of a protected directory.
// From the next change of the policy, that copy shows in its place, and is writable.
func AddDirectoryCopy(stateDir, protected string, fill func(dir string) error) error {
	dir := path.Join(stateDir, writableCopies, copyKey(protected))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return err
	}
	return os.MkdirAll(path.Join(stateDir, readyDirs, copyKey(protected)), 0o700)
}

// PrepareMaskContent returns where to put what a hidden file is to show in place
// of nothing. It must exist before the session starts, and be rewritten in place.
func PrepareMaskContent(stateDir, hidden string) (string, error) {
	file := path.Join(stateDir, maskContents, copyKey(hidden))
	return file, os.MkdirAll(path.Dir(file), 0o700)
}

// WithCopies returns the plan with the copies that have been prepared in a session's directory.
// Those of a workspace's files have been prepared under the workspace's own paths.
func (p Plan) WithCopies(stateDir string, w *policy.Workspace) Plan {
	prepared := func(kind string) map[string]bool {
		keys := map[string]bool{}
		entries, _ := os.ReadDir(path.Join(stateDir, kind)) // Most sessions have none.
		for _, e := range entries {
			keys[e.Name()] = true
		}
		return keys
	}
	symlinks := prepared(copySymlinks)
	directories := prepared(readyDirs)
	contents := prepared(maskContents)
	plan := slices.Clone(p)
	var dirs []Mount
	for i, m := range plan {
		switch key := copyKey(w.InCopy(m.Path)); {
		case m.Kind == ReadOnly && symlinks[key] && !lacksMountPoint(path.Dir(m.Path)):
			plan[i].Source = path.Join(stateDir, copySymlinks, key)
			dirs = append(dirs, Mount{Kind: Writable, Path: path.Join(path.Dir(m.Path), CopyDirName), Source: path.Join(stateDir, writableCopies, key)})
		// A mask can lie only on the file that it hides, and so not in a copy.
		case m.Kind == ReadOnly && directories[key] && !m.Synthetic && !slices.ContainsFunc(p, func(in Mount) bool { return strings.HasPrefix(in.Path, m.Path+"/") }):
			plan[i].Kind, plan[i].Source = Writable, path.Join(stateDir, writableCopies, key)
		case m.Kind == Mask && contents[key]:
			plan[i].Content = path.Join(stateDir, maskContents, key)
		}
	}
	return plan.With(dirs...)
}

// LostCopy reports whether the mount point of a writable copy has been removed. A new plan then shows the file itself.
func (p Plan) LostCopy() bool {
	return slices.ContainsFunc(p, func(m Mount) bool {
		return m.Kind == Writable && m.Source != m.Path && path.Base(m.Path) == CopyDirName && lacksMountPoint(path.Dir(m.Path))
	})
}

// lacksMountPoint is false of a directory that has been moved away, since its mounts go with it.
func lacksMountPoint(dir string) bool {
	if info, err := os.Lstat(path.Join(dir, CopyDirName)); err == nil {
		return !info.IsDir()
	}
	_, err := os.Lstat(dir)
	return err == nil
}
