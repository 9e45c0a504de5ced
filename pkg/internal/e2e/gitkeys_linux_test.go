package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestGitIdentityAndAURLWithAUserAreSaved(t *testing.T) {
	for name, users := range map[string]string{
		"plain":    "",
		"Latin-1":  "[user]\n\tname = J\xf6rg\n",
		"one line": "[user] name = x ; mine\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			const work = "git config user.email me@a.test && git remote add o https://me@b.test/x"
			const list = "git config --local --list | LC_ALL=C sort"
			w := harness.RepositoryWithOrigin(t)
			w.Write(".git/config", w.Read(".git/config")+users)
			want := w.Sh("cp -a . ~/control && cd ~/control && " + work + " && " + list).OK().Out
			w.Run(work).OK().Lacks("nd7 approve")
			w.Sh(list).Prints(want)
			w.Sh(harness.Commit + " && git log -1 --format=%ae").Prints("me@a.test\n")
		})
	}
}

func TestWorktreeConfigIsProtectedHoweverItWasTurnedOn(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".git/config", w.Read(".git/config")+"[extensions]\n\tworktreeConfig = true # x\n")
	s := w.Start()
	for _, do := range s.Profiles() {
		do("touch .git/control").OK()
		do("printf '[core]\npager = p\n' > .git/config.worktree").Refused()
	}
	s.End().OK()
	w.Sh("git config core.pager").Exits(1)
	w.Sh("git config --worktree core.pager mine && git config -f .git/config.worktree core.pager").Prints("mine\n")
}

func TestASessionCannotTurnGitOnAnotherDirectory(t *testing.T) {
	w := harness.Repository(t)
	before := w.Read(".git/config")
	w.Run(`git config extensions.worktreeConfig true && git config core.worktree "$HOME"`).OK().Says("nd7 approve")
	w.Pending().Says("+ core.worktree")
	w.Holds(".git/config", before)
}

func TestAPartialFetchLeavesAWholeRepository(t *testing.T) {
	for name, from := range map[string]string{"a remote": "origin", "a URL": "file://$HOME/outside/origin.git"} {
		t.Run(name, func(t *testing.T) {
			w := harness.RepositoryWithOrigin(t)
			w.Sh(`git -C ~/outside/origin.git config uploadpack.allowFilter true && git clone -q ~/outside/origin.git ~/other &&
				cd ~/other && echo later > new && git add new && git commit -qm new && git push -q`).OK()
			w.Run("git fetch -q --filter=blob:none "+from+" main:fetched", "--read", w.Outside).OK().Lacks("nd7 approve")
			w.Sh("git rev-list --objects --missing=print fetched | grep -c '^?'").Prints("1\n")
			w.Sh("git fsck && git gc -q && git show fetched:new").OK().Prints("later\n")
		})
	}
}

func TestAPartialFetchFromAnUnsavedURLLeavesASoundRepository(t *testing.T) {
	for name, c := range map[string]struct{ url, fetch string }{
		"a remote with a password": {"https://me:$TOKEN@forge.example/r.git", "git remote add up $url && git fetch -q --filter=blob:none up"},
		"a URL with a password":    {"https://me:$TOKEN@forge.example/r.git", "git fetch -q --filter=blob:none $url"},
		"a writable path":          {"$HOME/outside/r.git", "git remote add up $url && git fetch -q --filter=blob:none up"},
	} {
		t.Run(name, func(t *testing.T) {
			const sound = "git fsck && git gc -q && git fetch -q --all && git rev-list --objects --missing=print fetched | grep -c '^?'"
			f := harness.NewForge(harness.Repository(t))
			url := "url=" + strings.ReplaceAll(c.url, "$TOKEN", f.Token) + "; "
			fetch := url + c.fetch + " main:fetched"
			f.Sh(`git -C ~/outside/r.git config uploadpack.allowFilter true && git clone -q . ~/other && cp -a . ~/control &&
				cd ~/other && echo 1 > one && echo 2 > two && git add . && git commit -qm new && git push -q ~/outside/r.git main`).OK()
			f.Sh("cd ~/control; " + fetch + " && " + sound).OK().Prints("2\n")

			s := f.Start("--write", f.Outside, "--host", "forge.example")
			s.Command(fetch).OK()
			s.Command("git show fetched:one 2>&1").OK().Says("1\n").Lacks("fatal")
			f.Sh(sound).OK().Prints("1\n")
			s.End().OK().Says("nd7 approve").Lacks(f.Token, "changed outside")
			f.Sh("cat .git/config").Lacks(f.Token, "r.git")
			f.Sh(sound).OK().Prints("1\n")

			// A checkout that needs an omitted object fails, until the user has accepted the remote.
			f.Sh("git checkout -q fetched").Says("url-not-saved")
			f.Sh("git status --short --branch").Prints("## main\n")
			f.Run("true").OK().Lacks("nd7-missing")
			f.Approve()
			f.Sh("git checkout -q fetched && git fsck && cat two && git remote").OK().Says("2\n").Lacks("nd7-missing")
		})
	}
}

