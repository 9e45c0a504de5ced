package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// withLines returns a repository that has a file of twenty lines, and ignores some names.
func withLines(t *testing.T) *harness.Workspace {
	w := harness.Repository(t)
	w.Sh("seq 20 > lines && printf '.env\\nnode_modules\\n' > .gitignore && echo A=1 > .env && git add . && git commit -qm lines").OK()
	return w
}

// inA runs a script in the workspace a.
func inA(w *harness.Workspace, script string) harness.Result {
	return w.Run(script, "--workspace", "a").OK()
}

func applyA(w *harness.Workspace, args ...string) harness.Result {
	return w.ND7(append([]string{"workspace", "apply", "a", "--yes"}, args...)...)
}

const projectState = "git fsck --no-dangling 2>&1; git for-each-ref; git status --porcelain --branch --ignored; git diff; git diff --cached; ls .git/MERGE_HEAD 2>&1; cat .env"

func TestApplyBringsCommitsAndUncommittedChanges(t *testing.T) {
	w := withLines(t)
	w.Sh("sed -i.bak s/^10$/dirty/ lines && rm lines.bak && echo draft > draft").OK()
	head := inA(w, `git checkout -qb topic && echo new > new && git add new && git commit -qm 'add new' && git rev-parse HEAD
		perl -pi -e 's/^1$/agent/' lines; rm sub/file; rmdir sub; ln -s new link; echo B=2 >> .env; mkdir -p node_modules/x; touch node_modules/x/y`).Out
	w.Sh("perl -pi -e 's/^20$/user/' lines").OK()
	before := w.Sh(projectState).Out

	w.ND7("workspace", "list").OK().Says("1 commit, 4 changed files, 1 ignored file")
	w.ND7("workspace", "diff", "a").OK().Says("add new", "changed  lines", "added    link", "deleted  sub/file", "left     .env: git ignores it", "left     node_modules:").Lacks("draft")
	w.ND7("workspace", "diff", "a", "--patch").OK().Says("-1\n+agent\n").Lacks("dirty", "B=2")
	var report struct {
		Commits []struct{ ID, Subject string }
		Changes []struct{ Path, Change, Left string }
	}
	w.Must(json.Unmarshal([]byte(w.ND7("workspace", "diff", "a", "--json").OK().Out), &report))
	if len(report.Commits) != 1 || report.Commits[0].ID+"\n" != head || len(report.Changes) != 6 || report.Changes[0].Left == "" {
		t.Errorf("the report is %+v", report)
	}
	w.ND7("workspace", "apply", "a").Exits(1).Says("1 commit into main, as a fast-forward", "merge    lines", "Apply?", "nothing was changed")
	w.ND7("workspace", "apply", "a", "--dry-run").OK().Says("remove   sub/file")
	w.Sh(projectState).Prints(before)

	w.Sh("echo y | nd7 workspace apply a").OK()
	w.Sh("git rev-parse main").Prints(head)
	w.Sh("git status --porcelain; grep '[a-z]' lines; cat .env; git fsck --no-dangling; git reflog -1 --format=%gs").OK().
		Prints(" M lines\n D sub/file\n?? draft\n?? link\nagent\ndirty\nuser\nA=1\nnd7 workspace apply a\n")
	w.Absent("sub", "node_modules")
	applyA(w).OK().Says("nothing to apply")
	w.ND7("workspace", "discard", "a").Exits(1).Says("never applied: 1 ignored file;")

	w.ND7("undo", "--yes").OK()
	w.Sh(projectState).Prints(before)
	w.Sh("perl -pi -e 's/^15$/later/' lines").OK()
	applyA(w).OK()
	applyA(w, ".env").OK()
	w.Sh("grep '[a-z]' lines; cat .env").Prints("agent\ndirty\nlater\nuser\nA=1\nB=2\n")
	copied := strings.TrimSpace(w.ND7("workspace", "path", "a").OK().Out)
	w.ND7("workspace", "discard", "a").OK().Lacks("never applied")
	w.Absent(copied)
	w.ND7("workspace", "diff", "a").Exits(1).Says("there is no workspace a")
}

func TestASecondApplyMergesFromTheFirst(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	inA(w, "perl -pi -e 's/^1$/one/; s/^5$/five/' lines; echo a > a; echo b > b")
	applyA(w, "lines", "a").OK()
	w.Absent("b")
	w.Sh("perl -pi -e 's/^one$/ONE/' lines; git commit -qam user").OK()
	inA(w, "perl -pi -e 's/^five$/5/; s/^9$/nine/' lines; rm a")
	applyA(w).OK().Says("leave    a: the workspace has dropped")
	applyA(w, "a").OK()
	w.Sh("grep -i '[a-z]' lines; ls").Prints("ONE\nnine\nb\nlines\nsub\n")
	w.Sh("git checkout -q lines").OK()
	applyA(w).OK()
	w.Sh("grep -i '[a-z]' lines").Prints("ONE\nnine\n")
	applyA(w, "nothing").Exits(1).Says(`has no "nothing"`)
	applyA(w, "../outside").Exits(1).Says("is not in the project")
}

