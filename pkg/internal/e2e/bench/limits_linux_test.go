package bench

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// BenchmarkOvershoot reports how far beyond a limit a program is, which fills memory as fast as one core can, when nd7 decides to kill it.
func BenchmarkOvershoot(b *testing.B) {
	const limit, runs = 512, 21
	w := usedProject(b)
	had := regexp.MustCompile(`command had (\d+) MiB`)
	var beyond []int
	for range runs {
		match := had.FindStringSubmatch(w.Run(harness.HoldMemory(1000, "held"), "--memory", strconv.Itoa(limit)+"MiB").Exits(137).Err)
		mebibytes, err := strconv.Atoi(match[1])
		w.Must(err)
		beyond = append(beyond, mebibytes-limit)
	}
	slices.Sort(beyond)
	b.ReportMetric(float64(beyond[runs/2]), "median-MiB")
	b.ReportMetric(float64(beyond[runs-1]), "most-MiB")
}
