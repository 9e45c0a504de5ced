package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoOfClaudesWorktreeLeavesAnotherClaudes(t *testing.T) {
	w := harness.Repository(t)
	start := func(name string) *harness.Claude {
		c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, append([]string{"--worktree", name}, allowAllTools...)...)
		c.Bash("echo new > " + name + " && git add . && git commit -qm " + name + " && touch untracked").OK()
		return c
	}
	first, second := start("first"), start("second")
	first.End().OK()
	const state = "git status --porcelain; git log --format=%s; git fsck --no-dangling"
	w.ND7("undo", "--yes", "--session", first.PID).OK().Says("revert   branch worktree-first")
	w.Sh("cd .claude/worktrees/first && " + state).OK().Prints("first\n")
	w.ND7("undo", "--yes", "--all", "--session", first.PID).OK().Says("leave    branch worktree-first")
	w.Absent(".claude/worktrees/first")
	w.Sh("cd .claude/worktrees/second && " + state).OK().Prints("?? untracked\nsecond\nfirst\n")
	second.Bash("git commit -q --allow-empty -m more").OK()
	second.End().OK()
}
