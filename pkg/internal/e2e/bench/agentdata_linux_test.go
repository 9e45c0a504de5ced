package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// BenchmarkStartWithAgentData times a session beside 100 other projects, with a total of conversations and of prompts.
func BenchmarkStartWithAgentData(b *testing.B) {
	var measurements []func() float64
	sizes := []int{0, 10000}
	for _, size := range sizes {
		w := usedProject(b)
		var history strings.Builder
		for n := range size {
			dir := fmt.Sprint("~/other", n%100)
			w.WriteTranscript(dir, fmt.Sprintf("%08d%s", n, harness.OtherConversation[8:]), "go")
			history.WriteString(w.HistoryLine(dir, strings.Repeat("word ", 20)))
		}
		w.Write("~/.claude/history.jsonl", history.String())
		measurements = append(measurements, timed(w.Sh, 3, "/dev/null", w.Bin+"/nd7", "run", "--quiet", "true"))
	}
	for i, ms := range medians(5, measurements...) {
		b.ReportMetric(ms, fmt.Sprintf("ms/start-with-%d", sizes[i]))
	}
}
