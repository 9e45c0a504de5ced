package harness

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Repository returns a workspace whose project is a git repository with one commit.
func Repository(t *testing.T) *Workspace {
	w := New(t)
	w.Write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
	w.Write("sub/file", "text")
	w.Sh("git init -q && git add . && git commit -qm first").OK()
	return w
}

// Commit is a script that commits a change.
const Commit = "echo $RANDOM >> change && git add change && git commit -qm change"

// RepositoryWithOrigin returns a repository whose remote is ~/outside/origin.git.
func RepositoryWithOrigin(t *testing.T) *Workspace {
	w := Repository(t)
	w.Sh("git init -q --bare ~/outside/origin.git && git remote add origin ~/outside/origin.git && git push -q origin main").OK()
	return w
}

// BusyRepository has every kind of work that only the project's own directory holds.
func BusyRepository(t *testing.T) *Workspace {
	w := Repository(t)
	w.Sh(`set -e
		printf '.env\nnode_modules/\n' > .gitignore; echo one > tracked; git add -A; git commit -qm second
		git branch feature; git tag -a v1 -m v1
		echo stashed >> tracked; git stash -q; echo again >> tracked; git stash -q
		echo staged > staged; git add staged; echo unstaged >> tracked; echo untracked > untracked; echo KEY=1 > .env
		ln -s tracked link; chmod 750 sub
		git init -q nested; cd nested; echo inner > file; git add file; git commit -qm inner; echo more >> file`).OK()
	return w
}

// GitState is a script that prints all that a BusyRepository holds.
const GitState = `git fsck --full --no-dangling 2>&1; git status --porcelain=v2 --branch --ignored; git stash list; git for-each-ref; git diff; git diff --cached
	git -C nested fsck 2>&1; git -C nested status --porcelain=v2 --branch
	find . -name .git -prune -o -path ./.claude -prune -o -print | sort | perl -lne 'printf "%s %o %s\n", $_, (lstat)[2], readlink'; cat .env untracked`

// CheckpointAfter waits for the checkpoint that follows a command, and returns its number.
func (w *Workspace) CheckpointAfter(command string) (number string) {
	w.T.Helper()
	w.Eventually("there is a checkpoint after "+command, func() bool {
		var report struct {
			Checkpoints []struct {
				Number  int
				Command string
			}
		}
		w.Must(json.Unmarshal([]byte(w.ND7("checkpoints", "--json").OK().Out), &report))
		for _, c := range report.Checkpoints {
			if strings.Contains(c.Command, command) {
				number = fmt.Sprint(c.Number)
			}
		}
		return number != ""
	})
	return number
}

// RunWithUndo runs a script in a session that takes checkpoints.
func (w *Workspace) RunWithUndo(script string, flags ...string) Result {
	w.T.Helper()
	return w.ND7(append(append([]string{"run", "--undo"}, flags...), "bash", "-c", script)...)
}

// PlantsNoHook has a session write a hook, which Linux keeps in a private copy and macOS refuses, and checks that the user has none.
func (w *Workspace) PlantsNoHook(do func(string) Result, gitDir string) {
	w.T.Helper()
	do("touch " + gitDir + "/control").OK()
	do("mkdir -p " + gitDir + "/hooks && touch " + gitDir + "/hooks/pre-commit")
	w.Sh("rm " + gitDir + "/control && test ! -e " + gitDir + "/hooks/pre-commit").OK()
}

// Pending returns what `nd7 approve` shows, and answers nothing.
func (w *Workspace) Pending() Result {
	w.T.Helper()
	return w.Sh("yes '' | nd7 approve")
}

// Approve says yes to one question of `nd7 approve`, which must be the only one.
func (w *Workspace) Approve() Result {
	w.T.Helper()
	return w.Sh("echo y | nd7 approve").OK()
}
