package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestCheckpointsCloneWhereTheFileSystemCan(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Need("mkfs.xfs")
	w.Sh("truncate -s 320M ~/image && mkfs.xfs -q ~/image").OK()
	w.MountAt("~/volume", "-o loop ~/image")
	w.Setenv("ND7_TEST_HOME=" + w.Mkdir("~/volume/home"))
	w.Dir = w.Mkdir("~/volume/project")
	const used = "sync; df --output=used -m . | tail -1"
	before := w.Sh("head -c 40000000 /dev/urandom > data; sha256sum data").OK().Out
	size := harness.Number(w.Sh, used)()
	w.RunWithUndo("printf changed | dd of=data conv=notrunc status=none").OK().Says("1 changed")
	if grown := harness.Number(w.Sh, used)() - size; grown > 10 {
		t.Errorf("two checkpoints of 40 MB took %v MB", grown)
	}
	w.ND7("checkpoints", "--prune").OK()
	w.ND7("undo", "--yes").OK()
	w.Sh("sha256sum data").Prints(before)
}
