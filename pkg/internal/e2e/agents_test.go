package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAgentFlagCoversAWrapper(t *testing.T) {
	w := harness.New(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	wrapper := w.Write("~/bin/assistant", "#!/bin/sh\nexec claude \"$@\"\n")
	w.Sh("chmod +x " + wrapper).OK()
	w.CheckAgent(harness.AgentCheck{
		Name: "claude", API: api, Args: []string{"--agent", "claude", wrapper, "--allowedTools", "Bash", "-p", "go"},
		Login: "~/.claude/.credentials.json", LoginText: `{"own":1}`,
		RunsLater: []string{"~/.claude/hooks/planted"}, Watched: []string{".mcp.json"},
		More: func(a *harness.Agent) { w.ND7("allow", "--session", a.PID, "--write", w.Outside).OK() },
	}).Says("nd7 run --agent claude --write " + w.Outside + " " + wrapper)
	w.ND7("run", "--agent", "nobody", "true").Says(`there is no agent "nobody"`)
}

func TestPolicyAndWhyAnswerForAnAgent(t *testing.T) {
	w := harness.New(t)
	w.ND7("policy", "--agent", "codex", "--network", "filter", "--all").OK().Says("api.openai.com").Lacks("api.anthropic.com")
	w.ND7("why", "--agent", "codex", "write", w.Home+"/.codex/history.jsonl").OK()
	w.ND7("why", "write", w.Home+"/.codex/history.jsonl").Exits(1)
	w.ND7("why", "--agent", "codex", "write", "file").OK()
	w.ND7("why", "--agent", "codex", "read", w.Home+"/.claude/.credentials.json").Exits(1)
	w.ND7("why", "--agent", "codex", "read", w.Home+"/.codex/auth.json").OK()
	w.ND7("why", "read", w.Home+"/.codex/auth.json").Exits(1)
	w.ND7("policy", "--agent", "").Fails(2, `there is no agent ""`)
}
