package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestThePanesCommandIsTheAgent(t *testing.T) {
	w := newWorkspace(t)
	const format = "#{pane_current_command}"
	c := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), "nd7 run claude --permission-mode default go")
	if name := c.State(format); name != "claude" {
		t.Errorf("the pane's command is %s", name)
	}
	w.ND7("status").OK().Says("claude --permission-mode default go")
	w.ND7("allow", "--restart", w.Outside).OK()
	c.told("has restarted you")
	c.endTurn()
	c.exit()
	c.Enter("nd7 run sh -c 'echo $((6*7))begun; read line'")
	c.Expect("42begun")
	if name := c.State(format); name != "nd7" {
		t.Errorf("with no agent, the pane's command is %s", name)
	}
	c.Press("Enter")
}
