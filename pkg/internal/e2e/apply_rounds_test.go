package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// Both sides only add lines, each of which is unique, and the user resolves a conflict by keeping both sides.
// So whatever the agent does with git between two applies, the project must end with every line that either side had.
func TestNoApplyLosesALineInRoundsOfRandomWork(t *testing.T) {
	const rounds = 5
	const commit = "git commit -qam work --allow-empty"
	before := []string{":", ":", "git reset -q --hard", "git stash -q", "git checkout -q lines", "git checkout -qf --detach $(git log --format=%h --grep=^lines)"}
	after := []string{":", ":", commit, "git add lines"}
	// In the last two the agent drops only its latest lines.
	harness.EachSeed(t, []uint64{1, 2, 3, 4, 17, 25}, func(t *testing.T, seed uint64) {
		harness.OnePass(t)
		w, random, count := withLines(t), rand.New(rand.NewPCG(seed, 0)), 0
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		add := func(side string) (script string) {
			for range 1 + random.IntN(3) {
				count++
				script += fmt.Sprintf(`perl -pi -e 's/^%s$/$&\n%s%d/' lines; `, pick("1", "5", "10", "15", "20"), side, count)
			}
			return script
		}
		for range rounds {
			users, agents := pick(":", add("user")+":", add("user")+commit, commit), pick(before...)+"; "+add("agent")+pick(after...)
			t.Logf("user: %s\nagent: %s", users, agents)
			want := strings.Fields(w.Sh(users + "; cat lines").OK().Out)
			want = append(want, strings.Fields(inA(w, agents+"; cat lines").Out)...)
			applied := applyA(w).Says("applied a")
			resolve := "perl -ni -e 'print unless /^[<=>]/ || $seen{$_}++' lines; if [ -e .git/MERGE_HEAD ]; then " + commit + "; fi; cat lines"
			got := strings.Fields(w.Sh(resolve).OK().Out)
			if lost := slices.DeleteFunc(want, func(line string) bool { return slices.Contains(got, line) }); len(lost) > 0 {
				t.Fatalf("the project lacks %q after\n%s", lost, applied.Out)
			}
		}
	})
}
