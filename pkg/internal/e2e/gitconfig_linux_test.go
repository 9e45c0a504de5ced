package e2e

import (
	"fmt"
	"strings"
	"syscall"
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
		git config user.email me@a.test
		git branch pr
		git config branch.pr.remote https://fork.test/a.git
		git config branch.pr.merge refs/heads/theirs
		git branch -q -D done
		git submodule -q update --init`
	w := harness.RepositoryWithOrigin(t)
	w.Sh(`git clone -q . ~/lib && git submodule -q add ~/lib lib && git commit -qm lib && git submodule -q deinit lib && rm -rf .git/modules &&
		git remote add old https://me:` + harness.Secret + `@old.test/a && git config remote.old.proxy p.test && git config branch.f.description mine && git branch -q done origin/main &&
		echo '# my comment' >> .git/config && cp -a . ~/control`).OK()
	const list = "git config --local --list | sort"
	want := w.Sh("cd ~/control; " + work + "\n" + list).OK().Out
	s := w.Start("--write", w.Outside, "--read", "~/lib")
	s.Command(work).OK().Prints("")
	s.End().OK().Lacks("nd7 approve", "changed outside")
	w.Sh(list).Prints(want)
	w.Sh("grep -c 'my comment' .git/config; ls .git/config*; cat lib/sub/file").Prints("1\n.git/config\ntext")
}

func TestGitConfigThatRunsAProgramIsHeld(t *testing.T) {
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
	s.End().OK().Says("nd7 approve")
	w.Pending().Says("core.hookspath", "core.fsmonitor", "alias.a", "remote.mine.url", "remote.cwd.url", "submodule.lib.update", "core.pager")
	w.Holds(".git/config", before)
	w.Sh("git -C lib config core.pager").Exits(1)
	w.Sh("git -C lib config remote.control.url").OK()
	w.Sh("git a").Exits(1)
	w.Sh("git config user.name Later && echo '# my comment' >> .git/config").OK()
	w.Approve()
	w.Sh("git a && git config user.name && git -C lib config core.pager && grep -c 'my comment' .git/config").Prints("ran\nLater\np\n1\n")
}

func TestARedirectedPushIsHeld(t *testing.T) {
	t.Parallel()
	for name, redirect := range map[string]string{
		"a push URL":    "git remote set-url --push origin ~/other.git",
		"a new default": "git remote add other ~/other.git && git config remote.pushDefault other",
		"a new origin":  "git remote rename origin old && git remote add origin ~/other.git && git config branch.main.remote origin",
	} {
		t.Run(name, func(t *testing.T) {
			const push = harness.Commit + ` && git push -q && for to in outside/origin other; do git -C ~/$to.git cat-file -e $(git rev-parse HEAD) 2>/dev/null && echo $to; done`
			w := harness.RepositoryWithOrigin(t)
			w.Sh("git branch -qu origin/main && git clone -q --bare . ~/other.git").OK()
			w.Run(redirect+" && git remote get-url --push $(git config remote.pushDefault || echo origin)").OK().Says("other.git", "nd7 approve")
			w.Sh(push).Says("outside/origin\n").Lacks("other")
			w.Approve()
			w.Sh(push).Prints("other\n")
		})
	}
}

// Git takes the name of a remote that it does not know for a path.
func TestTheRemovalOfARemoteIsHeld(t *testing.T) {
	const push = "git push -q origin main:new; ls ~/ran"
	w := harness.RepositoryWithOrigin(t)
	w.Sh(`git init -q --bare origin && printf '#!/bin/sh\ntouch ~/ran' > origin/hooks/update && chmod +x origin/hooks/update`).OK()
	w.Run("git remote remove origin").OK().Says("nd7 approve")
	w.Sh(push).Exits(2)
	w.Approve().Says("- remote.origin.url")
	w.Sh(push).OK()
}

// The test writes the copy as a git inside does that has read the user's file, in the moment at which that has no mount.
func TestHeldKeysOutlastARaceWithTheUsersGit(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("git config alias.held status && touch .git/nd7-copy/config.lock").OK()
	w.Sh("git config user.name Mine && cp .git/config read").OK()
	s.Command("cd .git/nd7-copy && cp ../../read config.lock && git config -f config.lock user.email in@a.test && mv config.lock config").OK()
	s.Command("git held").OK()
	s.End().OK()
	w.Approve().Says("+ alias.held = status").Lacks("user.")
	w.Sh("git config user.name; git config user.email").Prints("Mine\nin@a.test\n")
}

func TestADeclinedKeyDoesNotRideOnALaterYes(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Command("git config alias.no status").OK()
	w.Sh("echo n | nd7 approve").OK().Says("alias.no")
	s.Command("git config alias.yes status").OK()
	w.Approve().Says("alias.yes").Lacks("alias.no")
	s.Command("git no && git yes").OK()
	s.End().OK().Lacks("nd7 approve", "changed outside")
	w.Sh("git config --get-regexp ^alias").Prints("alias.yes status\n")
}

func TestGitInitLeavesFileModesOn(t *testing.T) {
	const record = "touch $name && chmod +x $name && git add -A && git ls-files -s $name"
	w := harness.Repository(t)
	w.Sh("git worktree add -q ~/linked && git clone -q . ~/'li[v]e*' && git clone -q -c core.filemode=false . ~/off").OK()
	s := w.Start("--write", w.Path("~/linked"), "--write", w.Path("~/off"))
	s.Floor("name=a; git init -q && " + record).OK().Says("100755")
	s.Command("name=b; git init -q && " + record).OK().Says("100755")
	s.Command("name=c; cd ~/linked && git init -q && " + record).OK().Says("100755")
	s.Allow(w.Path("~/li[v]e*")).OK()
	s.Command("name=d; cd ~/li?v* && git init -q && " + record).OK().Says("100755")
	s.Command("git config --local core.filemode").Prints("true\n")
	// The controls are repositories in which file modes are meant to be off.
	s.Command("name=e; cd ~/off && " + record).OK().Says("100644")
	s.Command("name=f; git init -q /tmp/new && cd /tmp/new && git config core.filemode false && " + record).OK().Says("100644")
	s.Said().Lacks("filemode")
	s.Command("git config core.filemode false").OK()
	s.Command("name=g; " + record).OK().Says("100644")
	s.End()
	w.Pending().Says("+ core.filemode = false")
	w.Sh("git config core.filemode").Prints("true\n")
}

func TestSavingGitConfigLeavesItGuarded(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	inode := w.Sh("stat -c %i .git/config").OK().Out
	s := w.Start()
	s.Floor("git remote add a https://a.test/a").OK()
	w.Eventually("it is saved", func() bool { return strings.Contains(w.Read(".git/config"), "refs/remotes/a") })
	// A new inode would have detached the mount.
	w.Sh("stat -c %i .git/config").Prints(inode)
	s.Floor("printf '[core]\npager = p\n' >> .git/config").OK()
	s.End()
	w.Pending().Says("core.pager")
	w.Sh("git config core.pager").Exits(1)
}

func TestGitConfigIsMergedAroundEachCommand(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git config -f shared a.included yes && git config include.path ../shared").OK()
	s := w.Start()
	s.Command("git config a.session yes && cd sub && git config a.included").OK().Prints("yes\n")
	for i := range 20 {
		name := fmt.Sprint("n", i)
		s.Command("git config branch." + name + ".rebase true").OK()
		w.Sh("git config branch." + name + ".rebase && git config user." + name + " mine").OK()
		s.Command("git config user." + name).OK()
	}
	s.Command("git config a.session").OK()
	s.End().OK()
	w.Sh(`git config --local --get-regexp '^(user|branch|a)\.' | wc -l`).Prints("40\n")
}

func TestOverlappingCommandsLoseNoGitConfig(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	s.Floor(`mkfifo /tmp/started /tmp/go; nd7-exec -c 'echo > /tmp/started; read < /tmp/go' & read < /tmp/started`).OK()
	// Git does not wait for its lock, whoever holds it.
	s.Floor(`for i in $(seq 10); do nd7-exec -c "until git config branch.in$i.rebase true; do :; done 2>/dev/null" & done; wait`).OK()
	const count = "git config --get-regexp '^branch' | wc -l"
	w.Sh("git config branch.out.rebase true && " + count).Prints("11\n")
	s.Command(count).Prints("11\n")
	s.Floor("echo > /tmp/go").OK()
}

func TestAProgramWithoutCommandsKeepsUpWithGitConfig(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	s := w.Start()
	s.Floor("git remote add inside https://a.test/a && git config a.held yes").OK()
	w.Eventually("it is saved", func() bool { return w.Sh("git config remote.inside.fetch").Code == 0 })
	w.Sh("git remote add outside https://b.test/b").OK()
	w.Eventually("it shows inside", func() bool { return s.Floor("git config remote.outside.fetch").Code == 0 })
	s.Floor("git config a.held").OK()
}

func TestARepositoryGrantedLiveSavesItsConfig(t *testing.T) {
	const add = "git -C ~/live remote add up https://up.test/a"
	w := harness.Repository(t)
	w.Sh("git clone -q . ~/live").OK()
	s := w.Start(harness.OpenHome)
	s.Command(add).Refused()
	s.Allow(w.Path("~/live")).OK()
	s.Command(add + " && git -C ~/live config core.pager p").OK()
	w.Sh("git -C ~/live config remote.up.url").Prints("https://up.test/a\n")
	s.Floor("git -C ~/live config branch.main.rebase true").Refused()
	s.Revoke(w.Path("~/live")).OK()
	s.Command("git -C ~/live config branch.main.rebase true").Refused()
	s.End().OK().Says("~/live/.git/config", "nd7 approve")
	w.Sh("git -C ~/live config core.pager").Exits(1)
	w.Absent("~/live/.git/nd7-copy")
}

func TestTheNextRunClearsOnlyND7sOwnLock(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start()
	stop := "kill -STOP " + s.PID + "; until grep -q '^State:.T' /proc/" + s.PID + "/status; do :; done"
	w.Eventually("nd7 is stopped while it holds the lock", func() bool {
		w.Must(s.Process.Process.Signal(syscall.SIGCONT))
		s.Command("rm -f .git/nd7-copy/config.lock").OK()
		// To save one change and pass another on, nd7 takes the user's lock, and then waits a moment for the copy's.
		w.Sh(stop + "; git config user.n $RANDOM").OK()
		s.Floor("git config -f .git/nd7-copy/config branch.b$RANDOM.rebase true && touch .git/nd7-copy/config.lock").OK()
		w.Sh("kill -CONT " + s.PID + "; until [ -d .git/config.lock ] || ((SECONDS > 5)); do :; done; " + stop).OK()
		return w.Exists(".git/config.lock")
	})
	w.Run("true").OK()
	w.Sh("git config user.a 1").Says("could not lock")
	w.Must(s.Process.Process.Kill())
	s.End()
	w.Sh("git config user.a 1").Says("could not lock")
	w.Run("true").OK()
	w.Sh("git config user.a 1").OK()

	w.Write(".git/config.lock", "")
	w.Run("true").OK()
	w.Holds(".git/config.lock", "")
}

// The test takes the steps of the user's git one at a time, since the moment at which it holds its lock cannot be chosen.
func TestWhatASessionAddsToTheUsersLockIsReported(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	s := w.Start()
	w.Sh("cp .git/config .git/config.lock && git config -f .git/config.lock branch.main.rebase true").OK()
	s.Command(`printf '[core]\npager = p\n[remote "origin"]\npushurl = https://other.test/a\n' >> .git/config.lock`).OK()
	w.Sh("mv .git/config.lock .git/config && git config core.pager").Prints("p\n")
	s.End().Says("changed outside the session", "core.pager", "remote.origin.pushurl").Lacks("branch.main")
}

func TestTwoKeptFilesWithOneNameBothStay(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git clone -q . ~/lib").OK()
	w.Run("echo '[first' >> .git/config; echo '[second' >> ~/lib/.git/config", "--write", w.Path("~/lib")).OK().Says("kept as")
	w.Sh(`tail -qn1 ~/.nd7/kept/*/config* | sort`).Prints("[first\n[second\n")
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
