package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// The first start also has no ~/.claude and no ~/.claude.json.
func TestVariablesInClaudesStateAreReported(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("edit.sh", `echo '{"env": {"FROM_STATE": "state-value"}}' > new && cp new ~/.claude.json`)
		w.ND7("run", "claude", "mcp", "list").OK().Lacks("under env")
		w.Run("sh edit.sh").OK().Says("the variables under env in")

		c := w.StartClaude(api, nil)
		c.Bash("printenv FROM_STATE").OK().Says("state-value")
		c.End().OK().Lacks("under env")
	})
}

func TestClaudeSavesTheChosenModel(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, _ *mockapi.API) {
		w.Write("~/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["sk-ant-made-up"]},
			"projects":{%q:{"hasTrustDialogAccepted":true}}}`, w.Project))
		w.Setenv("PS1=ready> ", "TERM=xterm-256color")
		tty := w.OnTerminal(w.Cmd("/bin/bash", "--norc", "-i"))
		enter := func(command, lastWord string) {
			tty.Type(command)
			tty.Expect(lastWord)
			tty.Type("\r")
		}
		saved := func(key string) {
			w.Eventually(key+" is saved", func() bool {
				return w.Exists("~/.claude/settings.json") && strings.Contains(w.Read("~/.claude/settings.json"), key)
			})
		}
		tty.Type("nd7 run claude --permission-mode default; echo status $?\n")
		tty.Expect("shortcuts")
		enter("/effort low", "low")
		saved(`"low"`)
		enter("/model haiku", "haiku")
		saved(`"model": "haiku"`)
		enter("/exit", "/exit")
		tty.Expect("status 0")
		if strings.Contains(tty.Screen(), "were not saved") {
			w.T.Error("a choice was held back")
		}
	})
}
