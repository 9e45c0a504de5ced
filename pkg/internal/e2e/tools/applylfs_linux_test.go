package tools

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestApplyBringsTheObjectsOfGitLFS(t *testing.T) {
	const pushed = `git lfs fsck >&2 && git push -q origin %[1]s >&2 && git clone -q -b %[1]s ~/outside/origin.git ~/clone && cat ~/clone/{old,new}.bin`
	prepare := func(t *testing.T) *harness.Workspace {
		w := harness.Repository(t)
		hookTools["Git LFS"].setUp(w)
		w.Sh("git lfs track '*.bin' && echo first > old.bin && git add . && git commit -qm lfs").OK()
		w.Run("echo changed > old.bin && echo added > new.bin && git add . && git commit -qm agent", "--workspace", "a").OK()
		w.Sh("git commit -q --allow-empty -m user").OK()
		return w
	}
	t.Run("merge", func(t *testing.T) {
		w := prepare(t)
		w.ND7("workspace", "apply", "a", "--yes").OK()
		w.ND7("workspace", "discard", "a").OK()
		w.Sh("git status --porcelain && cat old.bin && " + fmt.Sprintf(pushed, "main")).OK().Prints("changed\nchanged\nadded\n")
	})
	t.Run("branch", func(t *testing.T) {
		w := prepare(t)
		w.ND7("workspace", "apply", "a", "--yes", "--branch", "b").OK()
		w.ND7("workspace", "discard", "a").OK()
		w.Sh("git status --porcelain && cat old.bin && " + fmt.Sprintf(pushed, "b")).OK().Prints("first\nchanged\nadded\n")
	})
}
