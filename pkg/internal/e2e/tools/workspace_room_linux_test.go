package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAWorkspaceIsMadeOnlyIfItFits(t *testing.T) {
	harness.NeedRoot(t)
	const used = "sync -f .; df --output=used -m . | tail -1"
	t.Run("copies", func(t *testing.T) {
		w := newWorkspace(t)
		w.MountAt("~/volume", "-t tmpfs -o size=20m,nr_inodes=1000 none")
		w = harness.NewIn(t, w.Path("~/volume"))
		w.Sh("head -c 12000000 /dev/zero > data").OK()
		w.Run("true", "--workspace", "a").Fails(125, "the copy needs 1")
		w.Sh("! ls -d ~/.nd7-workspaces/*/a && rm data && mkdir many && cd many && touch $(seq 600)").OK()
		w.Run("true", "--workspace", "a").Fails(125, "has inodes for")
		w.Sh("rm -r many && truncate -s 100M sparse").OK()
		w.Run("test -s sparse", "--workspace", "a").OK()
	})
	t.Run("clones", func(t *testing.T) {
		w := newWorkspace(t)
		w.Need("mkfs.xfs")
		w.Sh("truncate -s 320M ~/image && mkfs.xfs -q ~/image").OK()
		w.MountAt("~/volume", "-o loop ~/image")
		w = harness.NewIn(t, w.Path("~/volume"))
		// The first copy would fit without clones, and the second would not.
		for _, name := range []string{"a", "b"} {
			before := w.Sh("mkdir -p node_modules && yes " + name + " | head -c 70000000 > node_modules/" + name + " && cksum node_modules/*").OK().Out
			size := harness.Number(w.Sh, used)()
			w.Run("cksum node_modules/* && printf changed | dd of=node_modules/a conv=notrunc status=none", "--workspace", name).OK().Says(before)
			w.Sh("cksum node_modules/*").Prints(before)
			if grown := harness.Number(w.Sh, used)() - size; grown > 10 {
				t.Errorf("the workspace %s took %v MB", name, grown)
			}
		}
	})
}
