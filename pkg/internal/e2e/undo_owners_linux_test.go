package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// meanwhile runs a script of the user's while the agent is idle.
func meanwhile(s *harness.Scripted, script string) {
	s.T.Helper()
	s.Settle()
	s.Sh(script).OK()
	s.Prompt()
	s.Settle()
}

func TestUndoKeepsWhatTheUserDidWhileTheAgentWasIdle(t *testing.T) {
	for name, flags := range map[string][]string{"namespaces": nil, "reduced": {"--reduced"}, "mac": nil} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			if name == "mac" {
				w.PlayMac()
			}
			w.Sh("seq 9 | tee apart > same && echo old > draft && git add -A && git commit -qm more").OK()
			s := w.StartScripted(flags...)
			s.Bash("", "sed -i s/2/session/ apart same && rm sub/file").OK()
			meanwhile(s, "sed -i s/8/user/ apart && sed -i s/session/both/ same && echo mine > draft && touch notes && git tag mine && git branch side")
			s.Bash("", "git checkout -q draft").OK()
			s.Edit("new/file", "the session's").OK()
			s.End().OK().Says("has lost uncommitted changes (draft); `nd7 undo` restores them")

			w.ND7("diff").OK().Prints("changed  apart (by the session and by you)\nadded    new/file\nadded    notes (by you)\n" +
				"changed  same (by the session and by you)\ndeleted  sub/file\n")
			w.Sh("nd7 diff --json | jq -c '.changes[0].by'").Prints(`["session","user"]` + "\n")
			w.ND7("undo", "--yes").OK().Says("revert   apart, but keep what was changed by you", "leave    same: it was changed again by you", "leave    notes: it was changed by you")
			w.Sh("echo $(cat apart same draft sub/file); ls; git tag").Prints("1 2 3 4 5 6 7 user 9 1 both 3 4 5 6 7 8 9 mine text\napart\ndraft\nnotes\nsame\nsub\nmine\n")
			w.ND7("undo", "--yes", "notes").OK().Says("nothing to restore")
			w.ND7("undo", "--yes", "--all").OK().Says("leave    tag mine", "leave    branch side")
			w.Sh("git status --porcelain; git tag").Prints("mine\n")
		})
	}
}

func TestUndoOfOneAgentLeavesAnothersWorktree(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("echo .trees > .git/info/exclude && git worktree add -q .trees/first").OK()
	first := w.StartScripted()
	first.Background("", "sleep 600")
	second := w.StartScripted()
	second.Bash("", "git worktree add -q .trees/second").OK()
	first.Bash(".trees/first", harness.Commit).OK()
	second.Bash(".trees/second", harness.Commit+" && touch untracked").OK()
	first.End().OK()
	const state = "cd .trees/second && git status --porcelain=v2 --branch && git log --format=%s && git fsck --no-dangling"
	before := w.Sh(state).OK().Out
	for _, flags := range [][]string{nil, {"--all"}, {"--all", ".trees"}} {
		w.ND7(append([]string{"undo", "--yes", "--session", first.PID}, flags...)...).OK().Says("by another session, which still runs")
		w.Sh(state).Prints(before)
		w.Sh("cd .trees/first && git status --porcelain && git log --format=%s").OK().Prints("first\n")
	}
	second.End().OK()
}

func TestWhatOverlapsOnlyBackgroundWorkIsUndoneOnlyByName(t *testing.T) {
	w := harness.Repository(t)
	s := w.StartScripted()
	s.Background("", "until test -e go; do sleep 0.01; done; touch one two; sleep 600")
	w.Write("go", "")
	w.Eventually("the files are there", func() bool { return w.Exists("two") })
	s.End().OK()
	w.ND7("diff").OK().Says("added    one (uncertain)")
	w.ND7("undo", "--yes").OK().Says("leave    one: it is uncertain", "name its paths")
	w.ND7("undo", "--yes", "one").OK()
	w.ND7("undo", "--yes").OK().Says("nothing to restore")
	w.Sh("ls").Prints("go\nsub\ntwo\n")
}

func TestALossOutsideTheReportedCallsIsStillAWarning(t *testing.T) {
	w := harness.BusyRepository(t)
	before := w.Sh(harness.GitState).Out
	s := w.StartScripted()
	s.Floor("rm untracked && git stash clear").OK() // No hook reports this.
	s.End().OK().Says("has lost uncommitted changes (untracked) and commits", "`nd7 undo --all` restores them, and takes back your own")
	w.ND7("undo", "--yes", "--all").OK()
	w.Sh(harness.GitState).Prints(before)
}

