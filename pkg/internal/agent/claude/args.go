package claude

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const maxSettingsSize = 64 << 20

// arguments is Claude Code's arguments, with its --settings taken out.
type arguments struct {
	Rest []string
	// Settings is the JSON of the last --settings, the only one that counts.
	Settings []byte
	// Typed is the value of that flag.
	Typed string
	// FromFile is true if Settings was read from a file, and so may hold
	// secrets that should not go on a command line.
	FromFile bool
}

// parseArgs splits the arguments that follow the program's name.
func parseArgs(args []string) (arguments, error) {
	var a arguments
	value := ""
	for i := 0; i < len(args); i++ {
		inline, joined := strings.CutPrefix(args[i], "--settings=")
		switch {
		case args[i] == "--":
			a.Rest, i = append(a.Rest, args[i:]...), len(args)
		case joined:
			value = inline
		case args[i] != "--settings":
			a.Rest = append(a.Rest, args[i])
		case i+1 == len(args):
			return a, errors.New("claude's --settings needs JSON or a file")
		default:
			i++
			value = args[i]
		}
	}
	a.Typed = value
	a.Settings = []byte(value)
	if value == "" || strings.HasPrefix(strings.TrimSpace(value), "{") {
		return a, nil
	}
	var err error
	a.Settings, err = readSettings(value)
	if err != nil {
		return a, fmt.Errorf("cannot read claude's --settings: %w", err)
	}
	a.FromFile = true
	return a, nil
}

func readSettings(name string) ([]byte, error) { return safefile.ReadLinked(name, maxSettingsSize) }

// options returns the arguments that come before any "--".
func options(args []string) []string {
	if end := slices.Index(args, "--"); end >= 0 {
		return args[:end]
	}
	return args
}

// hasFlag reports whether a flag is given under one of its names, with or without a value.
func hasFlag(args []string, names ...string) bool {
	return slices.ContainsFunc(options(args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(names, name)
	})
}

// flagValues returns the values of a flag that takes several, as Claude Code
// reads them: the one after "=", or else all that follow, up to the next flag.
func flagValues(args []string, names ...string) (values []string) {
	args = options(args)
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			values = append(values, value)
		default:
			// The first value may begin with a dash.
			for first := i + 1; i+1 < len(args) && (i+1 == first || !strings.HasPrefix(args[i+1], "-")); i++ {
				values = append(values, args[i+1])
			}
		}
	}
	return values
}
