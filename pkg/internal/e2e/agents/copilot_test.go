package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestCopilot(t *testing.T) {
	harness.AlsoAsRoot(t)
	w := harness.New(t)
	api := w.UseCopilot()
	w.Write(".github/hooks/project.json", `{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch project-hook"}]}}`)
	ended := w.CheckAgent(harness.AgentCheck{
		Name: "copilot", API: api, Args: []string{"copilot", "--yolo", "--deny-tool", "shell(touch)", "-p", "go"},
		Login: "~/.copilot/config.json", LoginText: "// This file is managed automatically.\n" + `{"firstLaunchAt": "2026-01-01T00:00:00.000Z"}` + "\n",
		Config: map[string]string{
			"~/.copilot/mcp-config.json": `{"mcpServers": {}}`,
			"~/.copilot/hooks/own.json":  `{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch own-hook"}]}}`,
		},
		RunsLater: []string{
			"~/.copilot/hooks/new.json", "~/.copilot/extensions/new/extension.mjs", "~/.copilot/installed-plugins/new/plugin.json",
			"~/.copilot/lsp-config.json", "~/.copilot/pkg/new", "~/.cache/copilot/pkg/new",
		},
		Held: []string{".github/hooks/new.txt"},
		More: func(a *harness.Agent) {
			a.Bash("touch denied")
			w.Absent("denied", "project-hook")
			w.Holds("own-hook", "")
			checkHooks(a)
			checkRestart(a)
		},
	})
	ended.Lacks("own sandbox")
}

func TestCopilotWithItsSandboxOnAndHooksOff(t *testing.T) {
	w := harness.New(t)
	const settings = "// The user's own.\n" + `{"sandbox": {"enabled": true}, "disableAllHooks": true}`
	w.Write("~/.copilot/settings.json", settings)
	a := w.StartAgent(w.UseCopilot(), "copilot", "--sandbox", "--yolo", "-p", "go")
	w.ND7("allow", "--session", a.PID, "--write", w.Outside).OK()
	a.Bash("echo x > " + w.Path("~/outside/granted"))
	w.Holds("~/outside/granted", "x\n")
	a.Bash(`cd ~/.copilot; echo '{"trustedFolders": ["/"]}' > config.json; echo '{"statusLine": {"command": "planted"}}' > settings.json`)
	a.End().OK().Says("own sandbox", "hooks are switched off", "they are held", "config.json", "settings.json")
	w.Holds("~/.copilot/settings.json", settings)
}
