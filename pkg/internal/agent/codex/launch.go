package codex

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// invocation is one start of Codex.
type invocation struct {
	host    agent.Host
	program string
	args    cmdline.Args
	config  config
	// sandbox is nil if Codex would run without its own.
	sandbox *agent.Limits
}

// Prepare implements [agent.Agent].
func (Agent) Prepare(h agent.Host, command []string, _ agent.Settings) (agent.Invocation, error) {
	args := syntax.Split(command[1:])
	if slices.Equal(command[1:], []string{"update"}) {
		return nil, info.UpdateError(command[1:])
	}
	c, err := loadConfig(directory(h), args)
	if err != nil {
		return nil, err
	}
	i := &invocation{host: h, program: command[0], args: args, config: c}
	i.sandbox, err = i.limits()
	return i, err
}

func (*invocation) Agent() agent.Agent { return Agent{} }

func (i *invocation) Needs() agent.Needs {
	needs := agent.Needs{Variables: []string{"OPENAI_API_KEY", "CODEX_"}, BaseURL: i.config.baseURL(i.host.Env.Get(baseURLVar)), Dirs: i.writableDirs(), Limits: i.sandbox}
	if key := i.config.provider().KeyVariable; key != "" {
		needs.Variables = append(needs.Variables, key)
	}
	return needs
}

func (i *invocation) Wanted(names []string) []agent.WantedVariable {
	return agent.WantedIn(fmt.Sprint(i.config.Servers), "an MCP server of Codex's", names)
}

func (i *invocation) Launch(s agent.Session) (agent.Launch, error) {
	l := agent.Launch{Env: s.Env.Without(routedVar), Routed: true}
	// A background server would be shared with the user's unconfined Codex, and the binary is protected.
	settings := []string{"features.daemon_auto_start=false", "check_for_update_on_startup=false"}
	bash, err := i.routeBash(s, &l)
	if err != nil {
		return l, err
	}
	zsh, err := i.routeZsh(s, &l)
	if err != nil {
		return l, err
	}
	// Codex gives these to the model's commands, and not to its hooks or its MCP servers.
	settings = append(settings, "shell_environment_policy.set."+bashVar+"="+tomlString(bash), "shell_environment_policy.set."+zshVar+"="+tomlString(zsh))
	if len(i.config.Environment.IncludeOnly) > 0 {
		l.Routed = false
		l.Warnings = append(l.Warnings, ui.Notef("Codex's shell_environment_policy.include_only drops %s and %s unless it lists them, and live grants need them", bashVar, zshVar))
	}
	l.Hooked = i.hooksRun()
	if l.Hooked {
		settings = append(settings, hookSettings(s.Self, filepath.Join(s.Shared.Inside, agent.HookSocket))...)
	}
	settings = append(settings, i.trustSettings(&l)...)
	args := i.args
	if i.sandbox != nil {
		args = args.Without("-s", "--sandbox")
		settings = append(settings, sandboxOff...)
	}
	if i.sandbox != nil && i.args.Has("--worktree") {
		l.Warnings = append(l.Warnings, ui.Notef("with --worktree, .git and the new worktree are writable, whatever Codex's own sandbox would allow"))
	}
	args = withOverrides(args, settings)
	l.Args = append([]string{i.program}, args.Words()...)
	if l.Hooked { // Only the hook tells which conversation is running.
		l.Restart = i.restarter(args)
	}
	return l, nil
}

// hooksRun is false if the user has switched hooks off, or has passed some with -c, which nd7's would replace.
func (i *invocation) hooksRun() bool {
	passed := slices.ContainsFunc(i.args.Values("-c", "--config"), func(setting string) bool { return strings.HasPrefix(strings.TrimSpace(setting), "hooks") })
	off := i.config.Features.Hooks != nil && !*i.config.Features.Hooks && !slices.Contains(i.args.Values("--enable"), "hooks")
	return !passed && !off && !slices.Contains(i.args.Values("--disable"), "hooks")
}
