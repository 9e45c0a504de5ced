package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoRepairsGitInEitherFormatOfRefs(t *testing.T) {
	const (
		state = `git fsck --full --no-dangling 2>&1; git refs verify 2>&1; git for-each-ref; git show-ref -d; git stash list; git status --porcelain=v2 --branch
			git -C ~/outside/tree status --porcelain=v2 --branch; find .git/objects -type d ! -perm -200`
		prune = "git reflog expire --expire=now --expire-unreachable=now HEAD main; git gc -q --prune=now"
	)
	for name, c := range map[string]struct{ session, user string }{
		"a dropped stash entry":   {"git stash drop -q 'stash@{1}'", prune},
		"a reset":                 {"git reset -q --hard HEAD~ && git tag -d v1 && git branch -qD spare", prune},
		"a renamed branch":        {"git branch -m other", "git branch -qD spare && git branch spare"},
		"a commit and no objects": {"git commit -qm session && rm -rf .git/objects/*", ""},
		"git init afterwards":     {"rm -rf .git/refs .git/reftable .git/HEAD .git/packed-refs", "test -e .git/logs && git init -q"},
		"no packed refs":          {"rm -f .git/packed-refs; chmod -R a-w .git/objects", ""},
		"no objects":              {"rm -rf .git/objects/*", ""},
		"no git directory":        {"git commit -qm session; rm -rf .git 2>/dev/null; ! git log", ""},
		"garbage":                 {"for f in HEAD index packed-refs reftable/tables.list; do echo garbage > .git/$f; done; true", ""},
		"the other format":        {"git branch -qD spare", "git worktree remove ~/outside/tree; git refs migrate --ref-format=files; git worktree add -q ~/outside/tree"},
	} {
		for _, format := range []string{"files", "reftable"} {
			t.Run(name+" with "+format, func(t *testing.T) {
				harness.OnePass(t)
				w := withRecentGit(t)
				w.Sh(`set -e; git config --global maintenance.auto false; rm -rf .git; git init -q --ref-format=` + format + `; git add .; git commit -qm first
					git worktree add -q ~/outside/tree; ` + harness.Commit + `; git branch spare; git tag -am v1 v1
					for n in 1 2 3; do echo $n >> change; git stash -q; done; echo staged > staged; git add staged; git pack-refs --all`).OK()
				before := w.Sh(state).OK().Out
				w.RunWithUndo(c.session).OK()
				w.Sh(c.user)
				w.ND7("undo", "--yes").OK()
				w.Sh("git branch -qD other 2>/dev/null; " + state).Prints(before)
			})
		}
	}
}

func TestUndoOfAPartialFetchLeavesTheRepositoryWhole(t *testing.T) {
	w := withRecentGit(t)
	w.Sh("git clone -q . ~/outside/origin && cd ~/outside/origin && git config uploadpack.allowFilter true && " + harness.Commit + " && " + harness.Commit).OK()
	w.Sh("git remote add origin file://$HOME/outside/origin").OK()
	w.RunWithUndo("git config user.name Session && git fetch -q --filter=blob:none --depth=1 origin", "--read", w.Outside).OK()
	w.ND7("undo", "--yes").OK()
	w.Sh("mv ~/outside/origin ~/outside/gone && git fsck --no-dangling && git log --format=%s origin/main && git config user.name").OK().Prints("change\nTest\n")
}
