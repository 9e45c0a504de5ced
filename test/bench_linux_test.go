package test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/internal/harness"
)

// The benchmarks measure side by side, taking turns, and report medians.
// `make bench` runs each once.

func benchWorld(b *testing.B) *harness.World {
	return harness.NewIn(b, harness.Work(fmt.Sprint(os.Getuid())))
}

// medians calls each of the measurements in turn, for some rounds.
func medians(rounds int, measurements ...func() float64) []float64 {
	all := make([][]float64, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			all[i] = append(all[i], measure())
		}
	}
	var middle []float64
	for _, values := range all {
		slices.Sort(values)
		middle = append(middle, values[len(values)/2])
	}
	return middle
}

// number runs a script that prints a number.
func number(do func(string) harness.Result, script string) func() float64 {
	return func() float64 {
		n, _ := strconv.ParseFloat(strings.TrimSpace(do(script).OK().Out), 64)
		return n
	}
}

// field returns a number from a file of /proc.
func field(w *harness.World, file, name string) float64 {
	_, rest, _ := strings.Cut(w.Read(file), "\n"+name+":")
	var n float64
	_, err := fmt.Sscan(rest, &n)
	w.Must(err)
	return n
}

func BenchmarkDownload(b *testing.B) {
	w := benchWorld(b)
	w.Online().Sites.HandleFunc("big.example/", func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Length", strconv.Itoa(1<<30))
		for i, chunk := 0, make([]byte, 1<<20); i < 1<<10; i++ {
			_, _ = rw.Write(chunk)
		}
	})
	download := curl("-o /dev/null -w '%{speed_download}' https://big.example")
	m := medians(5, number(w.Sh, download), number(w.Start().Floor, download), number(w.Start("--network", "filter", "--host", "big.example").Floor, download))
	b.ReportMetric(m[0]/(1<<20), "direct-MiB/s")
	b.ReportMetric(100*m[1]/m[0], "https-%")
	b.ReportMetric(100*m[2]/m[0], "filter-%")
}

func BenchmarkConnections(b *testing.B) {
	w := benchWorld(b)
	server := w.Serve("tcp", harness.PublicHost+":0")
	s := w.Start("--connect", server)
	connect := helper("connections", server, "1000", "close")
	m := medians(5, number(w.Sh, connect), number(s.Floor, connect))
	b.ReportMetric((m[1]-m[0])/1e6, "added-ms")
	w.Online()
	fetch := helper("fetches", "https://many.example", "300")
	m = medians(5, number(w.Sh, fetch), number(w.Start().Floor, fetch), number(w.Start("--network", "filter", "--host", "many.example").Floor, fetch))
	b.ReportMetric((m[1]-m[0])/1e6, "added-ms-https")
	b.ReportMetric((m[2]-m[0])/1e6, "added-ms-filter")
	s.Floor(helper("connections", server, "1000", "hold") + " >held 2>&1 & until [ -s held ]; do sleep 0.1; done").OK()
	b.ReportMetric(field(w, "/proc/"+s.PID+"/status", "VmRSS")/1024, "MiB-with-1000-open")
}
