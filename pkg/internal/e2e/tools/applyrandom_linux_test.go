package tools

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// randomEdits returns a script of edits and commits, whose new lines and files have a mark.
func randomEdits(random *rand.Rand, mark string) string {
	var script []string
	for i := range 3 + random.IntN(6) {
		file := fmt.Sprintf("d%d/f%d", random.IntN(2), random.IntN(3))
		edit := fmt.Sprintf("sed -i '%ds/$/ %s%d/' %s", 1+random.IntN(30), mark, i, file)
		script = append(script, "{ "+[]string{
			edit, edit, edit, "git add -A && git commit -qm " + mark, "git add -A && git commit -qm " + mark, "rm " + file, "chmod +x " + file,
			fmt.Sprintf("git mv %s %[1]s-%s && git commit -qam %[2]s", file, mark), fmt.Sprintf("echo %s > new%d", mark, random.IntN(4)),
		}[random.IntN(9)]+"; } > /dev/null 2>&1")
	}
	return strings.Join(append(script, "true"), "\n")
}

// Apply is compared with git itself, twice: its commits with a pull, and its files with a pull after both sides have committed all.
func TestApplyGivesWhatGitGivesAfterRandomWork(t *testing.T) {
	harness.OnePass(t)
	harness.EachSeed(t, []uint64{1, 2, 3, 4, 5, 6, 7, 8}, func(t *testing.T, seed uint64) {
		w := withRecentGit(t)
		w.Sh(fmt.Sprintf(`rm -rf .git sub; git init -q --ref-format=%s --object-format=%s; mkdir d0 d1
				for f in d{0,1}/f{0,1,2}; do seq -f "$f %%g" 30 > $f; done; git add .; git commit -qm first`,
			[]string{"files", "reftable"}[seed%2], []string{"sha1", "sha1", "sha256"}[seed%3])).OK()
		random := rand.New(rand.NewPCG(seed, 28))
		agent, user := randomEdits(random, "agent"), randomEdits(random, "user")
		t.Logf("the agent runs\n%s\nand the user\n%s", agent, user)
		w.Run(agent, "--workspace", "a").OK()
		w.Sh(user).OK()
		const (
			index = "git ls-files --stage; git rev-list --count HEAD; git fsck --no-dangling 2>&1; ls .git | grep MERGE_HEAD; true"
			files = `find . -name .git -prune -o -type f -print | sort | while read -r f; do echo "$f"; test -x $f && echo runs; sed -E 's/^([<>]{7}).*/\1/' $f; done`
		)
		byHand := func(prepare, show string) string {
			return w.Sh(fmt.Sprintf(`rm -rf ~/ours ~/theirs; cp -a . ~/ours; cp -a "$(nd7 workspace path a)" ~/theirs
					{ for side in ~/theirs ~/ours; do cd $side; %s; done; git -c merge.directoryRenames=false pull --no-rebase --no-edit ~/theirs; } > /dev/null 2>&1; %s`, prepare, show)).Out
		}
		wantIndex, wantFiles := byHand("git reset --hard; git clean -fd", index), byHand("git add -A; git commit -m rest", files)
		state := "git for-each-ref; " + index + "; " + files
		before := w.Sh(state).Out

		result := w.ND7("workspace", "apply", "a", "--yes").Says("the workspace a to")
		t.Log(result.Out, result.Err)
		w.Sh(index).Prints(wantIndex)
		w.Sh(files).Prints(wantFiles)
		applied := w.Sh(state).Out
		w.ND7("workspace", "apply", "a", "--yes").Says("the workspace a to")
		w.Sh(state).Prints(applied)
		if !strings.Contains(result.Err, "nothing to apply") {
			w.ND7("undo", "--yes", "--to", "1").OK()
			w.Sh(state).Prints(before)
		}
	})
}
