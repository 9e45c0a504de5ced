package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoKeepsWhatTheUserDidInGitAfterTheSession(t *testing.T) {
	t.Parallel()
	const mine = "echo mine > mine && git add mine && git commit -qm mine"
	for name, c := range map[string]struct{ before, session, after, state string }{
		"packed refs": {session: "git gc -q", after: mine + " && git gc -q", state: "git log --oneline"},
		"split index": {
			before: "git config core.splitIndex true", session: "echo x >> sub/file && git add sub",
			after: "touch mine && git -c splitIndex.maxPercentChange=100 add mine", state: "git ls-files -s mine",
		},
		"aborted merge": {
			before:  "git switch -qc other && touch other && git add other && git commit -qm other && git switch -q main && git merge -q --no-ff --no-commit other",
			session: "git merge --abort", after: mine, state: "git log --oneline && ! git rev-parse -q --verify MERGE_HEAD",
		},
		"new worktree": {session: "git worktree add -q new", after: "cd new && " + mine, state: "git worktree list && git -C new status -sb"},
		"submodule": {
			before:  "git clone -q . ~/origin && git -c protocol.file.allow=always submodule -q add ~/origin module && git commit -qm module",
			session: "cd module && git switch -qc agent", after: "cd module && " + mine, state: "git -C module status -sb && git -C module log --oneline",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Sh(c.before).OK()
			w.RunWithUndo(c.session + " && touch " + w.Path("added")).OK()
			w.Sh(c.after).OK()
			want := w.Sh(c.state).OK().Out
			w.ND7("undo", "--yes").OK()
			w.Absent("added")
			w.Sh(c.state + " && git fsck --no-dangling").OK().Prints(want)
		})
	}
}

func TestUndoKeepsWhatWasSkippedAndThenRenamed(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("mkdir node_modules && dd of=node_modules/set bs=1048576 seek=11 </dev/null && dd of=my.db bs=1048576 seek=11000 </dev/null").OK()
	w.RunWithUndo("mkdir new && mv node_modules new/sets && mv my.db my.db.old && touch new/added").OK()
	w.ND7("undo", "--yes").OK().Says("leave    new/sets/: ", "leave    my.db.old: ")
	w.Sh("find new my.db* -type f").Prints("new/sets/set\nmy.db.old\n")
}

func TestUndoRemovesANewRepositoryWithALock(t *testing.T) {
	w := harness.Repository(t)
	w.RunWithUndo("git init -q new && touch new/.git/index.lock").OK()
	w.ND7("undo", "--yes").OK().Says("remove   new/ (")
	w.Absent("new")
}

func TestThePlanNamesRefsAndIsShort(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git branch gone && git branch same && mkdir node_modules").OK()
	w.RunWithUndo("git branch -qD gone; git tag new; " + harness.Commit + "; git gc -q; cd node_modules; touch $(seq 1001)").OK()
	w.ND7("undo").Exits(1).Says("restore  branch gone", "revert   branch main", "leave    tag new", "node_modules/ (1001 files, 1001 to be removed)").Lacks("branch same")
	w.RunWithUndo("true").OK()
	w.ND7("undo").OK().Says("nothing to restore", "nd7 undo --to 1 ")
}

func TestTheUndoThatASessionSuggestsIsItsOwn(t *testing.T) {
	w := harness.Repository(t)
	w.Write("first", "the user's")
	long := w.Start("--undo")
	long.Floor("rm first").OK()
	w.RunWithUndo("touch second").OK().Says("`nd7 undo --session ")
	long.End().OK().Says("`nd7 undo` restores")
	w.ND7("undo", "--yes").OK()
	w.Holds("first", "the user's")
}

func TestUndoRestoresASplitIndex(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("touch staged && git add staged && git update-index --split-index").OK()
	w.RunWithUndo("git rm -qf staged && git update-index --split-index").OK()
	w.ND7("undo", "--yes").OK()
	w.Sh("git status --porcelain").OK().Prints("A  staged\n")
}
