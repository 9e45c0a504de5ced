package claude

import (
	"encoding/json"
	"errors"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// shellVar names the shell that runs the commands.
const shellVar = "CLAUDE_CODE_SHELL"

// hideScript takes a script that looks for processes out of the shell's command line, where
// `pkill -f` would find the shell itself. Claude Code does the same, but only for a shell of the system's.
const hideScript = `case $#:${1-}:${2-} in
2:-c:*pgrep* | 2:-c:*pkill* | 2:-c:*pidwait*)
	export ND7_SCRIPT="$2"
	set -- -c '\eval "\builtin unset -v ND7_SCRIPT; ${ND7_SCRIPT?}"'
	;;
esac`

// shell returns the value for shellVar.
func (i *invocation) shell(s agent.Session, l *agent.Launch, mark marker) (string, error) {
	if i.rewrite == hook.Quoted {
		return s.Shell, nil
	}
	return agent.FrontEnd{Prelude: []string{
		agent.Restore("SHELL", s.Shell),
		agent.Restore(shellVar, i.sources.getenv(shellVar, i.host.Env.Get)),
		mark.command(),
		hideScript,
	}}.Install(s, l)
}

// withEnv adds variables to the env of some settings. There they beat the env
// of the user's and the project's settings, which beats the environment.
func withEnv(settings []byte, variables map[string]string) ([]byte, error) {
	var all, env map[string]json.RawMessage
	if err := json.Unmarshal(settings, &all); err != nil {
		return nil, err
	}
	if raw, ok := all["env"]; ok && json.Unmarshal(raw, &env) != nil {
		return nil, errors.New(`"env" has the wrong type`)
	}
	if env == nil {
		env = map[string]json.RawMessage{}
	}
	for name, value := range variables {
		env[name], _ = json.Marshal(value) // Encoding a string cannot fail.
	}
	all["env"], _ = json.Marshal(env) // Decoded JSON always encodes.
	return json.Marshal(all)
}