func TestAHeldConfigShowsNoPasswordOfTheUsers(t *testing.T) {
	w := harness.Repository(t)
	const url = "ftps://me:" + harness.Secret + "@a.test/r"
	w.Sh("git remote add old " + url).OK()
	s := w.Start()
	s.Command("git remote remove old").OK()
	w.Sh("git config remote." + url + ".promisor true").OK()
	s.End().OK().Says("remote.ftps://a.test/r.promisor").Lacks(harness.Secret)
	w.Pending().Says("- remote.old.url = ftps://a.test/r").Lacks(harness.Secret)
	w.Sh("cat ~/.nd7/logs/*").Says("a.test").Lacks(harness.Secret)
}

// withTwoDirectories returns a repository from which a sparse checkout of a would leave sub out.
func withTwoDirectories(t *testing.T) *harness.Workspace {
	w := harness.Repository(t)
	w.Write("a/file", "text")
	w.Sh("git add . && git commit -qm a").OK()
	return w
}

func TestSparseCheckoutIsNotTurnedOnHalfway(t *testing.T) {
	for name, layout := range map[string]string{
		"the main work tree":           "true",
		"a linked work tree":           "mv .git ~/main.git && rm -r a sub && git clone -q ~/main.git ~/main && git -C ~/main worktree add -q $PWD",
		"one of a bare repository":     "git clone -q --bare . ~/main.git && rm -rf .git a sub && git -C ~/main.git worktree add -q $PWD",
		"the work tree of a submodule": "mv .git ~/main.git && rm -r a sub && git init -q ~/super && mkdir ~/super/.git/modules && git clone -q --separate-git-dir ~/super/.git/modules/m ~/main.git . && git config core.worktree $PWD",
	} {
		t.Run(name, func(t *testing.T) {
			const state = "ls; git ls-files -t; git status --short; git sparse-checkout list 2>&1"
			w := withTwoDirectories(t)
			w.Sh(layout).OK()
			want := w.Sh(state + "; git config --list").OK().Out
			inside := w.Sh(state).Out
			s := w.Start()
			s.RunWithHook("git sparse-checkout set a 2>&1").Says("outside nd7").Lacks("nd7 allow")
			w.Eventually("git works as before", func() bool { return s.Command(state).Out == inside })
			s.Command("git sparse-checkout set a").Refused()
			s.End().OK()
			w.Sh(state + "; git config --list").Prints(want)

			// Once the user has turned it on, the session can choose the directories.
			w.Sh("git sparse-checkout set a && ls").Prints("a\n")
			w.Run("git sparse-checkout set sub").OK().Lacks("nd7 approve")
			w.Sh("ls; git status --short; git sparse-checkout list").Prints("sub\nsub\n")
		})
	}
}

// No mount can protect a file in a work tree that the session may remove.
func TestSparseCheckoutInANewWorktreeLacksOnlyTheKeyThatIsHeld(t *testing.T) {
	w := withTwoDirectories(t)
	w.Run("git worktree add -q new && git -C new sparse-checkout set a").OK().Says("nd7 approve")
	w.Sh("git fsck && git -C new status --short && ls new").OK().Prints("a\n")
	w.Approve().Says("+ extensions.worktreeconfig = true")
	w.Sh("git -C new sparse-checkout list").Prints("a\n")
}

func TestSparseCheckoutByItsOwnKeyIsSaved(t *testing.T) {
	w := withTwoDirectories(t)
	w.Run("git config core.sparseCheckout true && echo /a/ > .git/info/sparse-checkout && git read-tree -mu HEAD").OK().Lacks("nd7 approve")
	w.Sh("ls; git status --short; git sparse-checkout list").Prints("a\n/a/\n")
}

func TestTheEmptyWorktreeConfigLastsAsLongAsAnySession(t *testing.T) {
	w := harness.Repository(t)
	first := w.Start()
	w.RunWithUndo("echo more >> sub/file").OK().Says("1 changed").Lacks("git directory")
	first.Command("echo x > .git/config.worktree").Refused()
	first.End().OK()
	w.ND7("undo", "--yes").OK().Lacks("git directory")
	w.Holds("sub/file", "text")
	w.Absent(".git/config.worktree")
}