func TestUndoBringsBackACommitThatTheUserMadeDuringTheSession(t *testing.T) {
	w := harness.Repository(t)
	s := w.StartScripted()
	meanwhile(s, harness.Commit)
	s.Bash("", "git reset -q --hard HEAD~ && git reflog expire --expire=now --all && git gc -q --prune=now").OK()
	s.End().OK().Says("commits that a branch", "`nd7 undo` restores them")
	w.ND7("undo", "--yes").OK()
	w.Sh("git fsck --no-dangling && git status --porcelain && git log --format=%s && git reflog | grep -c commit").OK().Prints("change\nfirst\n2\n")
}

func TestUndoLeavesOnlyTheUsersFileStaged(t *testing.T) {
	w := harness.Repository(t)
	w.RunWithUndo("echo more >> sub/file && git commit -qam session").OK()
	w.Sh("echo mine > mine && git add mine").OK()
	w.ND7("undo", "--yes").OK()
	w.Sh("git status --porcelain && git log --format=%s && git log -1 --format=%s main@{1}").OK().Prints("A  mine\nfirst\nsession\n")
}

func TestUndoWaitsForGitAndForADatabase(t *testing.T) {
	w := harness.Repository(t)
	w.Need("sqlite3")
	w.Sh(`sqlite3 app.db 'pragma journal_mode=wal; create table t(x); insert into t values (randomblob(20000000))' &&
		sqlite3 app.db '.dbconfig no_ckpt_on_close on' 'insert into t values (1)' && test -s app.db-wal`).OK()
	w.RunWithUndo("sqlite3 app.db 'delete from t; vacuum' && " + harness.Commit).OK()

	w.Write(".git/index.lock", "")
	w.ND7("undo", "--yes").Exits(1).Says("nothing was changed", "index.lock exists")
	w.Sh("rm .git/index.lock && ls change").OK()
	w.Sh("sqlite3 app.db 'select count(*) from t' '.shell nd7 undo --yes'").OK().Says("leave    app.db: it is a database that a program has open")
	w.Absent("change")
	w.ND7("undo", "--yes").OK()
	w.Sh("sqlite3 app.db 'pragma integrity_check; select count(*) from t'").Prints("ok\n2\n")
}

func TestUndoLeavesAHiddenFileThatWasRenamed(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".env", secret)
	s := w.Start("--undo", "--preset", "dotenv")
	w.Sh("mv .env env.off").OK()
	s.Floor("touch new").OK()
	s.End().OK()
	w.ND7("undo", "--yes", "--all").OK()
	w.Holds("env.off", secret)
	w.Absent("new")
}

func TestUndoAsksAgainIfThePlanHasChanged(t *testing.T) {
	w := harness.Repository(t)
	w.RunWithUndo("touch one two").OK()
	tty := w.OnTerminal(w.Cmd("nd7", "undo"))
	tty.Expect("Restore?")
	w.Write("one", "the user's")
	tty.Type("y\n")
	tty.Expect("and so has the plan")
	tty.Expect("Restore?")
	tty.Type("y\n")
	tty.Expect("restored checkpoint")
	w.Sh("ls").Prints("one\nsub\n")
}

func TestThePlanIsGroupedAndNamesAllThatItRemoves(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("mkdir many && for i in $(seq 60); do mkdir d$i && touch d$i/file many/old$i; done").OK()
	w.RunWithUndo("for i in $(seq 60); do echo x | tee d$i/file many/old$i > many/new$i; done; mkdir -p tree/deep && touch tree/a tree/deep/b zzz").OK()
	plan := w.ND7("undo").Exits(1).Says("remove   tree/ (2 files)", "remove   zzz", "none of which removes anything")
	for i := 1; i <= 60; i++ {
		plan.Says(fmt.Sprint("new", i))
	}
	if lines := strings.Count(plan.Out, "\n"); lines > 50 {
		t.Errorf("the plan has %d lines", lines)
	}
	w.ND7("undo", "--dry-run").OK().Says("revert   many/old60", "remove   tree/deep/b")
}

func TestUndoHoldsAFileThatRunsLaterFromTheMiddleOfASession(t *testing.T) {
	w := harness.Repository(t)
	s := w.StartScripted()
	s.Floor("touch source; echo x > .mcp.json-wal; " + addServer).OK() // No hook reports this, so it seems to be the user's.
	s.Prompt()
	s.Settle()
	s.Bash("", "rm source .mcp.json*").OK()
	s.End().OK()
	w.ND7("undo", "--yes").OK().Says("held and not restored")
	w.Holds("source", "")
	w.Absent(".mcp.json")
	w.Approve().Says(serverLine)
}
