package e2e

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// awaitVisible waits until commands can see the .git of a work tree that is otherwise out of their sight.
func awaitVisible(s *harness.Session, root string) {
	s.Eventually(root+"/.git is visible", func() bool { return s.Command("grep gitdir "+root+"/.git").Code == 0 })
}

func TestTheUsersWorktreeConfigStays(t *testing.T) {
	w := harness.Repository(t)
	w.Write("a/file", "text")
	w.Sh("git add . && git commit -qm a").OK()
	s := w.Start()
	w.Sh("git sparse-checkout set a").OK()
	w.Eventually("the session's git sees it", func() bool { return s.Command("git sparse-checkout list").Out == "a\n" })
	s.Said().Lacks("config.worktree")
	w.Sh("git config --worktree core.editor mine").OK()
	s.End().Lacks("config.worktree")
	w.Sh("git sparse-checkout list && git config core.editor && git status --porcelain").Prints("a\nmine\n")
}

func TestMissingHooksAndWorktreeConfigAreProtected(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("rm -r .git/hooks && git config extensions.worktreeConfig true").OK()
	s := w.Start()
	w.PlantsNoHook(s.Command, ".git")
	s.Command("echo x > .git/config.worktree").Refused()
	w.Sh("mkdir -p .git/hooks && echo mine > .git/hooks/pre-push").OK()
	s.End().Lacks("pre-push")
	w.Holds(".git/hooks/pre-push", "mine\n")
}

func TestPruneSparesWorktreesThatTheSessionCannotSee(t *testing.T) {
	w := harness.Repository(t)
	temp, err := os.MkdirTemp("/tmp", "trees-")
	w.Must(err)
	t.Cleanup(func() { w.Must(os.RemoveAll(temp)) })
	hidden := w.Mkdir("~/hidden")
	add := func(tree string) {
		w.Sh("git worktree add -q --detach " + tree + " && cd " + tree + " && echo " + secret + " > staged && git add staged").OK()
	}
	add(temp + "/a")
	add(hidden + "/b")
	s := w.Start("--hide", hidden)
	s.Floor("git worktree prune -v").OK().Prints("")
	add(temp + "/c")
	add(hidden + "/d")
	awaitVisible(s, hidden+"/d")
	s.Command("git worktree prune -v && git -c gc.worktreePruneExpire=now gc -q").OK().Prints("")
	s.Command("cat " + hidden + "/b/staged").Hidden(hidden + "/b/staged")
	s.Command("echo x > .git/worktrees/b/commondir").Refused()
	s.End().Lacks("kept", "nd7 approve")
	for _, tree := range []string{temp + "/a", hidden + "/b", temp + "/c", hidden + "/d"} {
		w.Sh("git -C " + tree + " status --porcelain").Prints("A  staged\n")
	}
}

func TestWorktreeRemoveIsAllOrNothing(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("for tree in trees/w trees/control ~/linked; do git worktree add -q $tree; done").OK()
	s := w.Start()
	w.Sh("git worktree remove trees/control").OK()
	s.Command("git worktree remove trees/w").OK()
	s.Command("git worktree add -q trees/own").OK()
	s.Command("git worktree remove trees/own").OK()
	w.Absent("trees/w", ".git/worktrees/w", "trees/own", ".git/worktrees/own")
	s.Command("git worktree remove ~/linked").Refused()
	w.Sh("git -C ~/linked status --porcelain -b").Prints("## linked\n")
	s.Allow(w.Path("~/linked")).OK()
	s.Command("cd ~/linked && " + harness.Commit).OK()
	s.Revoke(w.Path("~/linked")).OK()
	s.Command("rm .git/worktrees/linked/HEAD").Refused()
	s.End().Lacks("changed")
}

func TestTheFloorIsNoWiderThanACommandInANewWorktree(t *testing.T) {
	w := harness.Repository(t)
	hidden := w.Mkdir("~/hidden")
	w.Sh("git worktree add -q ~/old && git clone -q . ~/lib").OK()
	s := w.Start("--hide", hidden)
	w.Sh("git worktree add -q ~/new && git worktree add -q ~/hidden/later").OK()
	awaitVisible(s, hidden+"/later")
	s.Allow(w.Path("~/lib"), w.Path(".git")).OK()
	for _, name := range []string{"HEAD", "index", "commondir", "gitdir"} {
		for _, do := range s.Profiles() {
			do(": >> .git/worktrees/old/" + name).Refused()
			do(": >> .git/worktrees/new/" + name + " && : >> .git/worktrees/later/" + name).OK()
		}
	}
}

func TestThePointersOfARemovableWorktreeArePutBack(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git worktree add -q trees/w && git worktree add -q trees/v").OK()
	s := startHooked(w)
	asTool(s, "mv .git/worktrees/v swapped && ln -s ../../swapped .git/worktrees/v").OK()
	asTool(s, ": > .git/worktrees/w/commondir").OK()
	w.Holds(".git/worktrees/w/commondir", "../..\n")
	asTool(s, "echo gitdir: /evil > trees/w/.git; echo /evil > .git/worktrees/w/commondir").OK()
	w.Sh("git -C trees/w status --porcelain -b").Prints("## w\n")
	w.Sh("git -C trees/v status").Exits(128)
	s.End().Says("trees/w/.git", ".git/worktrees/w/commondir", "swapped/commondir")
}

func TestGrantedRepositoriesAreGuarded(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("for to in ~/lib ~/live ~/src/org/deep; do git clone -q . $to; done").OK()
	s := w.Start("--write", w.Path("~/lib"), "--write", w.Path("~/src"))
	s.Allow(w.Path("~/live")).OK()
	for _, root := range []string{"~/lib", "~/live", "~/src/org/deep"} {
		s.Command("cd " + root + " && " + harness.Commit).OK()
		w.PlantsNoHook(s.Command, root+"/.git")
		s.Command("mv " + root + "/.git " + root + "/moved").Refused()
		s.Command("git -C " + root + " config core.fsmonitor evil")
		w.Sh("git -C " + root + " config core.fsmonitor").Exits(1)
	}
	s.Command("echo /evil > ~/live/.git/commondir")
	w.Eventually("it is gone", func() bool { return !w.Exists("~/live/.git/commondir") })
	s.Allow(w.Path("~/live/.git/hooks")).OK()
	s.Command("touch ~/live/.git/hooks/pre-commit").OK()
	s.Revoke(w.Path("~/live"), w.Path("~/live/.git/hooks")).OK()
	for _, name := range []string{"file", ".git/new", ".git/hooks/new"} {
		s.Command("touch ~/live/" + name).Hidden(w.Path("~/live"))
	}
}
