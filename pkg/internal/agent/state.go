package agent

import (
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Files is where an agent keeps its state.
type Files struct {
	// Dir is its directory, which a session can write.
	Dir string
	// Dirs is what $NAME stands for in its preset: Dir, then any other place that must be guarded too.
	Dirs []string
	// MoreDirs are its other directories, which a session can write too. They are made if they are missing.
	MoreDirs []string
	// StateFile is a file outside Dir that it must write, or "".
	StateFile string
	// Contents may be zero. The session then shares Dir with the user, and only the preset guards it.
	Contents Contents
	// ForLinks adapts the files to a directory with links, at another path than Dir. It may be nil.
	ForLinks func(*Files)
	// Moved holds the variables that it needs for that, besides its DirVariable.
	Moved environ.Env
	// Divide cuts the Contents down to a project's share. It comes after ForLinks.
	Divide func(Project, *Files)
	// Below is the path of Dir in the directory that its DirVariable names, and Beside are other entries that it looks for there.
	Below  string
	Beside []string

	// The rest of this group is for Divide to set.
	Spills []Spill
	// UsesStore makes the project's Store writable.
	UsesStore bool
	// Apart holds the variables that send it to the Store, if its data cannot be divided. Of its own directories it then keeps only the DataFiles.
	Apart environ.Env
	// Warnings and Notes say what the share lacks.
	Warnings, Notes []ui.Note

	// Scripts returns the files in Dir that its settings run, which are protected. It may be nil.
	Scripts func() []string
	// Servers returns the hosts that its writable files name, for all projects. It may be nil.
	Servers func() []Server
	// Watched are the parts of its writable files that run later.
	Watched []WatchedPart
}

// Spill is a directory outside the agent's that holds something of every project.
type Spill struct {
	Path string
	// Own is the entry that is the project's alone, and that the session keeps, or "".
	Own string
}

// Files says where the agent keeps its state.
func (s *Spec) Files(h Host) Files {
	f := Files{Dir: filepath.Join(h.Home, s.Dir)}
	if dir := h.Env.Get(s.DirVariable); dir != "" {
		f.Dir = h.Abs(dir)
	}
	s.State(h, &f)
	f.Dirs = []string{f.Dir, "~/" + s.Dir}
	return f
}

// In returns the path of a name in the agent's directory.
func (f Files) In(name string) string { return filepath.Join(f.Dir, name) }

// WatchedPart is a part of a file whose change is reported at the end of a session.
type WatchedPart struct {
	Name string
	// Read returns text that is the same whenever the part is.
	Read func() string
}

// Contents classifies the entries of an agent's directory, by name. A session can read
// any other entry that the user has, unless the directory is divided, and what it creates under any other name is
// private to it. Where it cannot have a directory of its own, a change to any other entry is reported.
type Contents struct {
	// DataDirs and DataFiles hold only data, and are shared with the user's other sessions.
	DataDirs, DataFiles []string
	// Transient entries are of no use to a later session, so the session starts without the user's.
	Transient []string
	// Copies are made only for the agent itself, and take the place of any other class.
	Copies []Copy
	// Locks are lock directories that guard shared data.
	Locks []string
	// Parts take the place of any other class too. Conversations are those whose entries the session starts with.
	Parts         []Part
	Conversations []string
	// Common are patterns for the entries that a divided directory shows, besides those that the preset protects or the settings name.
	Common []string
	// Unmoved begin the names of the data that the agent keeps using in the user's own directory, if the session's is at another path.
	Unmoved []string
}

// IsZero reports whether no entry is classified as data.
func (c Contents) IsZero() bool { return len(c.DataDirs)+len(c.DataFiles)+len(c.Copies) == 0 }

// Copy is a file of which the session gets a private copy in the agent's directory.
type Copy struct {
	// Name is the copy's, and Real is the user's file.
	Name, Real string
	// Lock and RealLock are the lock directories of the two, as a name and as a path. They are "" if the agent takes none.
	Lock, RealLock string
	// Merge is used unless Real is a JSON file that the user has made writable, in which case every change is copied back.
	Merge filesync.Merge
	// Split, Removable and Restore are as in [filesync.Spec].
	Split              filesync.Split
	Removable, Restore bool
}
