// Package claude holds what nd7 knows of Claude Code: where it keeps its files,
// how it takes a hook, and which of its settings get in the way.
package claude

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// ConfigDirVar moves Claude Code's directory, and its state file into that directory.
const ConfigDirVar = "CLAUDE_CONFIG_DIR"

// TempDirVar moves Claude Code's temporary files and its sockets.
const TempDirVar = "CLAUDE_CODE_TMPDIR"

// StateName is the name of the file in which Claude Code keeps its state.
const StateName = ".claude.json"

// Is reports whether a program, as typed and as found, is Claude Code.
func Is(typed, actual string) bool {
	return filepath.Base(typed) == "claude" || strings.Contains(actual, "/@anthropic-ai/claude-code") || strings.Contains(actual, "/claude/versions/")
}

// Paths is where Claude Code keeps its files.
type Paths struct {
	Dir   string
	State string
	// Moved is true if CLAUDE_CONFIG_DIR is set.
	Moved bool
}

// Locate returns the paths for a home directory and a value of CLAUDE_CONFIG_DIR.
func Locate(home, configDir string) Paths {
	return Paths{
		Dir:   cmp.Or(configDir, filepath.Join(home, ".claude")),
		State: filepath.Join(cmp.Or(configDir, home), StateName),
		Moved: configDir != "",
	}
}

// CreateState makes an empty state file, unless something has that name. Inside a
// Linux session Claude Code cannot make it.
func CreateState(name string) error {
	if err := safefile.Create(name, "{}\n"); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

const maxSettingsSize = 64 << 20

// Args is Claude Code's arguments, with its --settings taken out.
type Args struct {
	Rest []string
	// Settings is the JSON of the last --settings, the only one that counts.
	Settings []byte
	// FromFile is true if Settings was read from a file, and so may hold
	// secrets that should not go on a command line.
	FromFile bool
}

// ParseArgs splits the arguments that follow the program's name.
func ParseArgs(args []string) (Args, error) {
	var a Args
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

// readSettings follows links, as users link their settings from a dotfiles
// directory, but waits on no FIFO and reads no more than a settings file holds.
func readSettings(name string) ([]byte, error) {
	actual, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	return safefile.Read(actual, maxSettingsSize)
}
