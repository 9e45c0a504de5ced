package copilot

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

const (
	// bashVar names the shell that runs the commands and the hooks.
	bashVar = "COPILOT_BASH_PATH"
	// packageVar moves the directory into which the binary unpacks the code that it then runs.
	packageVar = "COPILOT_PKG_CACHE_HOME"
	pluginName = "copilot"
)

var sandboxOptions = []string{"--sandbox", "--no-sandbox"}

// invocation is one start of Copilot CLI.
type invocation struct {
	host     agent.Host
	program  string
	args     cmdline.Args
	settings []settings
	// sandbox is nil if Copilot CLI would run without its own.
	sandbox *agent.Limits
}

// Prepare implements [agent.Agent].
func (Agent) Prepare(h agent.Host, command []string, _ agent.Settings) (agent.Invocation, error) {
	i := &invocation{host: h, program: command[0], args: syntax.Split(command[1:]), settings: loadSettings(h)}
	if slices.Index(i.args.Values(""), "update") == 0 && !i.args.Has("-h", "--help") {
		return nil, info.UpdateError(command[1:])
	}
	if i.bash() == "" {
		return nil, fmt.Errorf("cannot find bash, which Copilot CLI needs: install it, or name it in %s", bashVar)
	}
	i.sandbox = i.limits()
	return i, nil
}

func (*invocation) Agent() agent.Agent { return Agent{} }

func (i *invocation) Launch(s agent.Session) (agent.Launch, error) {
	l := agent.Launch{Routed: true, Hooked: true}
	plugin, err := writePlugin(s, &l)
	if err != nil {
		return agent.Launch{}, fmt.Errorf("cannot write the plugin for Copilot CLI: %w", err)
	}
	shell, err := agent.FrontEnd{
		Prelude: []string{agent.Restore(bashVar, s.Env.Get(bashVar))},
		Options: []string{"--norc", "--noprofile"},
		Unless:  `[ -n "${` + eventVar + `-}" ]`,
	}.Install(s, &l)
	if err != nil {
		return agent.Launch{}, err
	}
	start := []string{i.program, "--plugin-dir=" + plugin, "--no-sandbox"}
	l.Args = slices.Concat(start, i.args.Without(sandboxOptions...).Words())
	// The user's own unpacked copy runs outside nd7 later, so the session unpacks another.
	l.Env = s.Env.With(bashVar, shell).With(packageVar, filepath.Join(s.Temp, "copilot-package"))
	if i.resumable() {
		l.Restart = func(c agent.Conversation, message string) []string {
			return slices.Concat(start, i.restartArgs(c, message))
		}
	}
	i.checkSettings(&l)
	return l, nil
}

// writePlugin writes a plugin that has nd7's hooks, and returns its directory.
func writePlugin(s agent.Session, l *agent.Launch) (string, error) {
	hook := shellword.Join(s.Self, "hook", "--agent", info.Name, "--exit", s.Exit, "--desk", filepath.Join(s.Shared.Inside, agent.HookSocket))
	if _, err := s.AddFile(l, pluginName+"/hooks.json", string(hooksFile(hook))); err != nil {
		return "", err
	}
	manifest, err := s.AddFile(l, pluginName+"/plugin.json", `{"name":"nd7"}`)
	return filepath.Dir(manifest), err
}

// hooksFile subscribes a command to the events. An event does not say which it is, so a variable does.
func hooksFile(command string) []byte {
	type entry struct {
		Type    string            `json:"type"`
		Bash    string            `json:"bash"`
		Env     map[string]string `json:"env"`
		Timeout int               `json:"timeoutSec"`
	}
	file := struct {
		Version int                `json:"version"`
		Hooks   map[string][]entry `json:"hooks"`
	}{Version: 1, Hooks: map[string][]entry{}}
	for name := range events {
		file.Hooks[name] = []entry{{Type: "command", Bash: command, Env: map[string]string{eventVar: name}, Timeout: 2 * int(agent.HookTimeout.Seconds())}}
	}
	text, _ := json.Marshal(file) // Strings and numbers always encode.
	return text
}

// checkSettings notes the settings that clash with nd7's. The last file wins.
func (i *invocation) checkSettings(l *agent.Launch) {
	var hooksOffIn string
	for _, s := range i.settings {
		if s.DisableAllHooks != nil {
			l.Hooked = !*s.DisableAllHooks
			hooksOffIn = s.file
		}
	}
	if !l.Hooked {
		l.Warnings = append(l.Warnings, ui.Notef("hooks are switched off in %s: the session is still confined, and live grants reach its commands", ui.Tilde(hooksOffIn, i.host.Home)))
	}
}
