package claude

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

const (
	// envFileVar names a file whose text Claude Code puts before each shell command.
	envFileVar = "CLAUDE_ENV_FILE"
	// shellVar names the shell that runs the commands.
	shellVar    = "CLAUDE_CODE_SHELL"
	envFileName = "env.sh"
)

// route returns the variables that send commands to nd7-exec, and writes the file that one of them names.
func (i *invocation) route(s agent.Session, l *agent.Launch, mark marker) (map[string]string, error) {
	variables := map[string]string{shellVar: s.Shell}
	if i.rewrite != hook.None {
		return variables, nil
	}
	variables[envFileVar] = filepath.Join(s.Shared.Inside, envFileName)
	l.Protected = append(l.Protected, variables[envFileVar])
	return variables, safefile.Write(filepath.Join(s.Shared.Outside, envFileName), []byte(i.envFile(s, mark)), 0o600)
}

// envFile returns the shell code that routes a command, gives it the user's own
// values of the variables that route it, and runs the user's own file.
func (i *invocation) envFile(s agent.Session, mark marker) string {
	lines := []string{hook.Router{Exit: s.Exit}.Prelude(mark.command())}
	for _, name := range []string{envFileVar, shellVar} {
		if value := i.sources.getenv(name, s.Env.Get); value != "" {
			lines = append(lines, "export "+name+"="+shellword.Quote(value))
		} else {
			lines = append(lines, "unset "+name)
		}
	}
	if own := i.sources.getenv(envFileVar, s.Env.Get); own != "" {
		if !filepath.IsAbs(own) {
			own = filepath.Join(i.host.Dir, own)
		}
		// A project's settings can name any file, so only the confined shell reads it.
		// Claude Code pastes the text into its script, to which eval is closer than source.
		own = shellword.Quote(own)
		lines = append(lines, "if [ -f "+own+" ] && [ -r "+own+` ]; then eval "$(<`+own+`)"; fi`)
	}
	return strings.Join(lines, "\n") + "\n"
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
