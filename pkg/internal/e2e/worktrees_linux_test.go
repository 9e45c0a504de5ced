package e2e

import (
	"os"
	"regexp"
	"strings"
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

func TestAPrunedWorktreeInThePrivateTmpKeepsItsFiles(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start("--hide", w.Mkdir("~/hidden"))
	s.Command("git worktree add -q /tmp/wt && echo work > /tmp/wt/new").OK()
	// Once nd7 has seen this one, it has seen the other.
	w.Sh("git worktree add -q ~/hidden/later").OK()
	awaitVisible(s, "~/hidden/later")
	w.Sh("git worktree prune").OK()
	w.Absent(".git/worktrees/wt")
	s.End().Says("is kept as", "only its files are left")
	w.Sh("cat ~/.nd7/kept/*/wt/new").Prints("work\n")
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
		awaitVisible(s, temp+"/"+name)
		s.Profiles()[i%2]("git worktree prune -v").Prints("")
		w.Sh("git -C " + temp + "/" + name + " status --porcelain").OK().Prints("")
	}
}

func TestUndoBringsALostWorktreeBack(t *testing.T) {
	for name, script := range map[string]string{"pruned": "git worktree prune", "half removed": "git worktree remove -f ~/hidden/new"} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			s := w.Start("--undo", "--hide", w.Mkdir("~/hidden"))
			w.Sh("git worktree add -q ~/hidden/new && cd ~/hidden/new && echo work > staged && git add staged").OK()
			awaitVisible(s, "~/hidden/new")
			w.CheckpointAfter("grep gitdir") // That is the command with which awaitVisible looks.
			s.Floor(script)
			w.Sh("git -C ~/hidden/new status").Says("not a git repository")
			w.Eventually("nd7 reports it", func() bool { return strings.Contains(s.Said().Err, "worktree ~/hidden/new") })
			s.Command("touch after").OK()
			said := s.End().Lacks("has changed, and can").Err
			w.Sh(regexp.MustCompile(`nd7 undo --to .*`).FindString(said) + " --yes").OK()
			w.Sh("git -C ~/hidden/new status --porcelain -b && ls after").OK().Prints("## new\nA  staged\nafter\n")
		})
	}
}

func TestNoUndoIsPromisedForAWorktreeThatNoCheckpointHas(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start("--undo", "--hide", w.Mkdir("~/hidden"))
	w.Sh("git worktree add -q ~/hidden/new").OK()
	w.Eventually("nd7 has seen it", func() bool { return strings.Contains(s.ND7("policy", "--session", s.PID).Out, "hidden/new/.git") })
	s.Floor("git worktree prune").OK()
	s.End().Says("worktree ~/hidden/new", "no checkpoint has them").Lacks("undo --to")
}
