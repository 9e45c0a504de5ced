package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/hook"
)

// A routed command reads the agent's snapshot of the shell twice: once before it is handed over, and once after.
func BenchmarkSnapshot(b *testing.B) {
	for _, shell := range []string{"bash", "zsh"} {
		for _, functions := range []int{100, 2000} {
			b.Run(fmt.Sprint(shell, "/", functions), func(b *testing.B) {
				w := usedProject(b)
				w.Need(shell)
				w.Setenv("SHELL=" + strings.TrimSpace(w.Sh("command -v "+shell).Out))
				var snapshot strings.Builder
				for n := range functions {
					fmt.Fprintf(&snapshot, "f%d () {\n%s}\n", n, strings.Repeat("  if [ -n \"$1\" ]; then echo \"${1%/*}\" | cat; fi\n", 10))
				}
				source := "source " + w.Write("snapshot.sh", snapshot.String()) + " && "
				routed := source + hook.Router{Exit: w.Bin + "/nd7-exec"}.Prelude(":")
				s := w.Start()
				m := medians(5, timed(s.Floor, 5, "/dev/null", shell, "-c", source+":"), timed(s.Floor, 5, "/dev/null", shell, "-c", routed))
				b.ReportMetric(float64(snapshot.Len())/1024, "KiB")
				b.ReportMetric(m[0], "ms-unrouted")
				b.ReportMetric(m[1], "ms-routed")
			})
		}
	}
}
