package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestGitSavesTrackingAndRemotes(t *testing.T) {
	const work = `set -e
		git push -q -u origin main
		git switch -q -c f origin/main
		git branch -m f g
		git remote add up https://up.test/a.git
		git remote add gone git@gone.test:a.git
		git remote remove gone
		git remote rename old new
		git submodule -q update --init`
	w := harness.RepositoryWithOrigin(t)
	w.Sh(`git clone -q . ~/lib && git submodule -q add ~/lib lib && git commit -qm lib && git submodule -q deinit lib && rm -rf .git/modules &&
		git remote add old https://me:` + harness.Secret + `@old.test/a && git config remote.old.proxy p.test && git config branch.f.description mine &&
		echo '# my comment' >> .git/config && cp -a . ~/control`).OK()
	const list = "git config --local --list | sort"
	want := w.Sh("cd ~/control; " + work + "\n" + list).OK().Out
	s := w.Start("--write", w.Outside)
	s.Command(work).OK().Prints("")
	s.End().OK().Says("remote.up.url: (none) -> https://up.test/a.git", "remote.old.url: https://old.test/a -> (none)").Lacks("not saved", "gone", harness.Secret)
	w.Sh(list).Prints(want)
	w.Sh("grep -c 'my comment' .git/config; ls .git/config*; cat lib/sub/file").Prints("1\n.git/config\ntext")
}

func TestGitConfigThatRunsAProgramIsNeverSaved(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	w.Sh("git clone -q . ~/lib && git submodule -q add ~/lib lib").OK()
	before := w.Read(".git/config")
	s := w.Start()
	for _, do := range s.Profiles() {
		do("git config core.hooksPath h && git config core.fsmonitor false && git config alias.a '!echo ran' && git a").OK().Prints("ran\n")
		do("git -C lib config core.pager p").OK()
		do("rm .git/config").Refused()
	}
	s.Command("git remote add mine $PWD/mine.git && git remote add cwd /proc/self/cwd/a && git remote add helper ext::a").OK()
	s.Command("git config submodule.lib.update '!a' && git -C lib remote add control https://a.test/a").OK()
	w.ND7("why", "write", ".git/config").Exits(1).Says("private copy")
	s.End().OK().Says("core.hookspath", "core.fsmonitor", "alias.a", "remote.mine.url", "remote.cwd.url", "submodule.lib.update", "core.pager")
	w.Holds(".git/config", before)
	w.Sh("git -C lib config core.pager").Exits(1)
	w.Sh("git -C lib config remote.control.url").OK()
}

func TestGitInitLeavesFileModesOn(t *testing.T) {
	w := harness.Repository(t)
	before := w.Read(".git/config")
	s := w.Start()
	s.Command("git init -q").OK()
	w.Eventually("file modes count again", func() bool { return s.Command("git config core.filemode").Out == "true\n" })
	s.Command("touch tool && chmod +x tool && git add tool && git ls-files -s tool").OK().Says("100755")
	// The control is a change that the session means.
	s.Command("git config core.filemode false && git remote add a https://a.test/a").OK()
	w.Eventually("the copy has been merged", func() bool { return w.Read(".git/config") != before })
	s.Command("git config core.filemode").Prints("false\n")
	s.End().Says("git diff --summary", "not saved")
	w.Sh("git config core.filemode").Prints("true\n")

	w.Sh("git config core.filemode false").OK()
	s = w.Start()
	s.Command("git init -q && git config core.filemode true && git remote add b https://b.test/b").OK()
	w.Eventually("the copy has been merged", func() bool { return strings.Contains(w.Read(".git/config"), "b.test") })
	s.Command("git config core.filemode").Prints("true\n")
}

func TestSavingGitConfigLeavesItGuarded(t *testing.T) {
	w := harness.Repository(t)
	inode := w.Sh("stat -c %i .git/config").OK().Out
	s := w.Start()
	s.Floor("git remote add a https://a.test/a").OK()
	w.Eventually("it is saved", func() bool { return strings.Contains(w.Read(".git/config"), "refs/remotes/a") })
	// A new inode would have detached the mount.
	w.Sh("stat -c %i .git/config").Prints(inode)
	s.Floor("printf '[core]\npager = p\n' >> .git/config").OK()
	s.End().Says("core.pager")
	w.Sh("git config core.pager").Exits(1)
}

