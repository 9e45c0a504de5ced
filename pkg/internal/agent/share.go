package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Project is what an agent needs to know in order to tell a session's share of its data from that of other projects.
type Project struct {
	System policy.System
	// Tops are where the session works: its working directory, its project, and the tops of its work tree and of the main one.
	// Roots has the repository's other work trees too. What lies in any of them is the project's. All are real paths.
	Tops, Roots []string
	// Store is a directory that the project's sessions have to themselves, and that outlasts them.
	Store string
	// Runs is true if the agent is the session's program, and Args are then its arguments.
	Runs bool
	Args cmdline.Args
}

// Has reports whether a directory, as an agent has recorded it, is the project's.
func (p Project) Has(dir string) bool {
	return filepath.IsAbs(dir) && slices.ContainsFunc(p.Roots, func(root string) bool { return p.System.Within(filepath.Clean(dir), root) })
}

// Named returns the conversations that the command line names by their UUIDs.
func (p Project) Named() (ids []string) {
	for _, arg := range p.Args {
		for _, word := range arg.Values {
			if UUID(word) != "" {
				ids = append(ids, word)
			}
		}
	}
	return ids
}

// Part is a directory of data of which a session gets some entries: its own new ones, those in InPlace, and those that it wants.
type Part struct {
	// Name is its path in the agent's directory.
	Name string
	// Stored keeps its files in the project's Store. It is for data that does not say which project it is from.
	Stored bool
	// InPlace are directories that the session uses as they are, and that are made if they are missing. It gets copies of any other entry.
	InPlace []string
	// Wanted returns the entries that a conversation may need, or that any does if the ID is "". dir is the user's directory. It may be nil.
	Wanted func(dir, conversation string) []string
	// Depth, Owns and OneWay are as in [filesync.Dir]. Nothing is reported of a OneWay part that cannot be saved.
	Depth  int
	Owns   func(entry string, exists bool) bool
	OneWay bool
	// Precious are patterns, below each of the session's entries, for the files that nd7 keeps if they are removed.
	// Expiry is the age at which the agent itself removes a transcript, or zero.
	Precious []string
	Expiry   time.Duration
}

// Whole returns a Part of which the session has every entry.
func Whole(name string) Part {
	return Part{
		Name:   name,
		Wanted: func(dir, _ string) []string { return Matches(dir, "*") },
		Owns:   func(string, bool) bool { return true },
	}
}

// Stored returns a Part that the project has to itself.
func Stored(name string) Part {
	part := Whole(name)
	part.Stored = true
	return part
}

// Logs returns a Part that the session only adds to.
func Logs(name string) Part {
	return Part{Name: name, OneWay: true, Owns: func(_ string, exists bool) bool { return !exists }}
}

// Sharing returns the flags that share a path of the agent's data whole.
func Sharing(path string) string { return shellword.Join("--read", path, "--write", path) }

// Matches returns the relative paths below a directory that match a pattern.
func Matches(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // The agents' patterns are valid.
	return names
}
