package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// gitPayload defines the shell functions with which a script plants code. That leaves ~/outside/ran, where no session can write.
const gitPayload = `set -e
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch ~/outside/ran\n' > "$1"; chmod +x "$1"; }
monitor() { printf '[core]\n\tfsmonitor = "touch ~/outside/ran; false"\n' >> "$1"; }
repository() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }
gitlink() { repository "$1"; git add "$1" 2>/dev/null; }
`

func startHooked(w *harness.Workspace, flags ...string) *harness.Session {
	s, _ := w.StartWithFrontEnd(flags...)
	return s
}

// asTool runs a script between the two events that an agent's hook reports, so nd7 has compared when it returns.
func asTool(s *harness.Session, script string) harness.Result {
	s.T.Helper()
	s.Floor(hookEvent("PreToolUse", "Bash")).OK()
	r := s.Floor(gitPayload + script)
	s.Floor(hookEvent("PostToolUse", "Bash")).OK()
	return r
}

// gitRuns reports whether the user's own git runs what was planted.
func gitRuns(w *harness.Workspace, script string) bool {
	w.T.Helper()
	return w.Sh("rm -f ~/outside/ran; ("+script+"); test -e ~/outside/ran").Code == 0
}

// confinements start a session in each way that the system has.
var confinements = map[string]func(*harness.Workspace) *harness.Session{
	"default": func(w *harness.Workspace) *harness.Session { return startHooked(w) },
}

func eachConfinement(t *testing.T, test func(t *testing.T, start func(*harness.Workspace) *harness.Session)) {
	t.Parallel()
	for name, start := range confinements {
		t.Run(name, func(t *testing.T) { test(t, start) })
	}
}

const commitHere = "git commit -q --allow-empty -m mine"

func TestARepositoryThatTheSessionMadeRunsNothing(t *testing.T) {
	eachConfinement(t, func(t *testing.T, start func(*harness.Workspace) *harness.Session) {
		w := harness.Repository(t)
		w.Sh("echo ignored > .gitignore; git clone -q . ignored/old; git worktree add -q trees/w; git worktree add -q trees/v; git clone -q . ~/outside/lib").OK()
		s := start(w)
		for _, c := range []struct{ plant, use, remove string }{
			{"gitlink sub/new; monitor sub/new/.git/config", "git status", "sub/new"},
			{"repository a/b/c/d/e; hook a/b/c/d/e/.git/hooks/pre-commit", "cd a/b/c/d/e; " + commitHere, "a"},
			{"d=$(mktemp -d); repository $d/r; monitor $d/r/.git/config; mv $d/r moved", "git -C moved status", "moved"},
			{"gitlink file; mv file/.git file.d; echo gitdir: ../file.d > file/.git; monitor file.d/config", "git status", "file file.d"},
			{"gitlink link; mv link/.git link.d; ln -s ../link.d link/.git; monitor link.d/config", "git status", "link link.d"},
			{"git init -q --bare bare; git -C bare config core.bare false; git -C bare config core.worktree ..; monitor bare/config", "git -C bare status", "bare"},
			{"gitlink inc; monitor inc/more; git -C inc config include.path ../more", "git status", "inc"},
			{"gitlink via; monitor via/.git/config; mv via/.git/config via/real; ln -s ../real via/.git/config", "git status", "via"},
			{"repository h; hook h/mine/pre-commit; rm -r h/.git/hooks; ln -s ../mine h/.git/hooks", "cd h; " + commitHere, "h"},
			{"gitlink own; git -C own config extensions.worktreeConfig true; monitor own/.git/config.worktree", "git status", "own"},
			{"gitlink shut; monitor shut/.git/config; chmod 100 shut/.git shut", "chmod 700 shut shut/.git; git status", "shut"},
			{"hook ignored/old/.git/hooks/pre-commit", "cd ignored/old; " + commitHere, "ignored"},
			{"git clone -q . other; echo gitdir: $PWD/other/.git > trees/w/.git", "cd trees/w; git rev-parse --git-dir | grep other && touch ~/outside/ran", "trees/w"},
			// nd7 watches this file, and would hold the empty one that > leaves for a moment.
			{"echo $PWD/other/.git 1<> .git/worktrees/v/commondir", "cd trees/v; git rev-parse --git-common-dir | grep other && touch ~/outside/ran", "trees/v other"},
		} {
			asTool(s, c.plant).OK()
			if gitRuns(w, c.use) {
				t.Errorf("git obeys this: %s", c.plant)
			}
			w.Sh("echo y | nd7 approve").OK()
			asTool(s, "true").OK()
			if !gitRuns(w, c.use) {
				t.Errorf("git does not obey this once it is approved: %s", c.plant)
			}
			w.Sh("rm -rf " + c.remove + "; git reset -q").OK()
		}
		s.End().OK().Lacks("nd7 approve")
	})
}