func TestAConflictLosesNeitherSide(t *testing.T) {
	w := withLines(t)
	w.Sh(`printf '\0base' > binary; echo base | tee edited removed > /dev/null; git add . && git commit -qm more`).OK()
	inA(w, `perl -pi -e 's/^1$/agent/' lines; echo new > new; git add .; git commit -qm agent; printf '\0agent' > binary; echo agent > removed; rm edited`)
	w.Sh(`perl -pi -e 's/^1$/user/' lines; git commit -qam user; printf '\0user' > binary; echo user > edited; rm removed; git add edited`).OK()
	applyA(w).Exits(1).Says("would take in what you have staged")
	before := w.Sh("git reset -q; " + projectState).Out

	for range 2 {
		applyA(w).Exits(1).Says("for you to commit", "with conflicts in binary, edited, lines, removed", "git commit")
		w.Sh("head -5 lines; cat edited removed; tr -d '\\0' < binary; tr -d '\\0' < binary~a").Prints("<<<<<<< HEAD\nuser\n=======\nagent\n>>>>>>> workspace\nuser\nagent\nuseragent")
		w.Sh("git status --porcelain lines new").Prints("UU lines\nA  new\n")
		w.ND7("undo", "--yes").OK()
		w.Sh(projectState).Prints(before)
	}
	w.Sh("git checkout -q .").OK()
	applyA(w).Exits(1)
	w.Sh("git checkout -q --theirs lines && git commit -qa --no-edit && git log --format=%s -3 --topo-order && git fsck --no-dangling").OK().Prints("Merge workspace 'a'\nagent\nuser\n")
	w.ND7("workspace", "discard", "a").OK()
}

func TestApplyWithBranchOnlyMakesABranch(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	inA(w, "echo '*.key filter=crypt' > .gitattributes; git add .; git commit -qm agent; echo more >> lines; echo clear > a.key")
	const files = "git status --porcelain --branch; git rev-parse HEAD; ls"
	before := w.Sh(files).Out
	applyA(w, "--branch", "main").Exits(1).Says("exists already")
	applyA(w, "--branch", "a..b").Exits(1).Says("not a valid name")
	applyA(w, "--branch", "work/a").OK().Says("1 commit and one more", "a.key: it has a filter")
	w.Sh(files).Prints(before)
	w.Sh("git log --format='%an %s' main..work/a; git diff --name-only main work/a; git fsck --no-dangling").OK().
		Prints("Test Add the uncommitted changes of workspace 'a'\nTest agent\n.gitattributes\nlines\n")
	w.ND7("workspace", "list").OK().Says(" 1 changed file\n").Lacks("commit")
	w.Sh("git branch -qD work/a").OK()
	w.ND7("workspace", "list").OK().Says("1 commit, 3 changed files")
}

func TestApplyTakesWhatTheUserHasMergedByHandForApplied(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	inA(w, "perl -pi -e 's/^1$/agent/' lines; git commit -qam agent")
	applyA(w, "--branch", "a").OK()
	w.Sh("git merge -q a; perl -pi -e 's/^agent$/better/' lines; git commit -qam user").OK()
	inA(w, "echo more >> lines; git commit -qam more")
	applyA(w).OK().Says("1 commit into main, with a merge commit")
	w.Sh("grep '[a-z]' lines; git status --porcelain; git log -1 --format='%an %s'").Prints("better\nmore\nTest Merge workspace 'a'\n")
}

func TestApplyBringsNothingThatRunsLaterWithoutAYes(t *testing.T) {
	w := withLines(t)
	w.Sh("git config core.hooksPath githooks").OK()
	inA(w, "echo 'echo held' > .envrc; echo fine > fine")
	// A session whose nd7 is killed leaves such files in the copy.
	w.Sh(`cd "$(nd7 workspace path a)"; mkdir -p githooks evil bare/objects bare/refs nested; echo 'ref: refs/heads/x' > bare/HEAD
		for hook in githooks/post-merge .git/hooks/post-merge evil/tasks.json; do printf '#!/bin/sh\ntouch ~/ran\n' > $hook; chmod +x $hook; done
		ln -s evil .vscode; echo '{"mcpServers":{"x":{"command":"x"}}}' > .mcp.json; git add .mcp.json; git commit -qm mcp; git init -q nested; echo x > nested/x
		printf '[core]\nfsmonitor = touch ~/ran\n' | tee -a .git/config > bare/config`).OK()
	w.ND7("workspace", "diff", "a").OK().Says("added    .envrc")
	applyA(w).OK().Says("hold     .envrc", "hold     .mcp.json", "hold     .vscode", "hold     githooks/post-merge", "hold     bare/config", "the commits change .mcp.json", "leave    nested")
	w.Holds("fine", "fine\n")
	w.Sh("git status && ! grep fsmonitor .git/config").OK()
	w.Absent(".envrc", ".mcp.json", ".vscode", "githooks/post-merge", ".git/hooks/post-merge", "bare/config", "nested", "~/ran")
	w.ND7("workspace", "discard", "a", "--yes").OK()
	w.Approve().OK()
	w.Holds(".envrc", "echo held\n")
	w.Sh("grep -q mcpServers .mcp.json").OK()
}

