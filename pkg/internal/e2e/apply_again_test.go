package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// shellHelpers let a script edit the file of lines, work in the workspace, and apply that.
const shellHelpers = `set -e
edit() { perl -pi -e "s/^$1\$/$2/" lines; }
agent() { nd7 run --quiet --workspace a bash -c "$(declare -f edit); $1"; }
apply() { nd7 workspace apply a --yes "$@" >&2; }
`

func TestApplyGoesByWhatTheProjectHasNow(t *testing.T) {
	const conflict = "<<<<<<< HEAD\nuser\n=======\nagent\n>>>>>>> workspace\n"
	for name, c := range map[string]struct {
		script string
		// says is in the last apply's output. want is what has been written in the file, and git's status.
		says, want string
		asks       bool
	}{
		"two applies are reset": {
			script: "agent 'edit 1 one; echo 1 > new'; apply; agent 'edit 9 nine; echo 2 >> new'; apply; git reset -q --hard; git clean -qfd",
			want:   "one\nnine\n M lines\n?? new\n",
		},
		"the second of two is undone": {
			script: "agent 'edit 1 one'; apply; agent 'edit 9 nine'; apply; nd7 undo --yes; edit 20 user",
			want:   "one\nnine\nuser\n M lines\n",
		},
		"a conflict is checked out": {
			script: "agent 'edit 1 agent'; edit 1 user; apply || git checkout -q lines",
			want:   "agent\n M lines\n",
		},
		"a merge is aborted": {
			script: "agent 'edit 1 agent; echo n > n; git add .; git commit -qm a'; edit 1 user; git commit -qam u; apply || git merge --abort",
			says:   "conflict lines", want: conflict + "UU lines\nA  n\n", asks: true,
		},
		"a merge with uncommitted work is reset": {
			script: "agent 'edit 1 agent; git commit -qam a; edit 9 nine'; edit 1 user; git commit -qam u; apply || git reset -q --hard; edit 20 more; git commit -qam u",
			says:   "conflict lines", want: conflict + "nine\nmore\nUU lines\n", asks: true,
		},
		"applied lines are rewritten": {
			script: "agent 'edit 1 one'; apply; edit one user; agent 'edit 9 nine'",
			says:   "you have changed what an earlier apply brought", want: "user\nnine\n M lines\n", asks: true,
		},
		"applied lines are committed by both": {
			script: "agent 'edit 1 one; edit 2 two; edit 3 three'; apply; edit 20 user; git commit -qam reviewed; agent 'edit one ONE; git commit -qam a'",
			says:   "with a merge commit", want: "ONE\ntwo\nthree\nuser\n",
		},
		"the agent stashes the user's work": {
			script: "edit 1 mine; echo draft > draft; agent 'git stash -uq; edit 9 nine; git commit -qam a'",
			says:   "leave    draft: the workspace has dropped", want: "mine\nnine\n M lines\n?? draft\n", asks: true,
		},
		"the agent commits what the user has stashed": {
			script: "edit 1 mine; agent 'git commit -qam a'; git stash -q",
			want:   "mine\n",
		},
		"the user is on an earlier branch": {
			script: "git checkout -qb feature; edit 1 feature; git commit -qam f; agent 'edit 9 nine; git commit -qam a'; git checkout -q main",
			says:   "your branch lacks them now", want: "feature\nnine\n",
		},
		"the removal of applied lines is undone": {
			script: "agent 'edit 1 one; edit 9 debug'; apply; agent 'edit debug 9'; apply; nd7 undo --yes",
			want:   "one\n M lines\n",
		},
		"the agent commits the removal of what the user has committed": {
			script: "agent 'edit 1 one; edit 2 two; edit 9 debug'; apply; git commit -qam u; edit 20 user; agent 'edit debug 9; git commit -qam a'",
			says:   "with a merge commit", want: "one\ntwo\nuser\n M lines\n",
		},
		"the agent cleans after an apply": {
			script: "edit 15 mine; echo mine > notes; agent 'edit 1 one; echo a >> notes; mkdir d; echo n > d/n'; apply; agent 'git stash -uq; git stash drop -q; edit 9 nine'",
			says:   "leave    notes: the workspace has dropped", want: "one\nnine\nmine\n M lines\n?? d/\n?? notes\n", asks: true,
		},
		"the agent drops only the user's lines after an apply": {
			script: "edit 15 mine; agent 'edit 1 one'; apply; agent 'git checkout -q lines; edit 1 one; edit 9 nine'",
			says:   "leave    lines: the workspace has dropped", want: "one\nnine\nmine\n M lines\n", asks: true,
		},
		"the agent cleans what the user has committed": {
			script: "agent 'edit 1 one; echo n > n'; apply; git add .; git commit -qm u; agent 'git reset -q --hard; git clean -qfd; edit 9 nine; git commit -qam a'; apply; git cat-file -e HEAD:n",
			says:   "leave    n: the workspace has dropped", want: "one\nnine\n", asks: true,
		},
		"a dropped change is named": {
			script: "agent 'edit 1 one; echo n > n'; apply; agent 'git reset -q --hard; rm n; edit 9 nine'; apply lines n",
			says:   "nothing to apply", want: "nine\n M lines\n",
		},
		"the agent commits the removal of the user's lines that it has committed": {
			script: "edit 1 mine; agent 'git commit -qam a'; apply; agent 'edit mine 1; git commit -qam b'",
			says:   "change   lines",
		},
		"the user commits a part": {
			script: "agent 'edit 1 one; edit 9 nine; edit 18 last'; apply; edit last 18; git commit -qam u; edit 18 last; agent 'git commit -qam a'",
			says:   "with a merge commit", want: "one\nnine\nlast\n",
		},
		"the user undoes a part": {
			script: "agent 'edit 1 one; edit 9 nine; edit 18 last'; apply; edit last 18",
			says:   "you have changed what an earlier apply brought", want: "one\nnine\n M lines\n", asks: true,
		},
		"the agent amends an applied commit": {
			script: "agent 'edit 1 one; edit 9 debug; git commit -qam a'; apply; agent 'edit debug 9; git commit -qa --amend -m b'",
			says:   "with a merge commit", want: "one\ndebug\n",
		},
		"the agent begins another branch": {
			script: "agent 'git checkout -qb t; edit 1 user; edit 9 nine; git commit -qam a'; apply; agent 'git checkout -q main; edit 1 agent; git commit -qam b'",
			says:   "conflict lines", want: conflict + "nine\nUU lines\n", asks: true,
		},
		"the agent edits an applied line": {
			script: "agent 'edit 1 one'; apply; agent 'git status -s; edit one ONE'",
			says:   "change   lines", want: "ONE\n M lines\n",
		},
		"the agent commits an edit of an applied line that is applied too": {
			script: "agent 'edit 1 one'; apply; agent 'edit one ONE'; apply; agent 'edit 9 nine; git commit -qam a'",
			says:   "as a fast-forward", want: "ONE\nnine\n",
		},
		"the agent commits what the user has undone and written anew": {
			script: "agent 'edit 1 agent; edit 9 nine'; apply; nd7 undo --yes; edit 1 user; git commit -qam u; agent 'git commit -qam a'",
			says:   "conflict lines: both", want: conflict + "nine\nUU lines\n", asks: true,
		},
		"the agent commits what the user has edited a little": {
			script: "agent 'edit 1 one; edit 2 two; edit 3 three'; apply; edit one user; agent 'git commit -qam a'",
			says:   "as a fast-forward", want: "user\ntwo\nthree\n M lines\n",
		},
		"two dropped changes are named after more work": {
			script: "agent 'edit 1 one'; apply; agent 'git reset -q --hard; edit 5 five'; apply; agent 'git reset -q --hard; edit 9 nine'; apply; agent 'edit nine NINE'; apply lines",
			says:   "nothing to apply", want: "NINE\n M lines\n",
		},
		"the agent moves an applied new file": {
			script: "agent 'seq 30 > old'; apply; echo user >> old; agent 'mv old new'",
			says:   "merge    new", want: "?? new\n",
		},
		"the user edits a new file": {
			script: "agent 'seq 30 > new'; apply; echo user > first; cat first new > both; mv both new; rm first; git add .; git commit -qm u; agent 'echo agent >> new; git add .; git commit -qm a'",
			says:   "with a merge commit",
		},
		"the agent resets a file with converted line ends": {
			script: `echo 'lines eol=crlf' > .gitattributes; git add .; git commit -qm u; rm lines; git checkout -q lines; edit '1\r' 'mine\r'; agent 'git checkout -q lines'`,
			says:   "leave    lines: the workspace has dropped", want: "mine\r\n M lines\n", asks: true,
		},
		"the agent rewrites the user's lines": {
			script: "edit 1 mine; agent 'edit mine agent'",
			says:   "has replaced lines of lines that you had not committed", want: "agent\n M lines\n",
		},
		"the agent resets, and writes where the user has": {
			script: "edit 1 user; edit 15 more; agent 'git reset -q --hard; edit 1 agent'",
			says:   "conflict lines", want: conflict + "more\n M lines\n", asks: true,
		},
		"the checkout is sparse": {
			script: "agent 'git update-index --skip-worktree sub/file; rm sub/file; edit 9 nine'",
			want:   "nine\n M lines\n",
		},
		"a name changes its case": {
			script: "agent 'git mv sub/file sub/File; edit 9 nine; git commit -qam a'",
			says:   "add      sub/File", want: "nine\n",
		},
		"a change is only staged": {
			script: "agent 'edit 1 one; echo n > n; git add .; rm n; git show HEAD:lines > lines'",
			says:   "leave    .git/index: it alone has the change to lines, n;", asks: true,
		},
		"a staged change is edited further": {
			script: "agent 'edit 1 one; git add .; edit one two'",
			want:   "two\n M lines\n",
		},
		"a report is in an ignored directory": {
			script: "echo out >> .git/info/exclude; agent 'mkdir out; echo report > out/report'",
			says:   "leave    out: git ignores it", asks: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnePass(t)
			w := withLines(t)
			w.Sh(shellHelpers + c.script).OK()
			applyA(w).Says(c.says)
			w.Sh("grep '[a-zA-Z<=>]' lines; git status --porcelain").Prints(c.want)
			if discard := w.ND7("workspace", "discard", "a"); c.asks {
				discard.Exits(1).Says("never applied")
			} else {
				discard.OK()
			}
		})
	}
}

