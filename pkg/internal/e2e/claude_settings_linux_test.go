package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAFirstLoginUnderAnotherProgramIsSaved(t *testing.T) {
	w := newWorkspace(t)
	old, added := w.HistoryLine("~/project", "old"), w.HistoryLine("~/project", "new")
	w.Write("~/.claude/history.jsonl", old)
	w.Run("cd ~/.claude; echo '{\"claudeAiOauth\": {\"accessToken\": \"first\"}}' > .credentials.json; printf %s '" + added + "' >> history.jsonl").OK().Quiet()
	w.Sh("cat ~/.claude/.credentials.json").Says("first")
	w.Holds("~/.claude/history.jsonl", old+added)
}

func TestALargeBrokenStateIsNotReadAgainAndAgain(t *testing.T) {
	harness.OnePass(t)
	const size = 19 << 20
	w := newWorkspace(t)
	w.Write("~/.claude.json", `{"history":"`+strings.Repeat("x", size)+`"}`)
	s, _ := w.StartWithFrontEnd("--undo=false")
	// One task keeps all copies in step, so it has looked at the state whenever it has saved a setting.
	saveSetting := func(n int) {
		setting := fmt.Sprintf(`{"model":"m%d"}`, n)
		s.Floor("cd ~/.claude; echo '" + setting + "' > new; mv new settings.json").OK()
		w.Eventually("it is saved", func() bool { return w.Sh(fmt.Sprintf("grep m%d ~/.claude/settings.json", n)).Code == 0 })
	}
	bytesRead := harness.Number(w.Sh, "sed -n 's/^rchar: //p' /proc/"+s.PID+"/io")
	s.Floor("truncate -s -1 ~/.claude/.claude.json").OK()
	saveSetting(0)
	before := bytesRead()
	for n := 1; n < 10; n++ {
		saveSetting(n)
	}
	// A file that was new when it was read is read once more.
	if times := (bytesRead() - before) / size; times > 3 {
		t.Errorf("it was read %.1f more times", times)
	}
	w.Sh("tail -c 3 ~/.claude.json").Prints(`x"}`)
	s.Floor(`printf ',"numStartups":1}' >> ~/.claude/.claude.json`).OK()
	s.End().OK().Lacks("not saved")
	w.Sh("tail -c 30 ~/.claude.json").Says(`x",`, `"numStartups": 1`)
}
