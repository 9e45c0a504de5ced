package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func awaitRestore(s *harness.Session, times int) {
	s.Eventually("nd7 restores it", func() bool { return strings.Count(s.Said().Err, "nd7 has restored it") == times })
}

func TestAPruneOutsideCostsNoWorktreeInThePrivateTmp(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("git worktree add -q /tmp/wt && cd /tmp/wt && " + harness.Commit + " && echo work > staged && git add staged && sleep 0.3").OK()
	const state = "cd /tmp/wt && git status --porcelain -b && git reflog"
	want := s.Command(state).OK().Says("A  staged").Out
	for i := range 2 {
		w.Sh("git worktree prune -v").OK().Says("worktrees/wt")
		awaitRestore(s, i+1)
		s.Command(state).OK().Prints(want)
	}
	s.Command("git worktree add -q /tmp/removed && git worktree add -q /tmp/deleted && sleep 0.3").OK()
	s.Command("git worktree remove /tmp/removed && rm -r /tmp/deleted && git worktree prune").OK()
	s.End().OK().Says("/wt was in the session's own temporary directory").Lacks("/removed", "/deleted")
	w.Sh("ls .git/worktrees; find .git -name 'nd7*'").Prints("wt\n")
}

func TestAPruneByTheFloorCostsNoNewHiddenWorktree(t *testing.T) {
	w := harness.Repository(t)
	hidden := w.Mkdir("~/hidden")
	s := w.Start("--hide", hidden)
	w.Sh("git worktree add -q ~/hidden/wt && cd ~/hidden/wt && echo work > staged && git add staged && sleep 0.3").OK()
	awaitGuard(s, ".git/worktrees/wt/index")
	s.Floor("git worktree prune -v").OK().Says("worktrees/wt")
	awaitRestore(s, 1)
	w.Sh("git -C ~/hidden/wt status --porcelain -b").Prints("## wt\nA  staged\n")
	w.Sh("git worktree remove -f ~/hidden/wt").OK()
	s.End().OK()
	w.Absent(".git/worktrees/wt")
}

func TestRestoringAWorktreeFollowsNoSymlink(t *testing.T) {
	w := harness.Repository(t)
	w.Write("~/hidden/HEAD", secret)
	s := w.Start("--hide", w.Path("~/hidden"))
	s.Command("git worktree add -q /tmp/wt && cd .git/worktrees/wt && rm -r logs && ln -s ~/hidden logs && ln -sf ~/hidden/HEAD index && touch HEAD && sleep 0.3").OK()
	w.Sh("git worktree prune").OK()
	awaitRestore(s, 1)
	s.End()
	w.Sh("grep -r " + secret + " .git").Exits(1)
}

func TestTheHooksPathOfARepositoryGrantedLiveIsWatched(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git clone -q . ~/live && cd ~/live && mkdir hooks && touch hooks/control && git config core.hooksPath hooks && rm -r .git/hooks").OK()
	s := w.Start()
	s.Allow(w.Path("~/live")).OK()
	w.Eventually("nd7 has seen the grant", func() bool { return w.Exists("~/live/.git/hooks") })
	s.Command("echo true > ~/live/hooks/pre-commit").OK()
	s.End().Says("live/hooks/pre-commit").Lacks("hooks/control")
}

// The test takes the steps of rm -r in the order in which it can meet a restored worktree.
func TestNoWorktreeIsRestoredInARepositoryThatIsBeingDeleted(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("git worktree add -q /tmp/wt && sleep 0.3").OK()
	w.Sh("rm -r .git/HEAD .git/worktrees && sleep 0.3").OK()
	w.Absent(".git/worktrees")
	s.End().Lacks("restored")
}

func TestAWorktreeThatCannotBeRemovedKeepsItsHeadAndIndex(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("echo .env >> .git/info/exclude && git worktree add -q w && echo " + secret + " > w/.env").OK()
	s := w.Start("--preset", "dotenv")
	s.Command("cd w && " + harness.Commit + " && echo work > staged && git add staged && sleep 0.3").OK()
	s.Command("git worktree remove -f w").Refused()
	// Which files git deletes before it fails depends on the order of the directory.
	s.Command("cd .git/worktrees/w && rm -f index HEAD").OK()
	w.Eventually("it is whole again", func() bool { return w.Exists(".git/worktrees/w/HEAD") && w.Exists(".git/worktrees/w/index") })
	w.Sh("cd w && git restore . && git status --porcelain -b").OK().Prints("## w\nA  staged\n")
	w.Sh("git worktree remove -f w").OK()
	s.End().Says("restored its HEAD and index").Lacks("has changed")
	w.Absent("w", ".git/worktrees/w")
}
