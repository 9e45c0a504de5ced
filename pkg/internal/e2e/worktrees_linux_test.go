package e2e

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAWorktreeInThePrivateTmpIsKept(t *testing.T) {
	w := harness.Repository(t)
	script := `git worktree add -q /tmp/wt && cd /tmp/wt && echo work > staged && git add staged && echo more > new`
	w.Run(script).OK().Says("/wt was in the session's own temporary directory")
	w.Run("git worktree prune")
	w.Sh(`git worktree move "$(dirname "$(cat .git/worktrees/wt/gitdir)")" ~/back && git -C ~/back status --porcelain`).Prints("A  staged\n?? new\n")
}

func TestKeepingAWorktreeFollowsNoSymlink(t *testing.T) {
	w := harness.Repository(t)
	w.Run("git worktree add -q /tmp/up/wt && cp -r /tmp/up copy && rm -r /tmp/up && ln -s $PWD/copy /tmp/up").OK().Lacks("kept")
	w.Holds("copy/wt/sub/file", "text")
}

func TestPruneUnderEitherProfileSparesANewWorktreeInTmp(t *testing.T) {
	w := harness.Repository(t)
	temp, err := os.MkdirTemp("/tmp", "trees-")
	w.Must(err)
	t.Cleanup(func() { w.Must(os.RemoveAll(temp)) })
	s := w.Start()
	for i, name := range []string{"a", "b", "c", "d"} {
		w.Sh("git worktree add -q " + temp + "/" + name).OK()
		awaitGuard(s, ".git/worktrees/"+name+"/index")
		s.Profiles()[i%2]("git worktree prune -v").Prints("")
		w.Sh("git -C " + temp + "/" + name + " status --porcelain").OK().Prints("")
	}
}