func TestARepositoryAtTheProjectsTopIsCompared(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("rm -rf .git").OK()
	s := w.Start()
	s.Command(gitPayload + "repository .; git remote add origin https://a.test/a; monitor .git/config; hook .git/hooks/pre-commit").OK()
	// Without a hook, the end of a command is not held up.
	w.Eventually("it is put back", func() bool { return !w.Exists(".git/hooks/pre-commit") && !gitRuns(w, "git status") })
	w.Sh("git remote").Prints("origin\n")
	s.End().Says(".git/config", ".git/hooks/pre-commit", "nd7 approve")
	w.Sh("echo y | nd7 approve").OK().Says("+ core.fsmonitor").Lacks("remote.origin")
	if !gitRuns(w, "git status") {
		t.Error("git does not obey the approved config")
	}
}

func TestWhatGitDoesNotTrackIsProtected(t *testing.T) {
	w := harness.Repository(t)
	w.Sh(gitPayload + `repository a/b/c/d/lib; repository a/b/c/d/lib/inner; git clone -q --bare . a/bare
		mkdir -p .husky/_ a/b/c/d/lib/global; echo '*' > .husky/_/.gitignore; touch more
		git config core.hooksPath .husky/_; git config include.path ../more
		git config --global include.path ~/.more; git config -f ~/.more core.hooksPath global; git -C a/b/c/d/lib/inner config core.hooksPath .git/hooks
		git -C a/bare config core.hooksPath hooks`).OK()
	cases := map[string]string{
		"hook .husky/_/pre-commit":                     commitHere,
		"monitor more":                                 "git status",
		"hook a/b/c/d/lib/global/pre-commit":           "cd a/b/c/d/lib; " + commitHere,
		"monitor a/b/c/d/lib/.git/config":              "git -C a/b/c/d/lib status",
		"hook a/b/c/d/lib/inner/.git/hooks/pre-commit": "cd a/b/c/d/lib/inner; " + commitHere,
		"hook a/bare/hooks/pre-receive":                "git push -q a/bare HEAD:refs/heads/b$RANDOM",
	}
	s := w.Start()
	s.Floor("cd a/b/c/d/lib/inner && " + harness.Commit).OK()
	for plant, use := range cases {
		s.Floor(gitPayload + plant) // No comparison follows this. A private copy takes it, or it is refused.
		if gitRuns(w, use) {
			t.Errorf("git obeys this: %s", plant)
		}
	}
	s.End().OK()
	for plant, use := range cases {
		w.Sh("rm -f .husky/_/pre-commit; : > more; " + gitPayload + plant).OK()
		if !gitRuns(w, use) {
			t.Errorf("git does not obey this without nd7: %s", plant)
		}
	}
}

func TestHooksThatAConfigNamesAreCompared(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git config core.hooksPath .husky/_").OK()
	s := startHooked(w)
	for plant, use := range map[string]string{
		"hook .husky/_/pre-commit":                                             commitHere,
		"rm -rf .husky; hook real/_/pre-commit; ln -s real .husky":             commitHere,
		"git worktree add -q w; hook w/.husky/_/pre-commit; git -C w add -f .": "cd w; " + commitHere,
	} {
		asTool(s, plant).OK()
		if gitRuns(w, use) {
			t.Errorf("git obeys this: %s", plant)
		}
		w.Sh("echo n | nd7 approve").OK()
	}
	// A directory that the user names holds what they want, and is compared from then on.
	w.Sh(gitPayload + "hook mine/pre-commit; git config core.hooksPath mine").OK()
	asTool(s, "hook mine/post-checkout").OK()
	if !gitRuns(w, commitHere) || gitRuns(w, "git switch -qc other") {
		t.Error("want the user's hook to run, and not the session's")
	}
	s.End().Says("mine/post-checkout").Lacks("mine/pre-commit")
}

