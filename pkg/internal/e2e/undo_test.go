package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoBringsARepositoryBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ mess, lost string }{
		// The first two stop at the protected files of the repositories.
		"rm -rf .git":     {"rm -rf .git nested/.git 2>/dev/null; ! git log", "commits"},
		"reset and clean": {"git reset -q --hard && ! git clean -qffdx 2>/dev/null", "uncommitted changes (.env, nested/file, staged, and others)"},
		"history":         {"git commit -qam third && git stash clear && git branch -qD feature && git tag -d v1 && git reflog expire --expire=now --all && git gc -q --prune=now", "commits"},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.BusyRepository(t)
			before := w.Sh(harness.GitState).OK().Out
			w.RunWithUndo(c.mess).OK().Says("the session has lost", c.lost, "nd7 undo")
			damaged := w.Sh(harness.GitState).Out // This also refreshes the index, which is no change of the user's.
			if damaged == before {
				t.Fatal("the session changed nothing")
			}
			w.Sh("echo n | nd7 undo").Exits(1).Says("Restore?", "nothing was changed")
			w.ND7("undo", "--dry-run").OK().Says("revert   .git/")
			w.Sh(harness.GitState).Prints(damaged)
			w.Sh("echo y | nd7 undo").OK().Says("restored checkpoint 1", "nd7 undo --to 3").Lacks("leave")
			w.Sh(harness.GitState).Prints(before)
			w.ND7("undo", "--yes").OK().Says("nothing to restore")
			w.ND7("undo", "--to", "3", "--yes").OK()
			w.Sh(harness.GitState).Prints(damaged)
		})
	}
}

func TestOrdinaryWorkLosesNothing(t *testing.T) {
	w := harness.BusyRepository(t)
	w.RunWithUndo("echo more >> tracked; mv untracked moved; git rm -q sub/file; git commit -qam work; echo x > new; git stash -q; git gc -q").
		OK().Says("2 files added, 1 changed, 2 deleted, and the git directory has changed").Lacks("has lost")
	w.RunWithUndo("git status").OK().Lacks("nd7 diff")
}

func TestDiffShowsTheRunningAndTheLatestSession(t *testing.T) {
	w := harness.BusyRepository(t)
	w.ND7("diff").Fails(1, "has no checkpoints")
	w.Run("true").OK()
	w.Absent("~/.nd7/checkpoints")
	w.Sh("cp -a . ~/copy").OK()
	s := w.Start("--undo")
	s.Floor(`printf 'no newline' >> tracked; rm untracked link; echo x > link; chmod +x staged; mkdir 'a b'; printf '\e[2J\n' > 'a b/é"'`).OK()
	const listed = "added    a b/é\"\nchanged  link\nchanged  staged\nchanged  tracked\ndeleted  untracked\n"
	w.ND7("diff").OK().Prints(listed).Says("1 file added, 3 changed, 1 deleted")
	s.End().OK()
	w.Write("later", "the user's")
	w.Dir = w.Path("sub")
	w.ND7("diff").OK().Prints(listed)
	w.ND7("diff", "--json").OK().Says(`"path": "untracked"`, `"change": "deleted"`, `"changed": 3`)
	w.ND7("diff", "--since", "2").OK().Prints("added    later (after the session ended)\n")
	w.ND7("diff", "--since", "99").Fails(1, "no checkpoint 99")
	w.ND7("diff", "--since", "0").Fails(2, "from 1 up")
	w.Sh("nd7 diff --patch | git -C ~/copy apply && diff -r -x .git -x .claude -x later .. ~/copy && test ! -L ~/copy/link && test -x ~/copy/staged").OK()
	tty := w.OnTerminal(w.Cmd("nd7", "diff", "--patch"))
	tty.Expect(`+\x1b[2J`)
}