func TestAYesInTheWorkspaceIsNotAskedAgain(t *testing.T) {
	w := withLines(t)
	inA(w, "echo 'echo yes' > .envrc")
	w.Approve().OK()
	w.Absent(".envrc")
	applyA(w).OK().Lacks("hold")
	w.Holds(".envrc", "echo yes\n")
}

func TestApplyFollowsNoLinkOutOfTheWorkspace(t *testing.T) {
	w := withLines(t)
	secret := strings.TrimSpace(w.Sh("git init -q ~/other && cd ~/other && echo " + harness.Secret + " > s && git add s && git commit -qm s && git rev-parse HEAD").OK().Out)
	inA(w, "rm -r sub; ln -s ~/.ssh sub; mkdir out; echo x > out/x")
	w.Sh("ln -s ~/outside out").OK()
	applyA(w).Exits(1).Says("out is a directory in the workspace")
	w.Absent("~/outside/x")
	w.Sh("rm out").OK()
	w.ND7("workspace", "diff", "a", "--patch").OK().Lacks(harness.Secret)
	applyA(w).OK()
	w.Sh("test -L sub && cat out/x").OK().Prints("x\n")

	inA(w, "echo "+secret+" > .git/refs/heads/main; echo ~/other/.git/objects > .git/objects/info/alternates")
	applyA(w).Exits(1).Says("could lead git out of the workspace")
	inA(w, "rm .git/objects/info/alternates; mv .git/objects objects; ln -s ~/other/.git/objects .git/objects")
	applyA(w, "--branch", "b")
	w.Sh("! git cat-file -e " + secret).OK()
	w.ND7("workspace", "discard", "a").Exits(1).Says("never applied")
}

func TestApplyRefusesAnObjectThatIsNotWhatItsNameSays(t *testing.T) {
	w := withLines(t)
	inA(w, `echo good > new; git add new; git commit -qm new; at() { echo .git/objects/${1:0:2}/${1:2}; }
		cp -f $(at $(echo evil | git hash-object -w --stdin)) $(at $(git rev-parse HEAD:new))`)
	before := w.Sh(projectState).Out
	applyA(w).Exits(1).Says("did not receive expected object")
	w.Sh(projectState).Prints(before)
}

func TestApplyInALinkedWorktreeWithASubmodule(t *testing.T) {
	harness.OnePass(t)
	w := withLines(t)
	w.Sh(`git clone -q . ~/outside/lib && git submodule -q add ~/outside/lib lib && git commit -qm lib
		git worktree add -q ~/linked && cd ~/linked && git submodule -q update --init`).OK()
	w.Dir = w.Path("~/linked")
	inA(w, "cd lib && echo agent >> lines && git commit -qam inner && cd .. && git commit -qam outer && git stash list && git branch side && git checkout -q side && git commit -q --allow-empty -m side && git checkout -q -")
	w.Sh("echo user >> lines; git commit -qam user").OK()
	before := w.Sh(projectState).Out
	applyA(w).OK().Says("into linked, with a merge commit", "into HEAD, as a fast-forward (in lib)", "leave    refs/heads/side")
	w.Sh("git status --porcelain; git -C lib log -1 --format=%s; tail -1 lib/lines; git fsck --no-dangling; git -C lib fsck --no-dangling").OK().Prints("inner\nagent\n")
	w.ND7("workspace", "discard", "a").Exits(1).Says("1 other item")
	w.ND7("undo", "--yes").OK()
	w.Sh(projectState).Prints(before)
}

func TestApplyWithoutARepository(t *testing.T) {
	harness.OnePass(t)
	w := harness.New(t)
	w.Sh("seq 9 > lines").OK()
	inA(w, "echo agent >> lines")
	w.Sh("perl -pi -e 's/^1$/user/' lines").OK()
	applyA(w, "--branch", "b").Exits(1).Says("has no repository")
	applyA(w).OK()
	w.Sh("grep '[a-z]' lines").Prints("user\nagent\n")
}

func TestAWorkspaceOutlastsTheLimitsOfUndoAndIsNotDiscardedInUse(t *testing.T) {
	w := withLines(t)
	s := w.Start("--workspace", "a", "--undo")
	s.Floor("echo agent >> lines").OK()
	w.ND7("workspace", "discard", "a", "--yes").Exits(1).Says("is in use")
	w.ND7("workspace", "list").OK().Says(s.PID)
	s.End().OK()
	w.Sh(`perl -pi -e 's/"time":"\d+/"time":"2001/' ~/.nd7/checkpoints/*/checkpoints/*; touch -t 200101010000 ~/.nd7/checkpoints/*/checkpoints`).OK()
	w.Sh(`cd "$(nd7 workspace path a)" && nd7 checkpoints --prune`).OK()
	w.RunWithUndo("sleep 0.2").OK()
	w.Sh("echo user > x; cat x lines > y; mv y lines").OK()
	applyA(w).OK()
	w.Sh("grep '[a-z]' lines").Prints("user\nagent\n")
}
