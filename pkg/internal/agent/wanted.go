package agent

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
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

// Expansions returns only the $NAME and ${NAME} in some settings.
func Expansions(settings string) string {
	return strings.Join(expansion().FindAllString(settings, -1), " ")
}
