package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

const (
	head      = "HEAD"
	indexName = "index"
	stashRef  = "refs/stash"
)

// errUnheld means that a file may be sound, and that a checkpoint cannot show it.
var errUnheld = errors.New("no checkpoint holds all of its files")

// mayBeSound reports whether git's files could not be read for a reason that is no sign of damage to them.
func mayBeSound(err error) bool { return errors.Is(err, errUnheld) || errors.Is(err, git.ErrTooLarge) }

// snapshot is a git directory as a checkpoint has it.
type snapshot struct {
	store *Store
	at    *Checkpoint
	dir   string
}

func (s snapshot) find(name string) (*Entry, error) {
	e, err := s.store.finder.find(s.at, filepath.Join(s.dir, name))
	if err != nil || (e.skipped() && e.Kind != Special) {
		return nil, errors.Join(errUnheld, err)
	}
	return e, nil
}

func (s snapshot) has(name string, kind Kind) bool {
	e, _ := s.store.finder.find(s.at, filepath.Join(s.dir, name)) // A damaged store fails the comparison too.
	return e.is(kind)
}

// Read implements git.Snapshot.
func (s snapshot) Read(name string) ([]byte, error) {
	e, err := s.find(name)
	switch {
	case err != nil:
		return nil, err
	case !e.is(File):
		return nil, fs.ErrNotExist
	case e.Size > git.MaxIndexSize:
		return nil, errUnheld
	}
	data, err := s.store.objects.Read(e.content())
	if err != nil {
		return nil, errors.Join(errUnheld, err)
	}
	return data, nil
}

// List implements git.Snapshot.
func (s snapshot) List(dir string, deep bool) (names []string, err error) {
	e, err := s.find(dir)
	if err != nil {
		return nil, err
	}
	entries, err := s.store.readTree(e)
	if err != nil {
		return nil, errors.Join(errUnheld, err)
	}
	for _, e := range entries {
		name := filepath.Join(dir, e.Name)
		if e.Kind == File {
			names = append(names, name)
		} else if e.Kind == Directory && deep {
			inner, err := s.List(name, true)
			if err != nil {
				return nil, err
			}
			names = append(names, inner...)
		}
	}
	return names, nil
}

// isGitDir reports whether the directory has what git looks for. A linked worktree's has pointers in place of objects.
func (s snapshot) isGitDir() bool {
	if isLinked(s.dir) && s.has(git.CommonDirFile, File) {
		return s.has(head, File) && s.has("gitdir", File)
	}
	return s.has(head, File) && s.has("objects", Directory) && s.has("refs", Directory) && s.has("config", File)
}

// isWiped reports whether a repository has refs, and no object at all.
func (s snapshot) isWiped(refs *git.RefStore) bool {
	if !s.has("objects", Directory) || !slices.ContainsFunc(slices.Collect(maps.Values(refs.Targets)), git.IsObjectID) {
		return false
	}
	dir, err := s.find("objects")
	entries, _ := s.store.readTree(dir) // What cannot be read may have some.
	return err == nil && !slices.ContainsFunc(entries, func(e Entry) bool {
		names, err := s.List("objects/"+e.Name, false)
		return err != nil || slices.ContainsFunc(names, git.HoldsObjects)
	})
}

// gitName returns the name of a path within its git directory.
func (c Change) gitName() string {
	return strings.TrimPrefix(strings.TrimPrefix(c.Path, c.GitDir), "/")
}

// IsObject reports whether a path is in the object database of a git directory or of Git LFS.
// The shared part of a split index counts too: it is named by its content, and an index that stays may need it.
func (c Change) IsObject() bool {
	if c.GitDir == "" {
		return false
	}
	parts := strings.Split(c.gitName(), "/")
	i := slices.IndexFunc(parts, func(part string) bool { return part == "objects" || strings.HasPrefix(part, "sharedindex.") })
	return i >= 0 && !slices.Contains(parts[:i], "refs")
}

func isGitConfig(c Change) bool {
	return c.GitDir != "" && (c.gitName() == "config" || c.gitName() == "config.worktree")
}

// mergeOf returns the way in which the versions of a file are merged.
func mergeOf(c Change) mergeFunc {
	switch {
	case isGitConfig(c):
		return func(base, other, now []byte) ([]byte, bool) {
			merged, err := git.Apply(base, other, now)
			return merged, err == nil
		}
	case c.GitDir != "" && !strings.HasPrefix(c.gitName(), "info/"):
		return func(_, _, _ []byte) ([]byte, bool) { return nil, false }
	}
	return mergeLines
}

// sameToGit reports whether two versions of a file mean the same to git: indexes that stage
// the same content, or the empty config.worktree that a session has while it runs, and none.
func (s *Store) sameToGit(c Change) bool {
	a, b := c.Old, c.New
	if c.gitName() == "config.worktree" {
		return a.holds(File) && a.Size == 0 && b == nil
	}
	if c.gitName() != indexName || !a.holds(File) || !b.holds(File) || a.Mode != b.Mode || max(a.Size, b.Size) > git.MaxIndexSize {
		return false
	}
	first, err1 := s.objects.Read(a.content())
	second, err2 := s.objects.Read(b.content())
	return err1 == nil && err2 == nil && git.SameStaged(first, second)
}

// HoldsWorktree reports whether a checkpoint has all that git needs in a linked work tree's directory.
func (s *Store) HoldsWorktree(c *Checkpoint, dir string) bool {
	linked := snapshot{s, c, dir}
	return linked.isGitDir() && linked.has(indexName, File)
}
