package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoOfClaudesWorktree(t *testing.T) {
	w := harness.Repository(t)
	const state = "git worktree list; git for-each-ref; git status --porcelain --ignored; find . -name .git -prune -o -print | sort"
	before := w.Sh(state).OK().Out
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, append([]string{"--worktree", "w"}, allowAllTools...)...)
	c.Bash("echo new > new && git add new && git commit -qm new").OK()
	c.End().OK().Says("3 files added")
	w.ND7("undo", "--yes").OK().Says("remove   branch worktree-w").Lacks("leave")
	w.Sh(state).Prints(before)
}
