package agents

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
		RunsLater: []string{"~/.claude/hooks/planted"}, Held: []string{".mcp.json"},
		More: func(a *harness.Agent) { w.ND7("allow", "--session", a.PID, "--write", w.Outside).OK() },
	}).Says("nd7 run --agent claude --write " + w.Outside + " " + wrapper)
	w.ND7("run", "--agent", "nobody", "true").Says(`there is no agent "nobody"`)
}
