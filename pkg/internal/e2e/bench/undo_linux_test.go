package bench

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// timeStart returns the milliseconds until a session's program runs, and the most memory that nd7 run has had by then.
func timeStart(w *harness.Workspace, undo bool) (ms, mib float64) {
	cmd := w.Cmd("nd7", "run", "--undo="+strconv.FormatBool(undo), "sh", "-c", "echo; cat")
	in, err := cmd.StdinPipe()
	w.Must(err)
	out, err := cmd.StdoutPipe()
	w.Must(err)
	began := time.Now()
	w.Must(cmd.Start())
	_, err = io.ReadFull(out, []byte{0})
	w.Must(err)
	ms = time.Since(began).Seconds() * 1e3
	mib = field(w, fmt.Sprintf("/proc/%d/status", cmd.Process.Pid), "VmHWM") / 1024
	w.Must(in.Close())
	w.Must(cmd.Wait())
	return ms, mib
}

func BenchmarkCheckpoints(b *testing.B) {
	for _, copies := range []int{4, 40} {
		b.Run(fmt.Sprint(copies), func(b *testing.B) {
			w := largeProject(b, copies)
			w.Write("~/.nd7/config.yaml", "undo_max_size: 20GiB\n")
			peak := 0.0
			start := func(undo bool) func() float64 {
				return func() float64 {
					ms, mib := timeStart(w, undo)
					peak = max(peak, mib)
					return ms
				}
			}
			after := func(script string, measure func() float64) func() float64 {
				return func() float64 {
					w.Sh(script + "; sync").OK()
					return measure()
				}
			}
			rounds := max(1, 12/copies)
			m := medians(rounds, after("rm -rf ~/copy", timed(w.Sh, 1, os.DevNull, "cp", "-a", ".", w.Path("~/copy"))), after("rm -rf ~/copy ~/.nd7/checkpoints", start(true)))
			b.ReportMetric(m[1], "first-ms")
			b.ReportMetric(m[1]/m[0], "first/cp")
			b.ReportMetric(harness.Number(w.Sh, "du -sm ~/.nd7/checkpoints | cut -f1")(), "store-MiB")

			m = medians(3*rounds+2, timed(w.Sh, 1, os.DevNull, "git", "status"), start(true), start(false))
			b.ReportMetric(m[0], "status-ms")
			b.ReportMetric(m[1], "later-ms")
			b.ReportMetric(m[1]/m[0], "later/status")
			b.ReportMetric((m[1]-m[2])/m[0], "checkpoint/status")
			b.ReportMetric(peak, "peak-MiB")

			plain, undoing := w.Start("--undo=false"), w.Start("--undo")
			command := func(s *harness.Session, pause time.Duration, runs int) func() float64 {
				return func() float64 {
					time.Sleep(pause)
					return timed(s.Floor, runs, os.DevNull, "nd7-exec", "-c", "true")()
				}
			}
			checkpoint := time.Duration(m[1] * float64(time.Millisecond))
			m = medians(10*rounds+1, command(plain, 2*checkpoint, 1), command(undoing, 2*checkpoint, 1))
			b.ReportMetric(m[1]/m[0], "command-with/without")
			// The second of each pair runs while the checkpoint after the first is being taken.
			m = medians(5*rounds+4, command(plain, 2*checkpoint, 1), command(plain, 30*time.Millisecond, 3), command(undoing, 0, 1), command(undoing, 30*time.Millisecond, 3))
			b.ReportMetric(m[3]/m[1], "command-during/without")
		})
	}
}

// BenchmarkUndo brings back a project whose files have all been deleted.
func BenchmarkUndo(b *testing.B) {
	w := largeProject(b, 4)
	copying := timed(w.Sh, 1, os.DevNull, "cp", "-a", ".", w.Path("~/copy"))()
	w.RunWithUndo("rm -r *").OK()
	undo := w.Cmd("nd7", "undo", "--yes")
	began := time.Now()
	w.Must(undo.Run())
	b.ReportMetric(time.Since(began).Seconds()*1e3, "undo-ms")
	b.ReportMetric(copying, "cp-ms")
	b.ReportMetric(float64(undo.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	w.Sh("git status --porcelain").OK().Prints("")
}
