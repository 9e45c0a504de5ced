package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const trustVersion = 1

// trustRecord is what the user has trusted of one project file, in all the worktrees of its repository.
type trustRecord struct {
	Version int `json:"version"`
	// Pins has the latest for each worktree, the newest last.
	Pins []pin `json:"pins"`
}

type pin struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	// Content serves only to show what has changed.
	Content []byte `json:"content"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// trustPath returns the same for a repository's worktrees. A .git file counts only if that repository points back to it.
func (f *ProjectFile) trustPath(m compile.Machine) string {
	identity := f.Path
	if root := m.RepositoryRoot(filepath.Dir(f.Path)); root != "" {
		if repo := git.At(root); repo.Verified() {
			identity = repo.CommonDir + "\x00" + strings.TrimPrefix(f.Path, root)
		}
	}
	return filepath.Join(m.StateDir(), "trust", digest([]byte(identity))[:32]+".json")
}

func (f *ProjectFile) readRecord(m compile.Machine) (r trustRecord, err error) {
	path := f.trustPath(m)
	data, err := safefile.Read(path, 64*MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return trustRecord{Version: trustVersion}, nil
	}
	if err = cmp.Or(err, json.Unmarshal(data, &r)); err != nil {
		return r, fmt.Errorf("cannot read %s, which you can remove to trust nothing: %w", path, err)
	}
	if r.Version > trustVersion {
		return r, fmt.Errorf("%s has format %d, and this nd7 reads up to %d", path, r.Version, trustVersion)
	}
	return r, nil
}

func (f *ProjectFile) readTrust(m compile.Machine) error {
	r, err := f.readRecord(m)
	own := slices.IndexFunc(r.Pins, func(p pin) bool { return p.Path == f.Path })
	f.Trusted = slices.ContainsFunc(r.Pins, func(p pin) bool { return p.SHA256 == digest(f.Content) })
	switch {
	case own >= 0:
		f.Pinned = r.Pins[own].Content
	case len(r.Pins) > 0:
		f.Pinned = r.Pins[len(r.Pins)-1].Content
	}
	if !f.Trusted && f.Pinned != nil {
		pinned, _ := parseProjectFile(f.Pinned, filepath.Dir(f.Path)) // It was checked before it was trusted.
		f.pinnedHides = slices.DeleteFunc(pinned, func(v Value) bool { return !isHide(v) })
	}
	return err
}

// Difference returns the lines that have changed since the file was last trusted, each after a + or a -.
func (f *ProjectFile) Difference() []string {
	if f.Pinned == nil || f.Trusted {
		return nil
	}
	lines := strings.Split(udiff.Unified("trusted", "now", string(f.Pinned), string(f.Content)), "\n")
	return slices.DeleteFunc(lines[min(2, len(lines)):], func(line string) bool { return !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "-") })
}

// Trust pins the content that was read, in place of what this worktree had.
func (f *ProjectFile) Trust(m compile.Machine) error {
	path := f.trustPath(m)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock, err := safefile.Lock(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer lock.Close()
	r, err := f.readRecord(m)
	if err != nil {
		return err
	}
	// An older version stays trusted only while the worktree in which it was trusted still has it.
	r.Pins = slices.DeleteFunc(r.Pins, func(p pin) bool {
		data, err := safefile.Read(p.Path, MaxSize)
		return p.Path == f.Path || err != nil || digest(data) != p.SHA256
	})
	r.Pins = append(r.Pins, pin{f.Path, digest(f.Content), f.Content})
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return safefile.Write(path, data, 0o600)
}

// RevokeTrust ends the trust in a project's files, in all worktrees, even if they are gone or cannot be read. It returns their paths.
func RevokeTrust(m compile.Machine, project string) (revoked []string, err error) {
	for _, path := range projectFilePaths(m, project) {
		failure := os.Remove((&ProjectFile{Path: path}).trustPath(m))
		if failure == nil {
			revoked = append(revoked, path)
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return revoked, err
}
