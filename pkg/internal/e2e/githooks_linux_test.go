package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// writeHook returns a script that makes a hook which prints a word.
func writeHook(path, word string) string {
	return `printf '#!/bin/sh\necho ` + word + `\n' > ` + path + " && chmod +x " + path
}

func TestAHookWorksInsideAndIsHeld(t *testing.T) {
	w := harness.Repository(t)
	w.Sh(writeHook(".git/hooks/post-commit", "users")).OK()
	s := w.Start()
	for _, do := range s.Profiles() {
		do(writeHook(".git/hooks/pre-commit", "planted")+" && "+harness.Commit).OK().Says("planted", "users")
		do("mv .git/hooks .git/moved").Refused()
	}
	s.Command("rm .git/hooks/post-commit").OK()
	w.ND7("why", "write", ".git/hooks/pre-commit").Exits(1).Says("private copy")
	w.Sh(harness.Commit).OK().Says("users").Lacks("planted")
	s.End().OK().Says("nd7 approve")
	w.Sh(harness.Commit).OK().Says("users").Lacks("planted")
	w.Approve().Says("+echo planted", "becomes missing")
	w.Sh(harness.Commit).OK().Says("planted").Lacks("users")
}

func TestTheCopyOfTheHooksFollowsTheUser(t *testing.T) {
	w := harness.Repository(t)
	w.Sh(writeHook("script", "linked") + " && ln -s ../../script .git/hooks/post-commit").OK()
	s := w.Start()
	for _, word := range []string{"first", "second"} {
		w.Sh(writeHook(".git/hooks/pre-commit", word)).OK()
		s.Command(harness.Commit).OK().Says(word, "linked")
	}
	// Neither the same content again, nor what git init writes, is a change.
	s.Command("rm .git/hooks/pre-commit .git/hooks/*.sample && git init -q && echo > .git/hooks/new.sample && " + writeHook(".git/hooks/pre-commit", "second")).OK()
	w.Sh("rm .git/hooks/pre-commit").OK()
	s.Command(harness.Commit).OK().Lacks("second")
	w.Sh(writeHook(".git/hooks/pre-commit", "third")).OK()
	w.Eventually("the floor follows", func() bool { return s.Floor(".git/hooks/pre-commit").Out == "third\n" })
	s.End().OK().Lacks("nd7 approve")
}

func TestASymlinkInTheCopyOfTheHooksLeadsND7Nowhere(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("ln -s ~/outside .git/hooks/lib && ln -s ~/outside/hook .git/hooks/pre-commit").OK()
	w.Sh("mkdir .git/hooks/lib && echo mine | tee .git/hooks/lib/hook > .git/hooks/pre-commit").OK()
	s.Command("true").OK()
	s.End().OK()
	w.Absent("~/outside/hook")
	w.Holds(".git/hooks/pre-commit", "mine\n")
}

func TestHooksThatCannotBeCopiedAreReadOnly(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".git/hooks/token", harness.Secret)
	w.Run("cat .git/hooks/token; ! touch .git/hooks/pre-commit", "--hide", ".git/hooks/token").OK().Lacks(harness.Secret, "nd7 approve")
	w.Sh(writeHook(".git/hooks/pre-commit", "large") + " && yes '#' | head -c 3000000 >> .git/hooks/pre-commit").OK()
	w.Run(harness.Commit+" && ! touch .git/hooks/pre-push").OK().Says("large\n", "hooks are read-only").Lacks("nd7 approve")
}

func TestAHookThatIsTooLargeToShowIsKept(t *testing.T) {
	w := harness.Repository(t)
	w.Run("head -c 3000000 /dev/zero > .git/hooks/pre-commit").OK().Says("kept as")
	w.Absent(".git/hooks/pre-commit")
	w.Sh("cat ~/.nd7/kept/*/pre-commit | wc -c").Prints("3000000\n")
}

func TestANewHooksPathIsShownWithTheHooksThatGitDoesNotTrack(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("mkdir hooks && " + writeHook("hooks/post-commit", "tracked") + " && git add hooks").OK()
	w.Run("git config core.hooksPath hooks && " + writeHook("hooks/pre-commit", "untracked")).OK()
	w.Sh(harness.Commit).OK().Lacks("tracked")
	w.Approve().Says("+ core.hookspath = hooks", "+echo untracked").Lacks("echo tracked")
	w.Sh(harness.Commit).OK().Says("untracked")

	w.Write("~/.ssh/key", harness.Secret)
	w.Run("git config core.hooksPath ~/.ssh").OK()
	w.Pending().Says(".ssh").Lacks(harness.Secret)
}

func TestAnAcceptedHooksPathIsGuardedFromThenOn(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("mkdir hooks && " + writeHook("hooks/pre-commit", "accepted") + " && git config core.hooksPath hooks").OK()
	w.Approve().Says("+echo accepted")
	s.Command("true").OK()
	w.ND7("status").OK().Lacks("held")
	w.Sh(harness.Commit).OK().Says("accepted")
	s.Command(writeHook("hooks/pre-commit", "later")).OK()
	w.Eventually("it is put back", func() bool { return w.Sh("hooks/pre-commit").Out == "accepted\n" })
	s.End().OK().Says("nd7 approve").Lacks("changed outside")
	w.Approve().Says("+echo later")
	w.Sh(harness.Commit).OK().Says("later")
}