func TestUndoOfSomePathsLeavesTheRestAndTheUsersLaterWork(t *testing.T) {
	w := harness.BusyRepository(t)
	w.RunWithUndo("rm -r .env sub untracked; git switch -qc agent; echo session > tracked; git commit -qam session").OK()
	w.ND7("undo", "--yes", "missing").Fails(1, "neither in the project nor in a checkpoint")
	w.ND7("undo", "--yes", ".env", "sub/file").OK()
	w.Holds(".env", "KEY=1\n")
	w.Holds("sub/file", "text")
	w.Absent("untracked")
	w.Sh("echo mine > tracked && git commit -qm mine tracked").OK()
	w.ND7("undo", "--yes").OK().Says("leave    tracked: ", "leave    HEAD: it was changed again after the session ended")
	w.Holds("tracked", "mine\n")
	w.Holds("untracked", "untracked\n")
	w.Sh("git fsck --no-dangling && git branch --show-current && git log -1 --format=%s").OK().Prints("agent\nmine\n")
}

func TestUndoInALinkedWorktreeLeavesTheOthers(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git worktree add -q ~/linked && cd ~/linked && echo own > own && git add own && git commit -qm own && echo staged > staged && git add staged").OK()
	w.Dir = w.Path("~/linked")
	const state = "git status --porcelain=v2 --branch && git log --format=%s"
	before := w.Sh(state).OK().Out
	s := w.Start("--undo")
	s.Floor("git reset -q --hard HEAD~").OK()
	w.Sh("cd ~/project && " + harness.Commit).OK()
	s.End().Says("uncommitted changes (staged)", "commits")
	w.ND7("undo", "--yes").OK().Says("leave    branch main: it is uncertain")
	w.Sh(state).Prints(before)
	w.Sh("cd ~/project && git fsck --no-dangling && git status --porcelain && git log --format=%s").OK().Prints("change\nfirst\n")
}

func TestUndoSaysWhatItSkipsAndNeedsNoRepository(t *testing.T) {
	w := newWorkspace(t)
	w.Write("secret.txt", secret)
	w.Sh("mkdir node_modules && (cd node_modules && touch $(seq 1001)) && echo text > file && mkfifo fifo").OK()
	w.RunWithUndo("rm -r file node_modules", "--hide", "secret.txt").OK().Says("undo does not cover node_modules (it can be rebuilt)", "2 deleted")
	w.ND7("checkpoints").OK().Says("the start", "the end", "not held: node_modules")
	w.ND7("undo", "--yes").OK().Says("leave    node_modules/: no checkpoint holds it")
	w.Holds("file", "text\n")
	w.Sh("grep -r " + secret + " ~/.nd7").Exits(1)
	w.ND7("doctor").Says("for 1 project")
}

func TestUndoRunsNothingOfTheProjects(t *testing.T) {
	w := harness.BusyRepository(t)
	w.Setenv("PATH=" + w.Mkdir("bin") + ":" + w.Bin + ":/usr/bin:/bin")
	w.Sh(`git config core.fsmonitor "touch ~/ran"; git config core.alternateRefsCommand "touch ~/ran"`).OK()
	w.RunWithUndo(`rm -r untracked .git/refs/stash .git/logs; printf '#!/bin/sh\ntouch ~/ran\n' > bin/git; chmod +x bin/git`).OK().Says("untracked", "commits")
	w.ND7("diff", "--patch").OK()
	w.ND7("undo", "--yes").OK()
	w.Absent("~/ran", "bin/git")
}

func TestASessionCannotReachOrEvictItsFirstCheckpoint(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.nd7/config.yaml", "undo: true\nundo_max_size: 4MiB\n")
	w.Write("file", "the user's")
	s := w.Start()
	s.Floor("ls ~/.nd7/checkpoints/*").Hidden(w.Path("~/.nd7/checkpoints"))
	s.Floor("nd7 checkpoints --prune").Says("another terminal")
	for i := range 12 {
		s.Command(fmt.Sprintf("head -c 900000 /dev/urandom > file; cp file copy%d", i)).OK()
	}
	s.End().OK()
	w.ND7("checkpoints", "--prune").OK()
	w.ND7("undo", "--yes", "file").OK()
	w.Holds("file", "the user's")
	w.Write("large", strings.Repeat("x", 5<<20))
	w.Run("echo started").OK().Prints("started\n").Says("undo does not cover", "large (5.0 MiB, no room in the store)")
	w.Run("true", "--undo=false").OK().Quiet()
}
