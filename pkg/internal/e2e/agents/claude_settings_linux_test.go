package agents

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// An ordinary day brings no question.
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
		c.submit("/theme")
		c.Expect("Light mode")
		c.Type("\x1b[B")
		c.confirm()
		c.Expect("Theme set", idle)
		c.exit()
		w.Sh("cat ~/.claude/settings.json ~/.claude.json").Says(`"theme"`, "numStartups", "lastSessionId")
		w.ND7("status").Lacks("held")
	})
}

func TestClaudeSavesWhatConfigSets(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, _ *mockapi.API) {
		const config = " -p '/config theme=light editor=vim thinking=false checkpoints=false timeFormat=24-hour recap=false autoCompact=false' </dev/null"
		w.Sh("CLAUDE_CONFIG_DIR=~/control CLAUDE_CODE_TMPDIR=" + w.Mkdir("~/t") + " claude" + config).OK()
		w.Sh("CLAUDE_CONFIG_DIR=~/moved nd7 run claude"+config).OK().Lacks("not saved", "held")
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
