package e2e

import (
	"fmt"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTwoSessionsShareAProjectsCheckpoints(t *testing.T) {
	w := harness.BusyRepository(t)
	before := w.Sh(harness.GitState).Out
	sessions := []*harness.Session{w.Start("--undo"), w.Start("--undo")}
	var work sync.WaitGroup
	for i, s := range sessions {
		work.Go(func() {
			for n := range 15 {
				s.Command(fmt.Sprintf("head -c 5000 /dev/urandom > file%d; echo %d >> tracked", i, n)).OK()
			}
		})
	}
	w.ND7("checkpoints", "--prune").OK()
	work.Wait()
	w.CheckpointAfter("file1; echo")
	w.ND7("diff").Fails(1, "2 sessions are running")
	w.ND7("diff", "--session", sessions[1].PID).OK().Says("file0 (", "file1")
	for _, s := range sessions {
		s.End().OK().Lacks("not taken")
	}
	w.ND7("checkpoints", "--prune").OK()
	w.ND7("undo", "--yes", "--all", "--session", sessions[0].PID).OK()
	w.Sh(harness.GitState).Prints(before)
}

func TestAKilledSessionOrUndoLeavesAllUsable(t *testing.T) {
	w := harness.BusyRepository(t)
	w.Sh("mkdir many && cd many && for i in $(seq 1500); do echo $i > $i; done").OK()
	before := w.Sh(harness.GitState).Out
	s := w.Start("--undo")
	s.Floor("rm -rf many tracked").OK()
	w.Must(s.Process.Process.Kill())
	s.End()
	w.ND7("undo", "--yes").OK().Says("has no last checkpoint", "leave    tracked: it is uncertain", "--all")
	undo := w.Cmd("nd7", "undo", "--yes", "--all")
	w.Must(undo.Start())
	w.Eventually("the undo has begun", func() bool { return w.Exists("many/10") })
	w.Must(undo.Process.Kill())
	_ = undo.Wait() // It was killed, or had just finished.
	w.ND7("undo", "--yes", "--all").OK()
	w.Sh(harness.GitState).Prints(before)
}

func TestUndoOnAFullDiskChangesNothing(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.MountAt("~/project", "-t tmpfs -o size=3m tmpfs")
	w.MountAt("~/.nd7/checkpoints", "-t tmpfs -o size=8m,mode=700 tmpfs")
	const state = "sha256sum data small"
	before := w.Sh("head -c 2000000 /dev/urandom > data; echo small > small; " + state).OK().Out
	w.RunWithUndo("echo short > data; rm small").OK()

	w.Sh("head -c 2000000 /dev/zero > filler").OK()
	w.ND7("undo", "--yes").Exits(1).Says("nothing was changed", "data: no space left")
	w.Sh("cat data; ls -A").Prints("short\ndata\nfiller\n")

	w.Sh("rm filler; cat /dev/zero > ~/.nd7/checkpoints/filler")
	w.ND7("undo", "--yes").Exits(1).Says("no space left")
	w.RunWithUndo("echo started").OK().Says("started", "undo is off")
	w.Sh("rm ~/.nd7/checkpoints/filler").OK()
	w.ND7("undo", "--yes").OK()
	w.Sh(state).Prints(before)
}

func TestUndoWithLittleRoomFinishesOrChangesNothing(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.Repository(t)
	w.MountAt("~/volume", "-t tmpfs -o size=100m tmpfs")
	w.Setenv("ND7_TEST_HOME=" + w.Mkdir("~/volume/home"))
	w.Sh("cp -a . ~/volume/project").OK()
	w.Dir = w.Path("~/volume/project")
	const state = "git for-each-ref; git status --porcelain; cat sub/file; find . -name '*before-undo*'"
	before := w.Sh(state).OK().Out
	s := w.Start("--undo")
	s.Floor("echo more >> sub/file && touch new && git add -A && git commit -qm session").OK()
	const leave = "cat /dev/zero > ~/volume/filler; truncate -s -%d ~/volume/filler"
	w.Sh(fmt.Sprintf(leave, 5<<20)).OK()
	s.End().OK()
	damaged := w.Sh(state).OK().Out
	w.Sh(fmt.Sprintf(leave, 24<<10)).OK()
	w.ND7("undo", "--yes").Exits(1).Says("no space left")
	w.Sh(fmt.Sprintf(leave, 5<<20)).OK()
	w.Sh(state).Prints(damaged)
	w.ND7("undo", "--yes").OK().Lacks("leave")
	w.Sh(state + "; git fsck --no-dangling").OK().Prints(before)
}

// APFS refuses such a name.
func TestUndoRestoresANameThatIsNotUTF8(t *testing.T) {
	w := newWorkspace(t)
	w.Write("caf\xe9", "odd\n")
	w.RunWithUndo("rm caf*").OK().Says("1 deleted")
	w.ND7("diff", "--json").OK().Says(`"path_base64": "Y2Fm6Q=="`)
	w.ND7("undo", "--yes").OK()
	w.Holds("caf\xe9", "odd\n")
}
