package checkpoint

import (
	"path/filepath"
	"runtime"
	"strings"
)

// How says what happened to a path.
type How string

// The changes.
const (
	Added   How = "added"
	Changed How = "changed"
	Deleted How = "deleted"
)

// Change is a path that differs between two checkpoints.
type Change struct {
	// Path is absolute.
	Path string
	// Old and New are nil where the path does not exist.
	Old, New *Entry
	// GitDir is the git directory at or above Path, or "".
	GitDir string
	// inIgnored is true in a directory that was ignored.
	inIgnored bool
}

// How describes the change as one of files: a file that has become a directory is deleted.
func (c Change) How() How {
	switch {
	case c.Old == nil || (c.Old.holds(Directory) && c.New != nil && c.New.Kind != Directory):
		return Added
	case c.New == nil || (c.New.holds(Directory) && c.Old.Kind != Directory):
		return Deleted
	}
	return Changed
}

// OfFile reports whether the change is to more than a directory that is held, whose own files are listed by themselves.
func (c Change) OfFile() bool {
	isFile := func(e *Entry) bool { return e != nil && !e.holds(Directory) }
	return isFile(c.Old) || isFile(c.New)
}

func (c Change) hidden() bool {
	return (c.Old != nil && c.Old.Skipped == Hidden) || (c.New != nil && c.New.Skipped == Hidden)
}

// finderFile is where Finder saves how it shows a directory, whenever the user looks at one.
const finderFile = ".DS_Store"

// hasFinder is false where only a session or the user can have written such a file.
var hasFinder = runtime.GOOS == "darwin"

// onlyFinder reports whether Finder's file has been made or rewritten, which is no work of anyone's. One that was deleted is restored, as git may track it.
func (c Change) onlyFinder() bool {
	return hasFinder && c.New != nil && c.New.Name == finderFile && c.New.Kind == File && (c.Old == nil || c.Old.Kind == File)
}

// Compare calls visit for each path that differs and is not hidden, a directory before its entries.
func (s *Store) Compare(old, now *Checkpoint, visit func(Change)) error {
	return s.compareRoots(old, now, func(c Change) {
		if !c.hidden() {
			visit(c)
		}
	})
}

// compareRoots is Compare, but also visits the hidden paths that it passes.
func (s *Store) compareRoots(old, now *Checkpoint, visit func(Change)) error {
	for _, root := range old.Roots {
		c := Change{Path: root.Path, Old: root.entry(), New: now.root(root.Path)}
		if root.Path == old.GitDir {
			c.GitDir = root.Path
		}
		if err := s.compare(c, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) compare(c Change, visit func(Change)) error {
	if c.GitDir == "" && filepath.Base(c.Path) == dotGit && (c.Old.holds(Directory) || c.New.holds(Directory)) {
		c.GitDir = c.Path
	}
	bothDirectories := c.Old != nil && c.New != nil && c.Old.Kind == Directory && c.New.Kind == Directory
	switch {
	case c.hidden():
		visit(c)
		return nil
	case bothDirectories && c.Old.skipped():
		return nil
	case c.New.evicted() && bothDirectories: // Its entries are not known to have gone.
		visit(c)
		return nil
	case c.onlyFinder():
		return nil
	case !same(c.Old, c.New) || (bothDirectories && c.New.skipped()):
		visit(c)
	case !bothDirectories || c.Old.ID == c.New.ID:
		return nil
	}
	old, err := s.readTree(c.Old)
	if err != nil {
		return err
	}
	now, err := s.readTree(c.New)
	if err != nil {
		return err
	}
	for len(old)+len(now) > 0 {
		inner := Change{GitDir: c.GitDir, inIgnored: c.Old != nil && c.Old.Ignored}
		order := nextName(old, now)
		if order <= 0 {
			inner.Old, old = &old[0], old[1:]
			inner.Path = c.Path + "/" + inner.Old.Name
		}
		if order >= 0 {
			inner.New, now = &now[0], now[1:]
			inner.Path = c.Path + "/" + inner.New.Name
		}
		if err := s.compare(inner, visit); err != nil {
			return err
		}
	}
	return nil
}

// nextName compares the first names of two trees. An empty tree comes last.
func nextName(a, b tree) int {
	if len(a) == 0 || len(b) == 0 {
		return len(b) - len(a)
	}
	return strings.Compare(a[0].Name, b[0].Name)
}

// Counts is how many files outside git directories a comparison has found.
type Counts struct {
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Deleted int `json:"deleted"`
	// Git counts the files in git directories, but for an index that has only been refreshed.
	Git int `json:"git"`
}

// Count adds a change to some counts, and reports whether it is one of a file outside git directories.
func (s *Store) Count(counts *Counts, c Change) bool {
	switch {
	case !c.OfFile():
		return false
	case c.GitDir != "":
		if !s.sameToGit(c, c.Old, c.New) {
			counts.Git++
		}
		return false
	}
	switch c.How() {
	case Added:
		counts.Added++
	case Changed:
		counts.Changed++
	case Deleted:
		counts.Deleted++
	}
	return true
}
