package e2e

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoLeavesTheUsersCommitInAnotherWorktreeDuringACall(t *testing.T) {
	for name, c := range map[string]struct{ setup, agents, users string }{
		"the main one": {"echo .trees > .git/info/exclude && git worktree add -q .trees/agent", ".trees/agent", "."},
		"of a bare repository": {
			"git clone -q --bare . ~/outside/.bare && rm -rf .git sub && git -C ~/outside/.bare worktree add -q $PWD main && git -C ~/outside/.bare worktree add -q ../far",
			".", "~/outside/far",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Sh(c.setup).OK()
			s := w.StartScripted()
			s.BashWhile(c.agents, "cd "+w.Path(c.agents)+" && "+harness.Commit, "cd "+c.users+" && touch notes && "+harness.Commit).OK()
			s.End().OK()
			w.ND7("undo", "--yes").OK()
			const state = " && git status --porcelain && git log --format=%s"
			w.Sh("cd " + c.agents + state).Prints("first\n")
			w.Sh("cd " + c.users + state).Prints("?? notes\nchange\nfirst\n")
		})
	}
}

// The checkpoint at the call's begin reads the file last, and may come too late.
func TestUndoKeepsAnEditThatACallFollowsAtOnce(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("for d in $(seq 50); do mkdir d$d && (cd d$d && seq 200 | xargs touch); done; seq 9 > last").OK()
	s := w.StartScripted()
	w.Sh("sed -i s/8/user/ last").OK()
	s.Bash("", "sed -i s/2/session/ last && rm d1/1").OK()
	s.End().OK()
	plan := w.ND7("undo", "--yes").OK()
	w.Sh("grep user last && ls d1/1").OK()
	if w.Sh("grep session last").Code == 0 {
		plan.Says("leave    last: it is uncertain")
	}
}

func TestUndoNamesWhatItCannotTakeBack(t *testing.T) {
	const (
		largeClone = "git init -q lib && cd lib && head -c 9000000 /dev/urandom > big && git add . && git commit -qm big && git rm -q big && git commit -qm small && git gc -q"
		conflict   = "git switch -qc other && echo other > sub/file && git commit -qam other && git switch -q main"
	)
	for name, c := range map[string]struct{ setup, session, user, says, check string }{
		"a renamed file whose name is taken": {
			setup: "echo only > notes", session: "mv notes notes.old", user: "echo new > notes", says: "it has the earlier content of notes", check: "grep only notes.old",
		},
		"a moved repository that the store lacks": {
			setup: "echo lib* > .gitignore && " + largeClone, session: "mv lib lib2", says: "it would be broken", check: "git -C lib2 fsck && test ! -e lib/.git",
		},
		"what the user has staged": {session: "echo more >> sub/file", user: "git add -A", says: "your next commit would", check: "grep -x text sub/file"},
		"a new repository":         {setup: "rm -rf .git", session: "git init -q", says: "leave    the git directory .git: it is new", check: "git status"},
		"the start of the user's rebase": {
			setup: conflict, session: harness.Commit + " && echo session > sub/file && git commit -qam session", user: "! git rebase other",
			says: "leave    change: ", check: "git add sub && GIT_EDITOR=true git rebase --continue",
		},
		"a database that was opened since": {
			setup: "sqlite3 app.db 'create table t(x)'", session: "rm app.db", user: "sqlite3 app.db 'select 1'",
			says: "name it with --all", check: "nd7 undo --yes --all app.db && sqlite3 app.db 'select * from t'",
		},
		"a granted database with a new journal": {
			setup:   "sqlite3 ~/granted.db 'pragma journal_mode=wal; create table t(x)'",
			session: "cp ~/granted.db copy && sqlite3 copy 'create table u(x); insert into u values (randomblob(90000))' && cat copy > ~/granted.db",
			user:    "sqlite3 ~/granted.db '.dbconfig no_ckpt_on_close on' 'insert into u values (randomblob(9000))'",
			says:    "leave    ~/granted.db", check: "test $(sqlite3 ~/granted.db 'pragma integrity_check') = ok",
		},
		"nothing, beside a database's marker": {session: "rm -r sub && touch PG_VERSION", user: "touch mine", says: "restore  sub/", check: "ls sub/file mine"},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Need("sqlite3")
			w.Write(harness.ConfigFile, "undo_max_size: 4MiB\n")
			w.Sh("touch ~/granted.db; " + c.setup).OK()
			w.RunWithUndo(c.session, "--write", w.Path("~/granted.db")).OK()
			w.Sh(c.user).OK()
			w.ND7("undo", "--yes").OK().Says(c.says)
			w.Sh(c.check).OK()
		})
	}
}

