package backend

import (
	"fmt"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// limit is a guarantee that a back end cannot keep below an ABI, or on any kernel if that is 0.
type limit struct {
	below landlock.ABI
	text  string
}

var namespaceLimits = []limit{
	{landlock.HasSockets, "nd7 has to find and mask each socket outside: a new one can be reached for half a second, and one outside /run that the kernel does not list is missed"},
	{landlock.HasTruncate, "a file that you pass in on a descriptor can be truncated"},
}

var landlockOnlyLimits = []limit{
	{landlock.HasSockets, "sockets outside can be reached: through D-Bus, Docker, tmux or an ssh-agent, a program can act unconfined and use your keys"},
	{0, "protected files in writable directories (git's hooks and config, the agent's settings) can be changed; nd7 puts git's back after each command, and the others at the end"},
	{0, "the names of hidden files show, and any file's mode, times and attributes can be changed"},
	{0, "it shares /dev/shm, IPC and your other terminals, and sees /tmp and your other processes"},
	{landlock.HasScopes, "it can signal your other processes, and use their abstract sockets"},
	{0, "it cannot filter hosts, so it reaches any host on port 443"},
	{0, "an open port is open on every host, localhost included"},
	{landlock.HasTCP, "every TCP port is open"},
	{landlock.HasUDP, "every UDP port is open"},
	{0, "its processes keep running, still confined, if both of nd7's are killed"},
}

// Limits returns what the back end cannot enforce on its kernel, the gravest first.
func (b Backend) Limits() (texts []string) {
	for _, l := range b.limits {
		if l.below == 0 || (b.ABI != 0 && b.ABI < l.below) {
			texts = append(texts, l.text)
		}
	}
	return texts
}

// Warnings returns the limits as they are shown at the start of a session.
func (b Backend) Warnings() (notes []ui.Note) {
	if b.Kind == LandlockOnly {
		return []ui.Note{{Text: fmt.Sprintf("with --reduced, on Landlock ABI %d, the isolation is weaker:", b.ABI), Hints: b.Limits()}}
	}
	for _, text := range b.Limits() {
		notes = append(notes, ui.Notef("on Landlock ABI %d, %s", b.ABI, text))
	}
	return notes
}