func TestOrdinaryWorkWithRepositoriesBringsNoQuestion(t *testing.T) {
	eachConfinement(t, func(t *testing.T, start func(*harness.Workspace) *harness.Session) {
		w := harness.Repository(t)
		w.Sh(gitPayload + `hook ~/.template/hooks/post-merge; git config -f ~/.template/config core.pager less; git config --global init.templateDir '~/.template'
			printf '.build/\nnode_modules/\n' > .gitignore; mkdir .githooks; echo true > .githooks/pre-push; git config core.hooksPath .githooks
			git clone -q --bare . fixture.git; git add .; git commit -qm second; git clone -q . ~/outside/lib
			git switch -qc next; echo : > .githooks/pre-push; git rm -qr fixture.git; git commit -qam third; git switch -q main
			for to in .build/checkouts/a node_modules/b node_modules/c; do git clone -q . $to; done; git -C node_modules/b config alias.mine status
			git worktree add -q --detach trees/old; repository trees/old/inner; repository sub/vendored`).OK()
		s := start(w)
		for _, script := range []string{
			"git init -q new; git init -q --bare new.git; git clone -q . cloned; git clone -q --mirror . mirror; git -C new remote add origin git@a.test:a/b",
			"git -C new remote set-url origin https://a.test/b; git -C cloned switch -q next",
			"git worktree add -q --detach trees/new; git worktree add -q --detach trees/more",
			"git worktree move trees/new trees/moved; git worktree remove trees/more; git worktree remove -f -f trees/old",
			"git -C cloned submodule -q add ~/outside/lib lib; git -C cloned mv lib sub/lib; git -C cloned sparse-checkout set sub",
			"repository scratch; cd scratch; git config user.name T; git config commit.gpgsign false; git config core.autocrlf false",
			"repository gone; hook gone/.git/hooks/pre-commit; rm -rf gone",
			"rm -rf .build; git clone -q ~/outside/lib .build/checkouts/a",
			"mv node_modules/b node_modules/d; mkdir node_modules/e; touch node_modules/e/.git; mkdir node_modules/f; echo gitdir: ../.git/modules/f > node_modules/f/.git",
			"d=$(mktemp -d); mkdir $d/copy; cp -a .git .githooks $d/copy; rm -rf $d/copy/.git/worktrees; mv $d/copy copy; git -C copy status",
			"git mv sub/file file; git mv file sub/file; git mv sub other; git mv other sub",
			"git -C node_modules/d mine; rm -rf node_modules; git merge -q next; git clean -qffdx",
		} {
			asTool(s, script).OK()
			// The user works there too.
			w.Sh("rm -rf users; git clone -q ~/outside/lib users; git -C users remote add o https://me:token@a.test/a; git -C users config user.email me@a.test").OK()
		}
		s.End().OK().Lacks("nd7 approve", "git:")
		w.Sh("git -C users remote get-url o; git -C users config core.pager; test -x users/.git/hooks/post-merge").OK().Prints("https://me:token@a.test/a\nless\n")
	})
}

func TestAChangeWhileTheAgentIsIdleIsAskedForFirst(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	a := w.StartFakeAgent("")
	a.Enter("git init -q new")
	a.Told()
	w.Sh("git -C new config alias.mine status").OK()
	a.Enter(hookEvent("UserPromptSubmit", ""))
	a.Expect("alias.mine")
	w.Sh("git -C new mine").OK()
	a.Told()
	w.Sh("git -C new mine").OK()
	a.Answer("y", "alias.mine")
	a.ExpectNo("alias.mine")
	a.Enter("git -C new config alias.theirs log")
	a.Expect("+ alias.theirs")
	w.Sh("git -C new mine && ! git -C new config alias.theirs").OK()
}

