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
	// Contents says what the session's own directory has in place of Dir.
	Contents Contents
	// Shared, if ForLinks sets it, says why the session must use Dir itself.
	Shared *ui.Note
	// ForLinks adapts the files to a directory with links, at another path than Dir. It may be nil.
	ForLinks func(*Files)
	// Moved holds the variables that it needs for that, besides its DirVariable.
	Moved environ.Env
	// Divide cuts the Contents down to a project's share. It comes after ForLinks, and may be nil.
	Divide func(Project, *Files)
	// Keep moves to the project's Store what the agent runs or obeys, and must keep between sessions.
	// It comes last, and makes the Store writable. It may be nil.
	Keep func(store string, f *Files)
	// Below is the path of Dir in the directory that its DirVariable names, and Beside are other entries that it looks for there.
	Below  string
	Beside []string

	// The rest of this group is for Divide and Keep to set.
	Spills []Spill
	// Apart holds the variables that send it to the Store in place of its MoreDirs.
	Apart environ.Env
	// Warnings and Notes say what the share lacks.
	Warnings, Notes []ui.Note

	// Scripts returns the files in Dir that its settings run, which are protected. It may be nil.
	Scripts func() []string
	// Servers returns the hosts that its state files name, for all projects. It may be nil.
	Servers func() []Server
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

// Copies returns the copies of some files in the agent's directory that the table of files that run later has.
func (f Files) Copies(names ...string) (copies []Copy) {
	for _, name := range names {
		copies = append(copies, Copy{Name: name, Real: f.In(name), Restore: true})
	}
	return copies
}

// Data returns the copies of some files that run nothing and are written as a whole, such as logins.
func (f Files) Data(names ...string) (copies []Copy) {
	for _, name := range names {
		copies = append(copies, Copy{Name: name, Real: f.In(name), Merge: filesync.Latest, Removable: true})
	}
	return copies
}

// Contents classifies the entries of an agent's directory, by name. A session can read
// any other entry that the user has, unless the directory is divided, and what it creates under any other name is
// private to it.
type Contents struct {
	// Listed is true if these are all that the agent keeps there, so that any other entry is more likely the user's own.
	Listed bool
	// DataDirs and DataFiles hold only data, and are shared with the user's other sessions.
	DataDirs, DataFiles []string
	// Transient entries are of no use to a later session, so the session starts without the user's.
	Transient []string
	// Remade are patterns for the further entries that the agent has to write, and makes again if they are missing.
	Remade []string
	// InStore has the target of each entry that is a symlink to the project's Store. That of a directory ends in a slash.
	InStore map[string]string
	// Copies take the place of any other class.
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

// Copy is a file of which the session gets a private copy in the agent's directory.
type Copy struct {
	// Name is the copy's, and Real is the user's file.
	Name, Real string
	// Lock and RealLock are the lock directories of the two, as a name and as a path. They are "" if the agent takes none.
	Lock, RealLock string
	// Merge is nil for a file whose keys the table of files that run later judges.
	Merge filesync.Merge
	// Split, Removable and Restore are as in [filesync.Spec].
	Split              filesync.Split
	Removable, Restore bool
}
