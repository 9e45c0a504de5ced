package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestCommitsFromEveryKindOfWorkTree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setUp, dir, gitDir string }{
		"the root":       {"true", "~/project", "~/project/.git"},
		"a subdirectory": {"true", "~/project/sub", "~/project/.git"},
		"a worktree":     {"git worktree add -q ~/linked", "~/linked", "~/project/.git"},
		"a submodule":    {"git clone -q . ~/lib && git submodule -q add ~/lib deps/lib", "~/project/deps/lib", "~/project/.git/modules/deps/lib"},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Sh(c.setUp).OK()
			w.Dir = w.Path(c.dir)
			s := w.Start()
			for _, do := range s.Profiles() {
				do(harness.Commit).OK()
				w.PlantsNoHook(do, c.gitDir)
				do("git config core.fsmonitor false") // Linux keeps it in a private copy, and macOS refuses it.
				do("mv " + c.gitDir + " " + c.gitDir + ".moved").Refused()
				if w.Dir != w.Project {
					do("touch ~/project/other").Refused()
				}
				if info := w.Sh("test -f .git"); info.Code == 0 {
					do("echo 'gitdir: evil' > .git").Refused()
				}
			}
			s.End().OK().Lacks("git:", "changed during")
			w.Sh("git config core.fsmonitor").Exits(1)
		})
	}
}

func TestASubmodulesHooksAreProtectedFromItsParent(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git clone -q . ~/lib && git submodule -q add ~/lib lib && git worktree add -q ~/linked").OK()
	s := w.Start()
	s.Command("cd lib && " + harness.Commit).OK()
	w.PlantsNoHook(s.Command, ".git/modules/lib")
	for _, file := range []string{"lib/.git", ".git/worktrees/linked/commondir"} {
		s.Command("echo x >> " + file).Refused()
	}
	s.Command("git -C lib config core.pager planted")
	s.End()
	w.Sh("git -C lib config core.pager").Exits(1)
}

func TestOrdinaryGit(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git switch -qc other && mkdir .vscode && echo {} | tee .vscode/tasks.json > .mcp.json && git add . && git commit -qm other && git switch -q main").OK()
	s := w.Start()
	s.Command("git init -q nested && rm -rf nested && git clone -q . $(mktemp -d) && git switch -q other").OK()
	s.Command("git stash list && git gc -q && git worktree add -q $(mktemp -d)/w main").OK()

	const push = `bare=$(mktemp -d) && git init -q --bare $bare && git push -q -u $bare other && git -C $bare log -1 --format=%s other`
	s.Command(push).OK().Says("other") // A remote that the session can write is never saved.
	w.Sh("git config branch.other.remote").Exits(1)
	s.Allow(".git/config").OK()
	s.Command(push).OK().Prints("other\n")
	w.Sh("git config branch.other.remote").OK()
	// git replaced the file, and the floor must not be left with it.
	w.Eventually("the floor is guarded again", func() bool { return s.Floor("test -L .git/config || ! : >> .git/config").Code == 0 })
	s.End()
}

func TestGitSeesNoStrayFile(t *testing.T) {
	w := harness.Repository(t)
	const listing = "git status --porcelain --ignored; ls -A . .git"
	before := w.Sh(listing).Out
	s := w.Start()
	// On Linux the copy of the config and the protection of config.worktree need mount points, which a killed session leaves to the next.
	const withoutMountPoint = listing + " | grep -vx -e nd7-copy -e config.worktree"
	s.Command(withoutMountPoint).Prints(before)
	w.Sh(withoutMountPoint).Prints(before)
	w.Must(s.Process.Process.Kill())
	s.End()
	w.Sh(withoutMountPoint).Prints(before)
	w.Run("true").OK()
	w.Sh(listing).Prints(before)
}

func TestForgedGitPointersGrantNothing(t *testing.T) {
	t.Parallel()
	for name, forge := range map[string]string{
		"a .git file":          "rm -rf .git; echo gitdir: ~/outside/.git > .git",
		"a .git symlink":       "rm -rf .git; ln -s ~/outside/.git .git",
		"a commondir":          "echo ~/outside/.git > .git/commondir",
		"a home-made worktree": "mkdir -p .git/worktrees/w; mv .git g; echo gitdir: g/worktrees/w > .git; echo $PWD/.git > g/worktrees/w/gitdir; echo ~/outside/.git > g/worktrees/w/commondir",
		"another's worktree":   "git -C ~/outside worktree add -q ~/theirs; rm -rf .git; cp ~/theirs/.git .git",
		"a FIFO":               "rm -rf .git; mkfifo .git",
		"fsmonitor":            "git config core.fsmonitor 'touch ~/outside/.git/new'",
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Sh("git clone -q . ~/outside && " + forge).OK()
			w.Run("touch control && ! touch ~/outside/.git/new").OK()
			w.Absent("~/outside/.git/new")
		})
	}
}

func TestARepositoryRootedAtHomeIsNotGranted(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("mv .git ~/.git && git -C ~ worktree add -q ~/linked").OK()
	for _, dir := range []string{"~/project", "~/linked"} {
		w.Dir = w.Path(dir)
		w.Run("touch control && ! touch ~/.git/new").OK()
	}
}

func TestANewGitPointerDoesNotStay(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("touch .git/control").OK()
	created := s.Floor("echo /evil > .git/commondir && chmod 500 .git").Code == 0 // No command ends, and no hook reports.
	w.Eventually("it has gone", func() bool { return !w.Exists(".git/commondir") })
	w.Sh("git status").OK()
	if said := s.End(); created {
		said.Says(".git/commondir", "nd7 approve")
	}
}

func TestHooksKeptElsewhereAreProtectedOrHeld(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git config core.hooksPath .husky/_; git config include.path extra; touch .git/extra linked; ln -s ../../linked .git/hooks/pre-push").OK()
	w.Run("mkdir -p .husky/_; touch .husky/_/pre-commit; echo x > .git/hooks/pre-push; ! echo x > .git/extra").OK().
		Says(".husky/_/pre-commit", "project/linked", "nd7 approve")
	w.Absent(".husky/_/pre-commit")
	w.Sh("mv .git .bare; echo gitdir: ./.bare > .git").OK()
	for _, dir := range []string{"~/project", "~/project/.bare"} {
		w.Dir = w.Path(dir)
		w.PlantsNoHook(func(script string) harness.Result { return w.Run(script) }, "~/project/.bare")
	}
}
