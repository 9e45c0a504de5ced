package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
)

// Limits is what an agent's own sandbox would keep from its commands. That sandbox cannot start
// inside nd7's, so nd7 switches it off and applies these to the whole session.
// Each path is absolute, and may be a pattern with *, ** and ?.
type Limits struct {
	// Origin is the option or the file that asks for the sandbox. It is "" for the agent's default.
	Origin string
	// Off says how to start the agent without its sandbox.
	Off string

	// Hidden paths cannot be read, except for the Readable ones inside them.
	Hidden, Readable []string
	// ReadOnly paths cannot be changed, except for the Roots inside them.
	ReadOnly, Roots []string
	// ReadOnlyDirs are ReadOnly, and cannot be created either.
	ReadOnlyDirs []string
	// Writable are the paths outside the project that could be written.
	// They only keep a preset's caches, and grant nothing.
	Writable []string
	// Variables are withheld.
	Variables []string

	// Filtered is true if only AllowedHosts can be reached. DeniedHosts never can.
	Filtered                  bool
	AllowedHosts, DeniedHosts []string
}

// Everywhere is the path that holds all others.
const Everywhere = "/"

// And returns the limits that hold when both do. Nil stands for no limits.
// An agent uses it for a project's settings, which a session may have written, and which can therefore only narrow.
func (l *Limits) And(other *Limits) *Limits {
	if l == nil {
		return other
	}
	if other == nil {
		return l
	}
	both := *l
	if both.Origin == "" {
		both.Origin = other.Origin
	}
	both.Hidden = union(l.Hidden, other.Hidden)
	both.Readable = exceptions(l.Readable, len(l.Hidden) > 0, other.Readable, len(other.Hidden) > 0)
	both.ReadOnly = union(l.ReadOnly, other.ReadOnly)
	both.Roots = exceptions(l.Roots, true, other.Roots, true)
	both.ReadOnlyDirs = union(l.ReadOnlyDirs, other.ReadOnlyDirs)
	both.Writable = exceptions(l.Writable, true, other.Writable, true)
	both.Variables = union(l.Variables, other.Variables)
	both.Filtered = l.Filtered || other.Filtered
	both.AllowedHosts = exceptions(l.AllowedHosts, l.Filtered, other.AllowedHosts, other.Filtered)
	both.DeniedHosts = union(l.DeniedHosts, other.DeniedHosts)
	return &both
}

// union returns a with the entries of b that it lacks. A project's limits repeat the user's, and a pattern is slow to expand.
func union(a, b []string) []string {
	added := slices.DeleteFunc(slices.Clone(b), func(entry string) bool { return slices.Contains(a, entry) })
	return slices.Concat(a, added)
}

// exceptions returns those that each side makes, of the sides that have the limit at all.
func exceptions(a []string, aLimits bool, b []string, bLimits bool) []string {
	switch {
	case !aLimits:
		return b
	case !bLimits:
		return a
	}
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return !slices.Contains(b, name) })
}

// Pattern returns the absolute form of a path or a pattern in an agent's settings. A relative one starts at dir.
func (h Host) Pattern(dir, entry string) string {
	switch {
	case entry == "~" || strings.HasPrefix(entry, "~/"):
		return glob.Join(h.Home, entry[1:])
	case filepath.IsAbs(entry):
		return filepath.Clean(entry)
	}
	return glob.Join(dir, entry)
}
