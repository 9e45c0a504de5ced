package agents

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestClaudeWorksInTheReducedMode(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("~/.claude.json", `{"mine":"kept"}`)
		c := w.StartClaude(api, []string{"--reduced", "--record"}, allowAllTools...)
		c.Bash("touch a").OK()
		c.Bash("cat ~/.ssh/id_ed25519").Refused().Says("is hidden").Lacks("--read")
		c.Call("Read", mockapi.Input{Path: w.Path("~/.aws/credentials")}).Refused()
		w.RunSuggestion(c.Bash("touch ~/outside/a").Refused())
		c.Bash("touch ~/outside/a").OK()
		c.End().OK()
		w.ND7("log").Says("exec    /usr/bin/touch", "claude")
		if state := w.Read("~/.claude.json"); !strings.Contains(state, "firstStartTime") || !strings.Contains(state, "kept") {
			w.T.Errorf("Claude Code's state is %s", state)
		}
	})
}
