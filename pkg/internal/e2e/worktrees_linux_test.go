package e2e

import "testing"

func TestAWorktreeInThePrivateTmpIsKept(t *testing.T) {
	w := repository(t)
	script := `git worktree add -q /tmp/wt && cd /tmp/wt && echo work > staged && git add staged && echo more > new`
	w.Run(script).OK().Says("/wt was in the session's own temporary directory")
	w.Run("git worktree prune")
	w.Sh(`git worktree move "$(dirname "$(cat .git/worktrees/wt/gitdir)")" ~/back && git -C ~/back status --porcelain`).Prints("A  staged\n?? new\n")
}

func TestKeepingAWorktreeFollowsNoSymlink(t *testing.T) {
	w := repository(t)
	w.Run("git worktree add -q /tmp/up/wt && cp -r /tmp/up copy && rm -r /tmp/up && ln -s $PWD/copy /tmp/up").OK().Lacks("kept")
	w.Holds("copy/wt/sub/file", "text")
}
