package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestClaudeWithTheQuotedRewrite(t *testing.T) {
	w := newWorkspace(t)
	w.Write(harness.ConfigFile, "claude: {rewrite: quoted}")
	w.Write("~/.claude/settings.json", `{"permissions": {"deny": ["Bash(rm:*)"]}}`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil)
	c.Bash("touch ~/outside/a").Refused()
	w.ND7("allow", w.Outside).OK()
	c.Bash(`echo "it's" > ~/outside/a`).OK()
	w.Holds("~/outside/a", "it's\n")
	c.End().OK().Says("no longer match")
}
