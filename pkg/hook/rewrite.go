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
	// all hold. The Prelude, in the file that CLAUDE_ENV_FILE names, routes it.
	None Form = "none"
	// Line puts a line before the untouched command that hands the calling
	// shell's whole script to nd7-exec. Permission rules, cd and the shell's
	// functions work as without nd7. It needs `bash -c` or `zsh -c`.
	Line Form = "line"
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

// The line has three parts. The first shell replaces itself with nd7-exec,
// which starts the same script again with ND7_ROUTED set. A shell that does not
// know its own script prints a warning. Either way the variable is unset, so that
// it cannot switch routing off for a later command.
func (r Router) line() string {
	return r.handOver() + `; ` +
		`[ -n "${ND7_ROUTED-}" ] || echo 'nd7: this command cannot be routed, so live grants do not reach it: set claude.rewrite to quoted' >&2; ` +
		"unset ND7_ROUTED\n"
}

func (r Router) handOver() string {
	const script = `"${BASH_EXECUTION_STRING:-$ZSH_EXECUTION_STRING}"`
	return `[ -n "${ND7_ROUTED-}" ] || [ -z "${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}" ] || ` +
		`ND7_ROUTED=1 exec ` + shellword.Quote(r.Exit) + ` -c ` + script
}

// Prelude returns shell code that hands the calling shell's whole script to
// nd7-exec, so that what follows it runs once. The command onArrival runs only
// if that has worked, and its errors are ignored.
func (r Router) Prelude(onArrival string) string {
	return r.handOver() + "\n" + `[ -z "${ND7_ROUTED-}" ] || { ` + onArrival + "; } 2>/dev/null || :\nunset ND7_ROUTED"
}

func (r Router) call() string { return shellword.Quote(r.Exit) + " -c " }

// Route returns the command rewritten, or as it is if it is already routed or the form is None.
func (r Router) Route(command string) string {
	if _, routed := r.Original(command); routed || r.Form == None {
		return command
	}
	if r.Form == Quoted {
		return r.call() + shellword.Quote(command)
	}
	return r.line() + command
}

// Original undoes Route, in either form. It returns any other command as it is.
func (r Router) Original(command string) (original string, routed bool) {
	if rest, ok := strings.CutPrefix(command, r.line()); ok {
		return rest, true
	}
	if word, ok := strings.CutPrefix(command, r.call()); ok && len(word) >= 2 {
		if inner := strings.ReplaceAll(word[1:len(word)-1], `'\''`, "'"); shellword.Quote(inner) == word {
			return inner, true
		}
	}
	return command, false
}
