package agent

import (
	"sort"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// firstWords matches as much of a command as a script has unchanged, but for its quoting. An agent may add to a pipeline.
var firstWords = lazy.Regexp(`^[ -{}~]{0,100}`)

// unquoted leaves out what quoting can add to a command.
var unquoted = strings.NewReplacer(`'`, "", `"`, "", `\`, "", " ", "").Replace

// Runs reports whether a script may be the one in which an agent has wrapped a command.
func Runs(script, command string) bool {
	return strings.Contains(unquoted(script), unquoted(firstWords().FindString(strings.TrimSpace(command))))
}

// Overlap returns the length of the longest beginning of a command that a script has, but for its quoting.
func Overlap(script, command string) int {
	script, command = unquoted(script), unquoted(command)
	return sort.Search(len(command), func(n int) bool { return !strings.Contains(script, command[:n+1]) })
}