func TestUndoListsUncertainDamageToGit(t *testing.T) {
	w := harness.Repository(t)
	s := w.StartScripted()
	s.Background("", "until test -e go; do sleep 0.01; done; rm .git/info/exclude .git/objects/$(git rev-parse HEAD:sub | sed 's|..|&/|') -f; touch done; sleep 600")
	w.Write("go", "")
	w.Eventually("the damage is done", func() bool { return w.Exists("done") })
	s.End().OK()
	w.ND7("undo", "--yes").OK().Says("leave    .git/info/exclude: it is uncertain", "the loss of 1 file with git's objects")
	w.ND7("undo", "--yes", ".git").OK()
	w.Sh("git fsck && ls .git/info/exclude").OK()
}

func TestTheWarningCoversWhatALaterChangeHides(t *testing.T) {
	for name, c := range map[string]struct{ session, user string }{
		"a reset to another commit": {session: "git reset -q --hard other"},
		"an emptied file":           {session: ": > sub/file"},
		"a file written again":      {session: "git checkout -q sub/file", user: "echo again >> sub/file"},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Sh("git switch -qc other && echo other > sub/file && git commit -qam other && git switch -q main && echo precious > sub/file").OK()
			s := w.StartScripted()
			s.Bash("", c.session).OK()
			meanwhile(s, c.user)
			s.End().OK().Says("has lost uncommitted changes (sub/file)")
			w.ND7("undo", "--yes", "--all", "sub/file").OK()
			w.Holds("sub/file", "precious\n")
		})
	}
}

// Each removal falls into the scan that began with its call, and another file then changes the directory's time.
func TestTheAgentsRemovalsAreItsOwnInALargeProject(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	w.Sh("mkdir src a && touch src/old{1..6} && cd a && for d in $(seq 50); do mkdir $d && (cd $d && seq 200 | xargs touch); done").OK()
	s := w.StartScripted()
	for i := 1; i <= 6; i++ {
		if i == 4 {
			s.Background("", "sleep 600")
		}
		s.Settle()
		s.Bash("", fmt.Sprint("rm src/old", i)).OK()
		s.Edit(fmt.Sprint("src/new", i), "text").OK()
	}
	s.End().OK()
	w.ND7("undo", "--yes").OK().Lacks("leave")
	w.Sh("echo src/*").Prints("src/old1 src/old2 src/old3 src/old4 src/old5 src/old6\n")
}

func TestUndoLeavesAnotherProjectsSessionItsWorkInASharedGrant(t *testing.T) {
	w := harness.Repository(t)
	lib := w.Mkdir("~/lib")
	mine := w.StartScripted("--write", lib)
	elsewhere := *w
	elsewhere.Dir = w.Mkdir("~/other")
	elsewhere.Project = elsewhere.Dir
	theirs := elsewhere.StartScripted("--write", lib)
	mine.Bash("", "touch ~/lib/mine").OK()
	mine.Settle()
	theirs.Bash("", "touch ~/lib/theirs").OK()
	mine.End().OK()
	w.ND7("undo", "--yes", "--all").OK().Says("leave    ~/lib/theirs: it was changed by another session, which still runs")
	w.Sh("ls ~/lib").Prints("theirs\n")
	theirs.End().OK()
}
