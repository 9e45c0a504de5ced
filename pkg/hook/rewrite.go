// Package hook routes Claude Code's shell commands through nd7-exec.
//
// The sandbox does not depend on it: a command that it misses runs under the
// floor, and loses only the live grants.
package hook

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// Form is a way to rewrite a command.
type Form string

const (
	// None leaves the command as it is, so that Claude Code's own checks of it
	// all hold. The shell that CLAUDE_CODE_SHELL names has to route it.
	None Form = "none"
	// Quoted makes the command an argument of nd7-exec. It works in any shell,
	// but permission rules no longer see the command, and cd is forgotten.
	Quoted Form = "quoted"
)

// Router rewrites commands.
type Router struct {
	// Exit is the path of nd7-exec.
	Exit string
	Form Form
}

func (r Router) call() string { return shellword.Quote(r.Exit) + " -c " }

// Route returns the command rewritten, or as it is if it is already routed or the form is not Quoted.
func (r Router) Route(command string) string {
	if _, routed := r.Original(command); routed || r.Form != Quoted {
		return command
	}
	return r.call() + shellword.Quote(command)
}

// Original undoes Route. It returns any other command as it is.
func (r Router) Original(command string) (original string, routed bool) {
	if word, ok := strings.CutPrefix(command, r.call()); ok && len(word) >= 2 {
		if inner := strings.ReplaceAll(word[1:len(word)-1], `'\''`, "'"); shellword.Quote(inner) == word {
			return inner, true
		}
	}
	return command, false
}
