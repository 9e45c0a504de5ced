package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAHiddenFileThatIsMovedOntoATrackedOneIsNotCommittedAsEmpty(t *testing.T) {
	w := newWorkspace(t)
	const git = "git -c user.name=t -c user.email=t@example.com "
	w.Write(".env", secret)
	w.Write("sample", "first")
	w.Sh("git init -q; git add sample; " + git + "commit -qm first").OK()
	s := w.Start("--hide", ".env")
	s.Command("cat sample").OK().Prints("first")
	w.Sh("mv .env sample").OK()
	s.Command("cat sample; " + git + "commit -qam second").Exits(128).Says("Permission denied").Lacks(secret)
	w.Sh("git show HEAD:sample").OK().Prints("first")
	w.Holds("sample", secret)
}

func TestAMovedHiddenFileStaysHiddenWhenItIsReplaced(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.netrc", secret)
	w.Write("~/.pgpass", secret)
	w.Write("~/dotfiles/public", "public")
	s := w.Start(harness.OpenHome)
	const read = "cat ~/dotfiles/* 2>/dev/null"
	for _, change := range []string{
		"mv ~/.netrc netrc",
		"sed -i s/^// netrc",
		"mv netrc netrc~; cp netrc~ netrc; rm netrc~",
		"mv netrc again",
		"mv ~/.pgpass pgpass; sed -i s/^// pgpass",
	} {
		w.Sh("cd ~/dotfiles; " + change).OK()
		s.Command(read).Prints("public")
		w.Eventually("the floor follows", func() bool { return s.Floor(read).Out == "public" })
	}
	s.Allow("--read", "~/dotfiles/pgpass").OK()
	s.Command(read).Prints(secret + "public")
	// A name is free again once the file is back.
	w.Sh("cd ~/dotfiles; mv again ~/.netrc").OK()
	s.Command("true").OK()
	w.Write("~/dotfiles/again", "other")
	s.Command("cat ~/.netrc ~/dotfiles/again").OK().Prints("other")
}

func TestASymlinkOfTheSessionsGetsNoRedactedCopy(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("NPM_CONFIG_USERCONFIG=" + w.Path("npmrc"))
	w.Write("~/.netrc", "login="+secret+"\n")
	w.Write("~/.yarnrc.yml", "a: 1\n")
	s := w.Start()
	s.Command("ln -s ~/.netrc npmrc").OK()
	for _, text := range []string{"a: 2\n", "a: 3\n"} { // Every copy has been updated between these two.
		w.Write("~/.yarnrc.yml", text)
		w.Eventually("the copies are updated", func() bool { return s.Command("cat ~/.yarnrc.yml").Out == text })
	}
	s.Command("cat npmrc").Lacks(secret)
}

func TestFilesThatAppearBesideAHiddenOneAreHidden(t *testing.T) {
	t.Parallel()
	for flag, names := range map[string]string{
		"--hide=.env":     ".env~ .env.swp",
		"--preset=dotenv": ".env~ .env.swp .env.production prod.env",
	} {
		t.Run(flag, func(t *testing.T) {
			w := harness.Repository(t)
			w.Write(".env", secret)
			w.Write(".gitignore", ".env\n")
			s := w.Start(flag)
			s.Command("true").OK()
			read := "cat " + names + " .env.example notes~ 2>/dev/null"
			for range 2 {
				w.Sh("for f in " + names + "; do cp .env new; mv new $f; done; printf a > .env.example; printf b > notes~").OK()
				s.Command(read).Prints("ab")
				w.Eventually("the floor follows", func() bool { return s.Floor(read).Out == "ab" })
			}
			s.Command("git add -A").Refused()
			s.Allow("--read", ".env~").OK()
			s.Command("cat .env~").OK().Prints(secret)
			w.Sh("for i in $(seq 200); do cp .env .env.swp; rm .env.swp; done; rm -f " + names).OK()
			s.Command("git add -A").OK()
		})
	}
}

func TestAHiddenFileThatAppearsLaterIsNotCommittedAsEmpty(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start("--preset", "dotenv")
	s.Said().Lacks(".gitignore")
	s.Command("git add -A").OK()
	w.Write(".env", secret)
	s.Command("git add -A").Refused()
	w.Sh("git ls-files .env").OK().Prints("")
}

func TestAnIgnoredHiddenFileThatIsRenamedIsNotCommittedAsEmpty(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".env", secret)
	w.Write(".gitignore", ".env\n")
	s := w.Start("--hide", ".env")
	for range 2 {
		s.Command("cat .env && git add -A").OK().Prints("")
		w.Sh("mv .env env.off").OK()
		s.Command("cat env.off; git add -A").Exits(128).Says("Permission denied").Lacks(secret)
		w.Eventually("the floor follows", func() bool { return s.Floor("cat env.off").Code != 0 })
		w.Sh("git ls-files env.off; mv env.off .env").OK().Prints("")
	}
	s.End().OK()
	w.Holds(".env", secret)
}
