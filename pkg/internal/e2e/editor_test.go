package e2e

import (
	"testing"
)

func TestEachAgentsUpdateIsSentOutside(t *testing.T) {
	w := newWorkspace(t)
	for name, update := range map[string]string{"codex": "update", "opencode": "upgrade", "copilot": "update"} {
		w.ND7("run", "--agent", name, "true", update).Fails(125, "command "+name+" "+update)
		w.ND7("run", "--agent", name, "true", update, "--help").OK()
	}
}
