package copilot

import (
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

const (
	// bashVar names the shell that runs the commands and the hooks.
	bashVar = "COPILOT_BASH_PATH"
	// packageVar moves the directory into which the binary unpacks the code that it then runs.
	packageVar = "COPILOT_PKG_CACHE_HOME"
)

func (i invocation) route(s agent.Session, l *agent.Launch) error {
	l.AddFile("copilot/hooks.json", string(hooksFile(shellword.Join(i.HookCommand(s)...))))
	plugin := filepath.Dir(l.AddFile("copilot/plugin.json", `{"name":"nd7"}`))
	l.Line = append(i.Spec.Syntax.Split([]string{"--plugin-dir=" + plugin, "--no-sandbox"}), i.Args.Without(sandboxOptions...)...)
	shell := l.AddFrontEnd(agent.FrontEnd{
		Prelude: []string{agent.Restore(bashVar, s.Env.Get(bashVar))},
		Options: []string{"--norc", "--noprofile"},
		Unless:  `[ -n "${` + eventVar + `-}" ]`,
	})
	// The user's own unpacked copy runs outside nd7 later, so the session unpacks another.
	l.Env = l.Env.With(bashVar, shell).With(packageVar, filepath.Join(s.Temp, "copilot-package"))
	var decidedIn string
	for _, file := range i.settings {
		if file.DisableAllHooks != nil {
			l.Hooked = !*file.DisableAllHooks
			decidedIn = file.file
		}
	}
	if !l.Hooked {
		l.Warn("hooks are switched off in %s: the session is still confined, and live grants reach its commands", ui.Tilde(decidedIn, i.Home))
	}
	return nil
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
	return agent.EncodeJSON(file)
}
