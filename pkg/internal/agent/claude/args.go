package claude

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

var (
	listOptions = strings.Fields("--add-dir --disallowedTools --disallowed-tools --allowedTools --allowed-tools --tools --plugin-dir --mcp-config")
	// syntax has the options whose values nd7 reads or removes, and those that a shell alias commonly puts before a subcommand.
	syntax = cmdline.Syntax{
		Switches: strings.Fields("--verbose --ide --chrome --no-chrome --dangerously-skip-permissions --allow-dangerously-skip-permissions"),
		Single:   append(strings.Fields("--settings --setting-sources --model --effort --permission-mode --input-format --agents --session-id"), listOptions...),
		Lists:    listOptions,
		Optional: strings.Fields("-r --resume --from-pr --teleport -w --worktree"),
	}
)

// isInline reports whether the value of --settings is not the name of a file.
func isInline(value string) bool {
	return value == "" || strings.HasPrefix(strings.TrimSpace(value), "{")
}

// settingsFlag returns the JSON of the last --settings.
func settingsFlag(args cmdline.Args) ([]byte, error) {
	if len(args.Values("--settings")) < len(args.Only("--settings")) {
		return nil, errors.New("claude's --settings needs JSON or a file")
	}
	value := args.Last("--settings")
	if isInline(value) {
		return []byte(value), nil
	}
	text, err := agent.ReadSettings(value)
	if err != nil {
		return nil, fmt.Errorf("cannot read claude's --settings: %w", err)
	}
	return text, nil
}

// backgroundCommands count only as the first argument.
var backgroundCommands = strings.Fields("agents attach daemon kill logs respawn rm stop")

// refuseBackground returns an error if the arguments ask for a background session or manage one.
// Such a session is run by a daemon that all of the user's Claude Codes share, from flags that
// are stored in ~/.claude/jobs. Whichever of them starts the daemon decides whether it is confined.
func refuseBackground(args cmdline.Args) error {
	for n, arg := range args.Without("--settings") {
		if word := arg.Words[0]; word == "--bg" || word == "--background" || (n == 0 && slices.Contains(backgroundCommands, word)) {
			return fmt.Errorf("cannot run `claude %s`: background sessions are off under nd7, because their daemon would run them outside the sandbox; to keep a session running, start nd7 in tmux", word)
		}
	}
	return nil
}