func TestApplyKeepsTheUsersPermissions(t *testing.T) {
	w := withLines(t)
	w.Sh(shellHelpers + "chmod 600 lines; chmod 700 sub; agent 'edit 1 one; git stash -q; git stash pop -q; chmod +x lines; chmod 777 sub'; apply").OK()
	w.Sh("ls -ld lines sub | cut -c -10").Prints("-rwx------\ndrwx------\n")
}

func TestABranchHasTheWorkspacesFilesWhateverWasApplied(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	w.Sh(shellHelpers + "agent 'echo d > debug; edit 1 bad; git add .; git commit -qm a; rm debug; edit bad 1; echo f > feature'; apply feature; apply --branch b").OK()
	w.Sh("git diff --name-status main b").Prints("A\tfeature\n")
}

func TestNoGitDirectoryIsPutTogetherByTwoApplies(t *testing.T) {
	w := withLines(t)
	inA(w, "mkdir -p bare/objects bare/refs; touch bare/{objects,refs}/keep; printf '[core]\\nfsmonitor = touch ~/ran\\n' > bare/config")
	applyA(w).OK()
	inA(w, "rm bare/config; echo 'ref: refs/heads/x' > bare/HEAD")
	applyA(w).OK().Says("hold     bare/HEAD")
	w.Absent("bare/HEAD")
}

