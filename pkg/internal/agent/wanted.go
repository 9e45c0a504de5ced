package agent

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Mention is a text whose words may name variables that a part of the agent, such as an MCP server, needs.
type Mention struct {
	// By says what that part is. nd7 words it, and takes no text from the session.
	By, Text string
}

// WantedVariable is a withheld variable that a Mention names.
type WantedVariable struct{ Name, By string }

// Wanted returns those of some withheld variables that the agent is known, by now, to need.
func (i *Invocation) Wanted(withheld []string) (wanted []WantedVariable) {
	for _, m := range i.Spec.Mentions(i) {
		words := strings.FieldsFunc(m.Text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		for _, name := range withheld {
			if slices.Contains(words, name) {
				wanted = append(wanted, WantedVariable{Name: name, By: m.By})
			}
		}
	}
	return wanted
}

var expansion = lazy.Regexp(`\$\{?\w+`)

// ServersMention returns what the settings of MCP servers in a file refer to as $NAME or ${NAME}.
func (h Host) ServersMention(file, servers string) Mention {
	return Mention{"an MCP server in " + ui.Tilde(file, h.Home), strings.Join(expansion().FindAllString(servers, -1), " ")}
}
