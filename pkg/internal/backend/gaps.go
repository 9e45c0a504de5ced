// Package backend names the promises that a Linux session cannot keep, for want of
// namespaces or of a later Landlock. nd7 run and nd7 doctor both print them.
package backend

import (
	"fmt"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// gap is open below an ABI, or on every kernel if that is 0.
type gap struct {
	below landlock.ABI
	text  string
}

var withNamespaces = []gap{
	{landlock.HasSockets, "nd7 has to find and cover each socket outside: a new one can be reached for up to a second, and one outside /run that the kernel does not list is missed"},
	{landlock.HasTruncate, "a file that you pass in on a descriptor can be truncated"},
}

var reduced = []gap{
	{landlock.HasSockets, "sockets outside can be reached: through D-Bus, Docker, tmux or an ssh-agent, a program can act unconfined and use your keys"},
	{0, "protected files in writable directories (git's hooks and config, Claude Code's settings) can be changed; nd7 only reports that at the end"},
	{0, "it can change ~/.claude/shell-snapshots and session-env, which your other Claude Code sessions source"},
	{0, "the names of hidden files show, and any file's mode, times and attributes can be changed"},
	{0, "it shares /dev/shm, IPC and your other terminals, and sees /tmp and your other processes"},
	{landlock.HasScopes, "it can signal your other processes, and use their abstract sockets"},
	{0, "an open port is open on every host, the loopback included"},
	{landlock.HasTCP, "every TCP port is open"},
	{landlock.HasUDP, "every UDP port is open"},
	{0, "its processes stay, confined, if both of nd7's are killed"},
}

// List returns what is missing, the gravest first.
func List(abi landlock.ABI, isReduced bool) (open []string) {
	all := withNamespaces
	if isReduced {
		all = reduced
	}
	for _, g := range all {
		if g.below == 0 || abi < g.below {
			open = append(open, g.text)
		}
	}
	return open
}

// Notes returns the list for the start of a session.
func Notes(abi landlock.ABI, isReduced bool) (notes []ui.Note) {
	if isReduced {
		return []ui.Note{{Text: fmt.Sprintf("with --reduced, on Landlock ABI %d, these promises are dropped:", abi), Hints: List(abi, true)}}
	}
	for _, text := range List(abi, false) {
		notes = append(notes, ui.Notef("on Landlock ABI %d, %s", abi, text))
	}
	return notes
}

// Lets reports whether a reduced session on this kernel can do something whatever its policy says.
func Lets(a policy.Action) bool {
	abi, err := landlock.Version()
	switch {
	case err != nil || (a.Op != policy.OpConnect && a.Op != policy.OpListen):
		return false
	case a.Path != "":
		return abi < landlock.HasSockets
	default:
		return abi < landlock.HasTCP
	}
}