func TestGitConfigFollowsTheUser(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git config -f shared a.included yes && git config include.path ../shared").OK()
	s := w.Start()
	s.Command("git config a.session yes && cd sub && git config a.included").OK().Prints("yes\n")
	for _, name := range []string{"a", "b", "c"} {
		s.Command("git config branch." + name + ".rebase true").OK()
		// Git does not wait for its lock, which nd7 holds for a moment.
		w.Eventually("the user saves", func() bool { return w.Sh("git config user."+name+" mine").Code == 0 })
		w.Eventually("it shows inside", func() bool { return s.Command("git config user."+name).Code == 0 })
	}
	s.Command("git config a.session").OK()
	s.End().OK()
	w.Sh(`git config --local --get-regexp '^(user|branch|a)\.' | wc -l`).Prints("6\n")
}

func TestABrokenCopyOfGitConfigChangesNothing(t *testing.T) {
	w := harness.Repository(t)
	before := w.Read(".git/config")
	w.Run("echo '[broken' >> .git/config").OK().Says("were not saved", "kept as")
	w.Holds(".git/config", before)
}

func TestSessionsShareTheMountPointOfTheirCopies(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	first := w.Start()
	second := w.Start()
	first.Command("git config a.first yes").OK()
	first.Command("mv .git/nd7-copy .git/moved").Refused()
	second.Command("git config a.first").Exits(1)
	first.End().OK()
	second.Command("git config branch.main.remote origin").OK()
	second.End().OK()
	w.Sh("git config branch.main.remote").Prints("origin\n")
	w.Absent(".git/nd7-copy")
}

func TestASymlinkIsNoMountPointForACopy(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	w.Sh("mkdir ~/empty && ln -s ~/empty .git/nd7-copy").OK()
	w.Run("git remote && ! git config a.b c").OK().Says("git cannot save its config").Prints("origin\n")
	w.Sh("ls -A ~/empty").OK().Prints("")
}

// The test takes the steps of two overlapping gits one at a time, since the moment at which they meet cannot be chosen.
func TestAWriteSurvivesAGitThatReadTheUsersConfig(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	w.Sh("git config branch.old.rebase true").OK()
	s := w.Start()
	w.Eventually("the user's git has the lock", func() bool { return w.Sh("set -C; cat .git/config > .git/config.lock").Code == 0 })
	w.Sh("git config -f .git/config.lock user.outside yes").OK()
	s.Command("git config branch.first.remote origin && git config a.held yes && git config --unset branch.old.rebase && sleep 0.3").OK()
	s.Command("cp .git/config.lock /tmp/read && git config -f /tmp/read branch.second.remote origin && cp /tmp/read .git/nd7-copy/new && mv .git/nd7-copy/new .git/nd7-copy/config").OK()
	w.Sh("mv .git/config.lock .git/config").OK()
	w.Eventually("the session has its key again", func() bool { return s.Command("git config a.held").Code == 0 })
	s.End().OK().Says("a.held")
	w.Sh(`git config --local --name-only --get-regexp '^(user\.outside|branch|a\.)' | sort`).Prints("branch.first.remote\nbranch.second.remote\nuser.outside\n")
}

func TestGitReadsTheRealConfigOnceTheMountPointIsGone(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]string{
		"removed":        "rmdir .git/nd7-copy",
		"new repository": "rm -rf .git && git init -q && git remote add origin https://a.test/a",
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.RepositoryWithOrigin(t)
			s := w.Start()
			s.Command("git remote").Prints("origin\n")
			want := w.Sh(remove + " && git remote -v").OK().Out
			s.Command("git remote -v").OK().Prints(want)
			w.Eventually("the floor follows", func() bool { return s.Floor("git remote -v").Out == want })
			for _, do := range s.Profiles() {
				do("git config core.pager p").Refused()
				do("echo '[core] pager = p' >> .git/config").Refused()
			}
			s.End().OK()
			w.Sh("git config core.pager").Exits(1)
		})
	}
}
