package e2e

import (
	"testing"
)

func TestAFirstLoginUnderAnotherProgramIsKept(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.claude/history.jsonl", "old\n")
	w.Run("cd ~/.claude; echo '{}' > .credentials.json; echo new >> history.jsonl").OK().
		Says("created ~/.claude/.credentials.json", "kept as").Lacks("history")
	w.Sh("cat ~/.nd7/kept/*/.credentials.json").Prints("{}\n")
	w.Holds("~/.claude/history.jsonl", "old\nnew\n")
}
