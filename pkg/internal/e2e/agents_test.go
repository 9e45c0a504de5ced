package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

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
