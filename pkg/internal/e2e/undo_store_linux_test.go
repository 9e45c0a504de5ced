package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAHugeGrantIsLeftOutAndNamed(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.MountAt("~/huge", "-t tmpfs -o nr_inodes=0 tmpfs")
	w.Write("file", "text")
	w.Sh("cd ~/huge; seq 100001 | xargs touch").OK()
	w.RunWithUndo("rm file", "--write", w.Path("~/huge")).OK().Says("huge (too large)", "1 deleted")
	w.ND7("undo", "--yes").OK()
	w.Holds("file", "text")
}

func TestAFileForWhichTheDiskHasNoRoomIsNamed(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.MountAt("~/.nd7/checkpoints", "-t tmpfs -o size=4m,mode=700 tmpfs")
	w.Sh("head -c 5000000 /dev/urandom > large; echo text > small").OK()
	w.RunWithUndo("rm small").OK().Says("large (4.8 MiB, no room on the disk)")
	const files = "find ~/.nd7/checkpoints -type f -name '*.*' ! -name '*.jsonl' | sort"
	before := w.Sh("cat /dev/zero > ~/.nd7/checkpoints/filler; echo new > added; " + files).Out
	w.RunWithUndo("true").OK().Says("undo is off", "no space left")
	w.Sh(files).Prints(before)
	w.Sh("rm ~/.nd7/checkpoints/filler").OK()
	w.ND7("undo", "--yes").OK()
	w.Holds("small", "text\n")
}

func TestAGrantToASuspendedSessionIsCoveredWhenItContinues(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/live/a", "the user's")
	s := w.Start("--undo")
	w.Must(s.Process.Process.Signal(syscall.SIGSTOP))
	s.Allow("--write", w.Path("~/live")).OK().Says("undo may miss")
	w.Must(s.Process.Process.Signal(syscall.SIGCONT))
	w.Eventually("there is a checkpoint of the grant", func() bool { return strings.Contains(w.ND7("checkpoints", "--json").Out, `"grant"`) })
	s.Command("rm ~/live/a").OK()
	s.End().OK().Says("1 deleted")
}