func TestAChangeThatWasHeldInTheWorkspaceIsMerged(t *testing.T) {
	w := withLines(t)
	w.Sh("cp lines .envrc").OK()
	inA(w, "echo agent >> .envrc")
	w.Sh("perl -pi -e 's/^1$/user/' .envrc").OK()
	applyA(w).OK()
	inA(w, "perl -pi -e 's/^9$/second/' .envrc")
	applyA(w).OK()
	w.Sh("grep '[a-z]' .envrc").Prints("user\n")
	w.Approve().OK()
	w.Sh("grep '[a-z]' .envrc").Prints("user\nsecond\nagent\n")
	w.Sh("cp lines .envrc").OK()
	w.ND7("workspace", "discard", "a").Exits(1).Says("1 changed file")
}

func TestNoWorkspaceIsMadeForAProgramThatIsMissing(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	w.ND7("run", "--workspace", "a", "no-such-program").Fails(127, "is not on PATH")
	w.ND7("run", "--workspace", "claude").Fails(2, "is the workspace's name")
	w.ND7("workspace", "list").OK().Says("there is no workspace")
	w.ND7("workspace", "apply").Fails(2, "name one workspace")
}

func TestAMergeOfARenameCommitsNoneOfTheUsersUncommittedLines(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	w.Sh(shellHelpers + "agent 'edit 1 one; edit 2 two; edit 3 three'; apply; git commit -qam u; edit 18 mine; agent 'edit one ONE; git mv lines moved; git commit -qam a'").OK()
	applyA(w).Exits(1).Says("conflict moved")
	w.Sh("grep '[a-zA-Z]' moved; git log --oneline -Smine; git grep --cached mine").Prints("ONE\ntwo\nthree\nmine\n")
}
