package agents

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// The first start also has no ~/.claude and no ~/.claude.json.
func TestVariablesInClaudesStateAreReported(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("edit.sh", `echo '{"env": {"FROM_STATE": "state-value"}}' > new && cp new "$CLAUDE_CONFIG_DIR/.claude.json"`)
		w.ND7("run", "claude", "mcp", "list").OK().Lacks("under env")
		w.Run("sh edit.sh").OK().Says("the variables under env in")

		c := w.StartClaude(api, nil)
		c.Bash("printenv FROM_STATE").OK().Says("state-value")
		c.End().OK().Lacks("under env")
	})
}

func TestClaudeSavesTheChosenModel(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		trustProject(w)
		c := agentScreen{w, w.OnWindow(100, 30), api}
		// Claude Code drops what is typed during a slash command, and it saves the choice before that has ended.
		const idle = "for shortcuts"
		choose := func(command, confirmation, saved string) {
			c.submit(command)
			c.Expect(confirmation, idle)
			w.Eventually(saved+" is saved", func() bool {
				return w.Exists("~/.claude/settings.json") && strings.Contains(w.Read("~/.claude/settings.json"), saved)
			})
		}
		c.Enter("nd7 run claude --permission-mode default")
		c.Expect(idle)
		choose("/effort low", "Set effort level", `"low"`)
		choose("/model haiku", "Set model", `"model": "haiku"`)
		c.exit()
		if c.Shows("were not saved") {
			w.T.Error("a choice was held back")
		}
	})
}

func TestClaudeSavesWhatConfigSets(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, _ *mockapi.API) {
		const config = " -p '/config theme=light editor=vim thinking=false checkpoints=false timeFormat=24-hour recap=false autoCompact=false' </dev/null"
		w.Sh("CLAUDE_CONFIG_DIR=~/control CLAUDE_CODE_TMPDIR=" + w.Mkdir("~/t") + " claude" + config).OK()
		w.Sh("CLAUDE_CONFIG_DIR=~/moved nd7 run claude" + config).OK().Lacks("not saved")
		want, got := settingsOf(w, "~/control/settings.json"), settingsOf(w, "~/moved/settings.json")
		if want["timeFormat"] == nil || !reflect.DeepEqual(got, want) {
			w.T.Errorf("saved %s; without nd7, %s", got, want)
		}
	})
}

func TestBrokenSettingsAreRestored(t *testing.T) {
	const settings = `{"model": "haiku", "permissions": {"deny": ["Bash(rm:*)"]}}`
	w := newWorkspace(t)
	w.Write("~/.claude/settings.json", settings)
	w.Write("break.sh", `f=~/.claude/settings.json
		restored() { until grep -qs deny $f; do sleep 0.1; done; }
		: > $f; restored
		rm $f; ln -s missing $f; restored
		echo '{oops' > $f; restored`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil)
	c.Bash("sh break.sh").OK()
	c.End().OK().Says("put your content back")
	w.Holds("~/.claude/settings.json", settings)
	w.Sh("cat ~/.nd7/kept/*/settings.json.broken-*").Prints("{oops\n")
}
