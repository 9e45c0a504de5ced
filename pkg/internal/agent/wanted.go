package agent

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// WantedVariable is a withheld variable that a part of the agent, such as an MCP server, is known to need.
type WantedVariable struct {
	Name string
	// By says what needs it. nd7 words it, and takes no text from the session.
	By string
}

// WantedIn returns those of some variables that a text names.
func WantedIn(text, by string, names []string) (wanted []WantedVariable) {
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, name := range names {
		if slices.Contains(words, name) {
			wanted = append(wanted, WantedVariable{Name: name, By: by})
		}
	}
	return wanted
}

var expansion = lazy.Regexp(`\$\{?\w+`)

// WantedByServers returns those of some variables that the settings of MCP servers in a file refer to, as $NAME or ${NAME}.
func (h Host) WantedByServers(file, servers string, names []string) []WantedVariable {
	expansions := strings.Join(expansion().FindAllString(servers, -1), " ")
	return WantedIn(expansions, "an MCP server in "+ui.Tilde(file, h.Home), names)
}
