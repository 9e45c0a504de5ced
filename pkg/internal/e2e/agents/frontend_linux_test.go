package agents

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// headlessAgents sets each agent up, and returns the command that has it call tools without asking.
var headlessAgents = map[string]func(w *harness.Workspace) (*mockapi.API, []string){
	"claude": func(w *harness.Workspace) (*mockapi.API, []string) {
		return w.UseClaude(harness.ClaudeVersions[0]), []string{"claude", "--allowedTools", "Bash", "-p", "go"}
	},
	"codex": func(w *harness.Workspace) (*mockapi.API, []string) {
		api, _ := w.UseCodex()
		return api, []string{"codex", "exec", "-s", "workspace-write", "go"}
	},
	"gemini": func(w *harness.Workspace) (*mockapi.API, []string) {
		api, _ := w.UseGemini()
		return api, []string{"gemini", "--skip-trust", "--approval-mode=yolo", "-p", "go"}
	},
	"opencode": func(w *harness.Workspace) (*mockapi.API, []string) {
		return w.UseOpenCode(), []string{"opencode", "run", "--auto", "go"}
	},
	"copilot": func(w *harness.Workspace) (*mockapi.API, []string) {
		return w.UseCopilot(), []string{"copilot", "--yolo", "-p", "go"}
	},
}

// A live grant reaches a command only if it has been routed.
func TestCommandsAreRoutedUnderAnAllowlistAndInTheReducedMode(t *testing.T) {
	t.Parallel()
	for name, use := range headlessAgents {
		for mode, flags := range map[string][]string{"allowlist": {"--exec", "/usr/bin/touch"}, "reduced": {"--reduced"}} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				w := newWorkspace(t)
				w.Need("zsh")
				w.Setenv("SHELL=/bin/zsh") // The front end is a script for bash, which the allowlist must have too.
				api, command := use(w)
				if mode == "allowlist" && name != "claude" {
					// A launcher from npm starts the agent's own program.
					flags = append(flags, "--exec", w.NPMPackage(name))
				}
				if mode == "reduced" && name == "codex" {
					// This mode cannot keep these limits of Codex's sandbox.
					flags = append(flags, "--write", ".git", "--network", "https")
				}
				a := w.StartAgent(api, append(flags, command...)...)
				a.Bash(fmt.Sprintf("touch inside %s/early; mkdir made", w.Outside))
				w.ND7("allow", "--session", a.PID, w.Outside).OK()
				a.Bash(fmt.Sprintf("touch %s/granted", w.Outside))
				a.End().OK()
				w.Holds("inside", "")
				w.Absent("~/outside/early")
				w.Holds("~/outside/granted", "")
				if made := w.Exists("made"); made != (mode == "reduced") {
					t.Errorf("mkdir ran: %t", made)
				}
			})
		}
	}
}
