package tools

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// The branches fill many blocks of one table, and a later table deletes one of them.
func TestBranchesAreFoundInEachFormatOfRefs(t *testing.T) {
	const branches = 2000
	w := withRecentGit(t)
	for _, format := range []string{"--ref-format=files", "--ref-format=reftable", "--ref-format=reftable --object-format=sha256"} {
		w.Sh("rm -rf ~/refs ~/linked").OK()
		w.Sh(fmt.Sprintf(`git init -q -b main %s ~/refs && cd ~/refs && git commit -q --allow-empty -m first && git tag -am text v1 &&
			seq -f 'create refs/heads/b/%%g HEAD' %d | git update-ref --stdin && git pack-refs --all &&
			git branch -qD b/7 && git worktree add -q -b linked ~/linked`, format, branches)).OK()
		for dir, current := range map[string]string{"~/refs": "main", "~/linked": "linked"} {
			refs := git.At(w.Path(dir)).Refs()
			if refs.Branch != current || !refs.HasBranch("linked") || refs.HasBranch("b") || refs.HasBranch("../tags/v1") {
				t.Errorf("with %s, %s is on %q, or has the wrong branches", format, dir, refs.Branch)
			}
			for i := 1; i <= branches; i++ {
				if got := refs.HasBranch(fmt.Sprint("b/", i)); got != (i != 7) {
					t.Fatalf("with %s, b/%d exists: %t", format, i, got)
				}
			}
		}
	}
}
