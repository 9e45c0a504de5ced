package claude

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A background session is run by a daemon that all of the user's Claude Codes
// share, from flags that are stored in ~/.claude/jobs. Whichever of them starts
// the daemon decides whether it is confined, so nd7 switches the feature off.
const (
	// noBackgroundVar also reaches a Claude Code that the session starts.
	noBackgroundVar = "CLAUDE_CODE_DISABLE_AGENT_VIEW"
	// noBackgroundSetting holds even if a project's settings clear the variable.
	noBackgroundSetting = "disableAgentView"
)

var (
	// backgroundCommands count only as the first argument.
	backgroundCommands = []string{"agents", "attach", "daemon", "kill", "logs", "respawn", "rm", "stop"}
	backgroundFlags    = []string{"--bg", "--background"}
)

// refuseBackground returns an error if the arguments ask for a background session or manage one.
func refuseBackground(args []string) error {
	for n, arg := range args {
		if arg == "--" {
			break
		}
		if slices.Contains(backgroundFlags, arg) || n == 0 && slices.Contains(backgroundCommands, arg) {
			return fmt.Errorf("cannot run `claude %s`: background sessions are off under nd7, because their daemon would run them outside the sandbox; to keep a session running, start nd7 in tmux", arg)
		}
	}
	return nil
}

// withoutBackground returns the settings, which are a JSON object, with background sessions switched off.
func withoutBackground(settings []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(settings, &members); err != nil {
		return nil, err
	}
	members[noBackgroundSetting] = json.RawMessage("true")
	return json.Marshal(members)
}