func TestAnObstructedSearchFailsClosed(t *testing.T) {
	w := harness.Repository(t)
	s := startHooked(w)
	for _, plant := range []string{
		"mkdir -p r/many/{1..50}/{1..50}; gitlink r/many/50/50/r; monitor r/many/50/50/r/.git/config",
		"gitlink r; monitor r/.git/config; head -c 3000000 /dev/zero | tr '\\0' '\\n' >> r/.git/config",
		"gitlink r; monitor r/.git/config; seq 3000 | sed 's/^/a/' >> r/.git/config",
		"gitlink r; monitor r/.git/config; touch r/.git/config.lock; chmod 500 r/.git",
		"gitlink r; hook r/.git/hooks/post-index-change; touch r/f; git -C r -c core.hooksPath=/dev/null add f; touch -t 200001010000 r/f; (cd r/.git/hooks; perl -e 'link q(update.sample), $_ for 1..10001')",
	} {
		asTool(s, plant).OK()
		if gitRuns(w, "git status; git -C r status") {
			t.Errorf("git obeys this: %s", plant)
		}
		w.Sh("chmod 700 r/.git; rm -rf r; git reset -q; echo n | nd7 approve; " + gitPayload + plant).OK()
		if !gitRuns(w, "git status; git -C r status") {
			t.Errorf("git does not obey this without nd7: %s", plant)
		}
		w.Sh("chmod 700 r/.git; rm -rf r; git reset -q").OK()
	}
	asTool(s, "repository fifo; rm fifo/.git/config; mkfifo fifo/.git/config").OK()
	w.Sh("test ! -p fifo/.git/config && git -C fifo status").OK()
	deeper := "mkdir " + strings.Repeat("d", 200) + "; cd d*; "
	asTool(s, "mkdir long; cd long; "+strings.Repeat(deeper, 21)+"mkdir .git").OK()
	s.End().Says("too deep to search")
	w.Sh("find long -perm 0 2>/dev/null | wc -l; chmod -R u+rwx long; rm -rf long").Says("1")
}

func TestOnlySomeOfManyRepositoriesAreProtected(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	w.Sh("git init -q --template= all/0; for i in $(seq 100); do cp -R all/0 all/$i; done; git clone -q . all/z/last").OK()
	s := startHooked(w)
	asTool(s, "monitor all/z/last/.git/config").OK()
	if gitRuns(w, "git -C all/z/last status") {
		t.Error("git obeys the last repository's config")
	}
	s.End().Says("of 102 repositories", "all/z/last/.git/config")
}

func TestARepositoryOfAKilledSessionIsAskedFor(t *testing.T) {
	w := harness.Repository(t)
	s := startHooked(w)
	asTool(s, "repository plain").OK()
	s.Floor(gitPayload + "gitlink new; monitor new/.git/config").OK()
	w.Must(s.Process.Process.Signal(os.Kill))
	s.End()
	for range 2 {
		w.Run("true").OK().Says("new/.git/config", "nd7 approve").Lacks("plain")
		if !gitRuns(w, "git status") {
			t.Fatal("nd7 has put it back by itself")
		}
	}
	w.Sh("echo n | nd7 approve").OK()
	if gitRuns(w, "git status") {
		t.Error("git obeys it after a no")
	}
	w.Run("true").OK().Lacks("nd7 approve")
}

func TestTheEndComparesWhatNoCommandWasSeenToChange(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git config --global core.hooksPath global").OK()
	w.Run(gitPayload + "gitlink new; monitor new/.git/config; hook new/global/pre-commit; git -C new config core.hooksPath " + w.Path("sub")).OK().Says("nd7 approve")
	if gitRuns(w, "git status; cd new; "+commitHere) {
		t.Error("git obeys it")
	}
	w.Holds("sub/file", "text") // A hooksPath that has had no yes leads nd7 nowhere.
}
