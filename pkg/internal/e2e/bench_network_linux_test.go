package e2e

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func BenchmarkDownload(b *testing.B) {
	w := benchWorkspace(b)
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
	w := benchWorkspace(b)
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
