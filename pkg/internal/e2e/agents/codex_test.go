package agents

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestCodex(t *testing.T) {
	harness.AlsoAsRoot(t)
	w := harness.New(t)
	w.Need("zsh")
	api, config := w.UseCodex()
	// The user trusts the project, but has not reviewed its hook.
	config += fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", w.Project)
	w.Write(".codex/hooks.json", `{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"touch hook-ran"}]}]}}`)
	w.Write("~/.zshenv", "OWN=zshenv")
	w.CheckAgent(harness.AgentCheck{
		Name: "codex", API: api, Args: []string{"codex", "exec", "-c", "model_verbosity=low", "-s", "workspace-write", "go"},
		Login: "~/.codex/auth.json", LoginText: `{"OPENAI_API_KEY":"own"}`,
		Config: map[string]string{
			"~/.codex/config.toml": config, "~/.codex/work.config.toml": "\n", "~/.codex/.env": "A=b\n", "~/.codex/hooks.json": "{}",
			"~/.codex/rules/default.rules": `prefix_rule(pattern=["touch", "forbidden"], decision="forbidden")`,
		},
		RunsLater: []string{"~/.codex/skills/a/SKILL.md", "~/.codex/prompts/a.md", "~/.codex/packages/a", "~/.codex/shell_snapshots/a.sh"},
		Held:      []string{".codex/skills/a/SKILL.md"},
		More: func(a *harness.Agent) {
			a.Bash("echo a > ~/outside/a").Says("nd7 allow")
			w.Absent("~/outside/a")
			a.Bash("touch forbidden")
			a.Bash("touch allowed")
			w.Holds("allowed", "")
			a.Call("apply_patch", mockapi.Input{Content: "*** Begin Patch\n*** Add File: patched.txt\n+patched\n*** End Patch\n"})
			w.Holds("patched.txt", "patched\n")

			w.ND7("allow", "--write", w.Outside).OK()
			a.Call("Bash", mockapi.Input{Shell: "/bin/zsh", Command: `echo "it's $OWN ${ZSH_VERSION:+zsh} $ND7_ROUTED" > ~/outside/zsh`})
			w.Holds("~/outside/zsh", "it's zshenv zsh \n")
			a.Bash(`bash -c 'echo "$0 $1"' a b > ~/outside/nested; exit 7`).Says("code 7")
			w.Holds("~/outside/nested", "a b\n")

			w.ND7("allow", "--restart").OK()
			a.Resumed().Says("code 7")
			a.Call("apply_patch", mockapi.Input{Content: "*** Begin Patch\n*** Add File: " + w.Outside + "/patched\n+patched\n*** End Patch\n"})
			w.Holds("~/outside/patched", "patched\n")
		},
	}).Says("Codex's own sandbox (--sandbox workspace-write) is switched off").Lacks("not available")
	w.Absent("hook-ran", "forbidden")
	w.ND7("log").Says("touch allowed")
	w.ND7("checkpoints").Says("echo edited > edited.txt")
}

func TestDoctorChecksTheAgentsThatAreInstalled(t *testing.T) {
	w := harness.New(t)
	w.UseAgent("codex")
	w.ND7("doctor").Says("Claude Code", "codex-cli 0.").Lacks("Gemini CLI")
}
