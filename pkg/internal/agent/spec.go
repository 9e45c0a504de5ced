// Package agent is what nd7 does for any coding agent. Each agent has a
// directory below this one with its Spec, a line in the registry and a preset of its name.
// That preset has `finds: agent`, and is in force when the agent is the session's program.
package agent

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Spec is all that nd7 knows of one coding agent, besides its preset.
type Spec struct {
	// Name is that of its program, its preset and its section of the config. Title is for people.
	Name, Title string
	// Installed are parts of its program's real path, by which it is known under any name.
	Installed []string
	// Package is what npm installs it from, and Tested the versions that nd7's tests run.
	Package, Tested string
	// Settings are the keys of its section of the config.
	Settings []Setting
	// Programs are those that it runs by itself, which an exec allowlist needs.
	Programs []string
	// Variables are prefixes of the names that it signs in with, which are never withheld.
	Variables []string
	// APIHosts pass the network filter. BaseURLVariable names another place for its API.
	APIHosts        []string
	BaseURLVariable string
	// OptionalHosts are those that it tries by itself and does without. The proxy does not ask the user about them.
	// SharedHosts are such hosts that commands need too. The proxy asks about them only while a command or a fetch runs.
	OptionalHosts, SharedHosts []string
	// TempPrefix begins the names that it writes in /tmp, whatever TMPDIR says. It is never empty.
	// TempVariable moves those, if it has one.
	TempPrefix, TempVariable string
	// Harmless are prefixes of paths that it tries and does without, and that must not be suggested as grants.
	Harmless []string
	// Dir is its directory, relative to the home directory. DirVariable names another.
	Dir, DirVariable string
	// Syntax describes its options. Updates are the subcommands that would replace the agent itself.
	Syntax  cmdline.Syntax
	Updates []string

	// State adds to what Dir and DirVariable say of its files.
	State func(Host, *Files)
	// Configure reads its settings, adds to the invocation's Needs, and returns how to start it.
	Configure func(*Invocation) (Route, error)
	// Mentions returns the texts, as they are now, that may name a variable which a part of it needs.
	Mentions func(*Invocation) []Mention
	Resuming Resuming
	// Hook decodes one event, and writes the answer if there is one. It is nil if the agent takes no hook from nd7.
	Hook func(event io.Reader, answer io.Writer, o HookOptions)
	// Supports checks what --version prints. If it is nil, any version will do.
	Supports func(version string) bool
	// Checks returns its further lines of nd7 doctor. It may be nil.
	Checks func(Host, Files) []Check
}

// Is reports whether a program, as typed and as resolved, is this agent.
func (s *Spec) Is(typed, resolved string) bool {
	return filepath.Base(typed) == s.Name || slices.ContainsFunc(s.Installed, func(part string) bool { return strings.Contains(resolved, part) })
}

// Setting is one key of an agent's section of the config.
type Setting struct {
	Key string
	// Values are those that it takes, the default first. With none it is a boolean, false by default.
	Values []string
}

// Settings holds the value in force for each Setting's key.
type Settings map[string]string

// Host is the machine as an agent sees it.
type Host struct {
	System    policy.System
	Home, Dir string
	Env       environ.Env
	// Abs makes a path absolute, and Resolve also follows its symlinks.
	Abs, Resolve func(path string) string
	// AtOrigin is the workspace that the agent sees at its origin's path, or nil.
	AtOrigin *policy.Workspace
}

// Inside returns the real path by which the agent knows a file, and under which it keeps its data on a directory.
func (h Host) Inside(path string) string { return h.AtOrigin.InOrigin(h.Resolve(path)) }

// Check is one line of nd7 doctor. It is a warning if it has a Fix.
type Check struct{ Name, Detail, Fix string }
