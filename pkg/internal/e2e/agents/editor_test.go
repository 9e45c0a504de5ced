package agents

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestTheWrapperServesAnEditorAndTheSDK(t *testing.T) {
	t.Parallel()
	version := harness.ClaudeVersions[0]
	for name, command := range map[string][]string{"editor": {"nd7-wrap", harness.Work(version, "claude")}, "SDK": {"nd7-wrap"}} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			c := w.Converse(w.UseClaude(version), append(command, "--permission-mode", "default")...)
			c.Say("go")
			bash := func(script string) string {
				return c.Call(mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: script}}).Text
			}
			if text := bash("echo made > file; sh -c 'cat ~/.ssh/id_ed25519; touch ~/outside/a'"); strings.Contains(text, secret) || !strings.Contains(text, "nd7 allow --write") {
				t.Errorf("the model was told:\n%s", text)
			}
			w.Absent("~/outside/a")
			w.Sh("echo y | nd7 approve").OK().Says("can now write")
			bash("touch ~/outside/a")
			c.End().OK()
			w.Holds("file", "made\n")
			w.Holds("~/outside/a", "")
		})
	}
}

func TestTheWrapperAnswersAQueryFromTheHomeDirectory(t *testing.T) {
	w := newWorkspace(t)
	w.UseClaude(harness.ClaudeVersions[0])
	w.Dir = w.Home
	var status struct{ LoggedIn bool }
	w.Must(json.Unmarshal([]byte(w.Sh("nd7-wrap claude auth status --json").OK().Out), &status))
	if !status.LoggedIn {
		t.Error("Claude Code does not see its key")
	}
	w.Sh("nd7-wrap claude -p go").Fails(125, "whole home directory")
}

func TestUnderTheAliasSignInAndUpdateSayWhatToDo(t *testing.T) {
	w := newWorkspace(t)
	w.UseClaude(harness.ClaudeVersions[0])
	const alias = "shopt -s expand_aliases\nalias claude='nd7 run claude'\n"
	w.Sh(alias+"claude update").Fails(125, "outside nd7").Says("command claude update")
	w.Sh(alias+"claude --model opus --verbose update").Fails(125, "command claude update")
	w.Sh(alias + "claude auth login --help").OK().Says("command claude auth login")
	w.Sh(alias+"cd; claude auth login").Says("command claude auth login", "whole home directory")
	w.Sh(alias + "command claude --version").OK().Quiet()
}
