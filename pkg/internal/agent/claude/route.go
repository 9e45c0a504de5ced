package claude

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	// shellVar names the shell that runs the commands.
	shellVar = "CLAUDE_CODE_SHELL"
	// tempDirVar moves Claude Code's temporary files and its sockets.
	tempDirVar = "CLAUDE_CODE_TMPDIR"
)

// hideScript takes a script that looks for processes out of the shell's command line, where
// `pkill -f` would find the shell itself. Claude Code does the same, but only for a shell of the system's.
const hideScript = `case $#:${1-}:${2-} in
2:-c:*pgrep* | 2:-c:*pkill* | 2:-c:*pidwait*)
	export ND7_SCRIPT="$2"
	set -- -c '\eval "\builtin unset -v ND7_SCRIPT; ${ND7_SCRIPT?}"'
	;;
esac`

func (i *invocation) route(s agent.Session, l *agent.Launch) error {
	command := append(i.HookCommand(s), "--exit", s.Exit, "--rewrite", string(i.rewrite))
	variables := map[string]string{shellVar: s.Shell}
	if i.rewrite != hook.Quoted {
		mark := marker(filepath.Join(s.Temp, ".nd7-"+strings.ToLower(rand.Text()[:8])))
		command = append(command, "--marker", string(mark))
		variables[shellVar] = l.AddFrontEnd(agent.FrontEnd{Prelude: []string{
			agent.Restore("SHELL", s.Shell),
			agent.Restore(shellVar, i.sources.getenv(shellVar, i.Env.Get)),
			mark.command(),
			hideScript,
		}})
	}
	l.AddProcessTools()
	i.serveKeychain(l, variables)
	i.moveTempDir(s, l, variables)
	settings, err := mergeSettings(i.flag, command, variables, i.ownReads(s))
	if err != nil {
		return fmt.Errorf("cannot add the hook to claude's --settings: %w", err)
	}
	delete(variables, "PATH") // Claude Code itself starts with the session's.
	// A file may hold secrets that should not go on a command line.
	if !isInline(i.Args.Last("--settings")) {
		settings = l.AddFile("settings.json", settings)
	}
	l.Line = append(cmdline.Args{cmdline.Option("--settings", settings)}, i.Args.Without("--settings")...)
	for name, value := range variables {
		l.Env = l.Env.With(name, value)
	}
	// This switches background sessions off in a Claude Code that the session starts, too.
	l.Env = l.Env.With("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1")
	i.aliasState(s, l)
	i.setApproval(s, l)
	i.checkSettings(l)
	return nil
}

// mergeSettings returns the user's --settings with nd7's hook, some variables and some allow rules added. There the variables beat
// the env of the user's and the project's settings, which beats the environment.
func mergeSettings(own []byte, command []string, variables map[string]string, allowed []string) (string, error) {
	hooked, err := hook.Settings(own, command, subscriptions)
	if err != nil {
		return "", err
	}
	var all, env map[string]json.RawMessage
	_ = json.Unmarshal(hooked, &all) // It has just been encoded.
	if raw, ok := all["env"]; ok && json.Unmarshal(raw, &env) != nil {
		return "", errors.New(`"env" has the wrong type`)
	}
	if env == nil {
		env = map[string]json.RawMessage{}
	}
	for name, value := range variables {
		env[name] = agent.EncodeJSON(value)
	}
	all["env"] = agent.EncodeJSON(env)
	if err := addAllowRules(all, allowed); err != nil {
		return "", err
	}
	// This keeps background sessions off even if a project's settings clear the variable.
	all["disableAgentView"] = agent.EncodeJSON(true)
	return string(agent.EncodeJSON(all)), nil
}

func addAllowRules(settings map[string]json.RawMessage, rules []string) error {
	if len(rules) == 0 {
		return nil
	}
	var permissions map[string]json.RawMessage
	var own []string
	if raw, ok := settings["permissions"]; ok && json.Unmarshal(raw, &permissions) != nil {
		return errors.New(`"permissions" has the wrong type`)
	}
	if raw, ok := permissions["allow"]; ok && json.Unmarshal(raw, &own) != nil {
		return errors.New(`"allow" has the wrong type`)
	}
	if permissions == nil {
		permissions = map[string]json.RawMessage{}
	}
	permissions["allow"] = agent.EncodeJSON(append(own, rules...))
	settings["permissions"] = agent.EncodeJSON(permissions)
	return nil
}

// moveTempDir replaces a temporary directory that Claude Code cannot write,
// without which it does not start. If settings name the directory, it adds to the variables that override them.
func (i *invocation) moveTempDir(s agent.Session, l *agent.Launch, overrides map[string]string) {
	usable := func(dir string) bool {
		if dir == "" {
			return true
		}
		dir = i.Resolve(dir)
		access := s.Policy.Access(policy.Floor, dir)
		return access == policy.Writable || (access == policy.Own && i.System.Within(dir, s.Temp))
	}
	if !usable(s.Env.Get(tempDirVar)) {
		l.Env = l.Env.With(tempDirVar, s.Temp)
	}
	chosen := i.sources.getenv(tempDirVar, s.Env.Get)
	if usable(chosen) {
		return
	}
	overrides[tempDirVar] = s.Temp
	if chosen != "" {
		l.Warn("%s names %s, which the session cannot write, so Claude Code uses %s", tempDirVar, chosen, s.Temp)
	}
}

// aliasState lets Claude Code save ~/.claude.json. It saves by way of a file
// beside it, and in a read-only home directory gives up in silence. So
// CLAUDE_CONFIG_DIR sends it into ~/.claude, to the session's private copy. If
// that directory is not private, the real file is mounted there: the rename then
// fails with EBUSY, and it writes in place.
func (i *invocation) aliasState(s agent.Session, l *agent.Launch) {
	state := i.Resolve(statePath(i.Files))
	if i.Files.StateFile == "" || s.Env.Get(configDirVar) != "" || !backend.For(s.Policy).Mounts || s.Policy.Access(policy.Floor, state) != policy.Writable {
		return
	}
	alias := filepath.Join(i.Resolve(i.Files.Dir), stateName)
	if s.Policy.Access(policy.Floor, alias) != policy.Own {
		for _, name := range []string{state, alias} {
			if err := safefile.Create(name, "{}\n"); err != nil && !errors.Is(err, fs.ErrExist) {
				l.Warn("Claude Code will not be able to save its state: %v", err)
				return
			}
		}
		l.Aliases = map[string]string{alias: state}
	}
	l.Env = l.Env.With(configDirVar, i.Files.Dir)
}
