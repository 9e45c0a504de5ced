// Package gaps names the promises that a Linux session cannot keep, for want of
// namespaces or of a later Landlock. nd7 run and nd7 doctor both print them.
package gaps

import (
	"fmt"

	"github.com/nd7-dev/nd7/internal/landlock"
	"github.com/nd7-dev/nd7/internal/ui"
)

// gap is open below an ABI, or on every kernel if that is 0.
type gap struct {
	below landlock.ABI
	text  string
}

var withNamespaces = []gap{
	{landlock.HasSockets, "an outside socket can be reached until nd7 covers it: a new one for up to a second, and one that the kernel does not list and is not in /run for good"},
	{landlock.HasTruncate, "a file that you pass in on a descriptor can be truncated"},
}

var reduced = []gap{
	{landlock.HasSockets, "sockets outside can be reached: through D-Bus, Docker, tmux or an ssh-agent, a program can act unconfined and use your keys"},
	{0, "protected files in writable folders (git's hooks and config, Claude Code's settings) can be changed; nd7 only reports that at the end"},
	{0, "the names of hidden files show, and any file's mode, times and attributes can be changed"},
	{0, "it shares /dev/shm, IPC and your other terminals, and sees /tmp and your other processes"},
	{landlock.HasScopes, "it can signal your other processes"},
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
