package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// withRecentGit returns a repository, and a git that has `git refs migrate` and relative paths for work trees.
func withRecentGit(t *testing.T) *harness.Workspace {
	w := harness.Repository(t)
	useTools(w, "git")
	if w.Sh("git worktree add -h 2>&1 | grep -q relative-paths").Code != 0 {
		harness.Skip(t, "git 2.48 or later")
	}
	return w
}

func TestMigratedRefsAreReadOutside(t *testing.T) {
	const refs = "git fsck && git for-each-ref && git symbolic-ref HEAD"
	w := withRecentGit(t)
	want := w.Sh("git tag v1 && git branch other && " + refs).OK().Out
	for _, format := range []string{"reftable", "files"} {
		w.Run("git refs migrate --ref-format=" + format).OK().Lacks("nd7 approve")
		w.Sh("git rev-parse --show-ref-format").Prints(format + "\n")
		w.Sh(refs).OK().Prints(want)
	}
}

func TestAWorktreeWithRelativePathsWorksOutside(t *testing.T) {
	w := withRecentGit(t)
	w.Run("git worktree add -q --relative-paths new").OK().Lacks("nd7 approve")
	w.Sh("git config extensions.relativeWorktrees && git -C new status --short").OK().Prints("true\n")
}
