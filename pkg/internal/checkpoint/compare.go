package checkpoint

import (
	"path/filepath"
	"runtime"
	"strings"
	"time"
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
	// GitDir is the nearest git directory at or above Path, or "". A submodule and a linked worktree each have their own.
	GitDir string
	// database is the directory of a database at or above Path, or "".
	database string
	// ctime is when the change was made at the latest, or 0.
	ctime int64
	// Rebuildable is the directory of dependencies or of a build at or above Path, or "". It was small enough to be held.
	Rebuildable string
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

// dir returns the path itself if that is a directory now, and otherwise the directory above it.
func (c Change) dir() string {
	if c.New.is(Directory) {
		return c.Path
	}
	return filepath.Dir(c.Path)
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
	return s.comparer(func(c Change) {
		if !c.hidden() {
			visit(c)
		}
	}).roots(old, now)
}

// comparer compares checkpoints. It also visits the hidden paths that it passes.
type comparer struct {
	*Store
	project string
	visit   func(Change)
	// wanted is nil, or says whether to look at a path and below it.
	wanted func(path string) bool
	// since is the time before which no change can have been made.
	since int64
	// lastSeen has each directory that is skipped for a while, as it was before. Its entries are not known to have gone.
	lastSeen map[string]*Entry
	// gitDirs has the git directories that have been seen, whatever has happened to them since.
	gitDirs map[string]bool
}

func (s *Store) comparer(visit func(Change)) *comparer {
	return &comparer{Store: s, visit: visit, lastSeen: map[string]*Entry{}, gitDirs: map[string]bool{}}
}

func (m *comparer) roots(old, now *Checkpoint) error {
	m.project, m.gitDirs[old.GitDir] = old.Project(), true
	for _, root := range old.Roots {
		c := Change{Path: root.Path, Old: root.entry(), New: now.root(root.Path)}
		if err := m.compare(c); err != nil {
			return err
		}
	}
	return nil
}

func (m *comparer) compare(c Change) error {
	if m.wanted != nil && !m.wanted(c.Path) {
		return nil
	}
	// A file that has been moved with its directory keeps its ctime, and one that has gone has none. Each has its directory's.
	// A write that has to wait for the disk can show well after its ctime.
	if c.New != nil && (m.isRecent(c.New.Ctime) || (c.ctime == 0 && c.Old.is(File) && m.isRecent(c.New.Ctime+int64(slowWrite)))) {
		c.ctime = c.New.Ctime
	}
	if c.New != nil && c.New.Mode&0o400 == 0 { // A scan has changed its mode in order to read it.
		c.ctime = 0
	}
	bothDirectories := c.Old.is(Directory) && c.New.is(Directory)
	if seen := m.lastSeen[c.Path]; seen != nil && c.Old.skipped() && (!bothDirectories || !c.New.skipped()) {
		c.Old = seen
		delete(m.lastSeen, c.Path)
	}
	switch {
	case c.hidden():
		m.visit(c)
		return nil
	case bothDirectories && c.Old.skipped(), c.onlyFinder():
		return nil
	case bothDirectories && c.New.skipped():
		m.lastSeen[c.Path] = c.Old
		m.visit(c)
		return nil
	case same(c.Old, c.New) && (!bothDirectories || c.Old.ID == c.New.ID):
		return nil
	}
	old, err := m.readTree(c.Old)
	if err != nil {
		return err
	}
	now, err := m.readTree(c.New)
	if err != nil {
		return err
	}
	m.classify(&c, old, now)
	if !same(c.Old, c.New) {
		m.visit(c)
	}
	for len(old)+len(now) > 0 {
		inner := Change{GitDir: c.GitDir, database: c.database, ctime: c.ctime, Rebuildable: c.Rebuildable}
		order := nextName(old, now)
		if order <= 0 {
			inner.Old, old = &old[0], old[1:]
			inner.Path = c.Path + "/" + inner.Old.Name
		}
		if order >= 0 {
			inner.New, now = &now[0], now[1:]
			inner.Path = c.Path + "/" + inner.New.Name
		}
		if err := m.compare(inner); err != nil {
			return err
		}
	}
	return nil
}

const slowWrite = 5 * time.Second

func (m *comparer) isRecent(ctime int64) bool {
	if ctime%int64(time.Second) == 0 {
		ctime += int64(2 * time.Second)
	}
	return ctime >= m.since
}

// classify notes whether a directory is git's, a database's or a tool's.
func (m *comparer) classify(c *Change, old, now tree) {
	if !c.Old.holds(Directory) && !c.New.holds(Directory) {
		return
	}
	if c.Rebuildable == "" && c.Old.is(Directory) && (c.Old.namedAsRebuildable() || old.find(cacheTag) != nil) {
		c.Rebuildable = c.Path
	}
	looksLikeOne := func(t tree) bool {
		return t.find("HEAD") != nil && (t.find("objects") != nil || t.find("commondir") != nil)
	}
	canBeOne := strings.HasSuffix(c.Path, dotGit) || filepath.Base(c.Path) == ".bare"
	if c.GitDir != "" {
		canBeOne = within(c.Path, c.GitDir+"/modules") || filepath.Dir(c.Path) == c.GitDir+"/worktrees"
	}
	switch {
	case m.gitDirs[c.Path], c.GitDir == "" && filepath.Base(c.Path) == dotGit, canBeOne && (looksLikeOne(old) || looksLikeOne(now)):
		c.GitDir, m.gitDirs[c.Path] = c.Path, true
	case c.GitDir == "" && c.database == "" && c.Path != m.project && (old.isDatabase() || (len(old) == 0 && now.isDatabase())):
		c.database = c.Path
	}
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
		if !s.sameToGit(c) {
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
