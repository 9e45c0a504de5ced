package bench

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func serveGibibyte(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(1<<30))
	for i, chunk := 0, make([]byte, 1<<20); i < 1<<10; i++ {
		_, _ = w.Write(chunk)
	}
}

func BenchmarkDownload(b *testing.B) {
	w := benchWorkspace(b)
	w.Online().Sites.HandleFunc("big.example/", serveGibibyte)
	download := harness.Curl("-o /dev/null -w '%{speed_download}' https://big.example")
	m := medians(5, harness.Number(w.Sh, download), harness.Number(w.Start("--network", "https").Floor, download), harness.Number(w.Start("--network", "filter", "--host", "big.example").Floor, download))
	b.ReportMetric(m[0]/(1<<20), "direct-MiB/s")
	b.ReportMetric(100*m[1]/m[0], "https-%")
	b.ReportMetric(100*m[2]/m[0], "filter-%")
}

func BenchmarkConnections(b *testing.B) {
	w := benchWorkspace(b)
	server := w.Serve("tcp", harness.PublicHost+":0")
	s := w.Start("--connect", server)
	connect := helper("connections", server, "1000", "close")
	m := medians(5, harness.Number(w.Sh, connect), harness.Number(s.Floor, connect))
	b.ReportMetric((m[1]-m[0])/1e6, "added-ms")
	w.Online()
	fetch := helper("fetches", "https://many.example", "300")
	m = medians(5, harness.Number(w.Sh, fetch), harness.Number(w.Start("--network", "https").Floor, fetch), harness.Number(w.Start("--network", "filter", "--host", "many.example").Floor, fetch))
	b.ReportMetric((m[1]-m[0])/1e6, "added-ms-https")
	b.ReportMetric((m[2]-m[0])/1e6, "added-ms-filter")
	s.Floor(helper("connections", server, "1000", "hold") + " >held 2>&1 & until [ -s held ]; do sleep 0.1; done").OK()
	b.ReportMetric(field(w, "/proc/"+s.PID+"/status", "VmRSS")/1024, "MiB-with-1000-open")
}

func BenchmarkSecret(b *testing.B) {
	w := benchWorkspace(b)
	for _, host := range []string{"secret.example", "h2.secret.example"} {
		w.Online().Sites.HandleFunc(host+"/big", serveGibibyte)
	}
	w.Setenv("TOKEN=" + secret)
	s := w.Start("--secret", "TOKEN@secret.example,h2.secret.example")
	const header = `-H "Authorization: Bearer $TOKEN" `
	for name, host := range map[string]string{"http1": "secret.example", "http2": "h2.secret.example"} {
		download := harness.Curl(header + "-o /dev/null -w '%{speed_download}' https://" + host + "/big")
		m := medians(5, harness.Number(w.Sh, download), harness.Number(s.Floor, download))
		b.ReportMetric(m[0]/(1<<20), name+"-direct-MiB/s")
		b.ReportMetric(100*m[1]/m[0], name+"-%")
		// One curl keeps its connection. This is the median of its requests.
		requests := harness.Curl(header+`-w '%{stderr}%{time_total}\n' 'https://`+host+"/[1-501]'") + " 2>&1 >/dev/null | sort -n | sed -n 251p"
		m = medians(5, harness.Number(w.Sh, requests), harness.Number(s.Floor, requests))
		b.ReportMetric((m[1]-m[0])*1e3, name+"-added-ms")
	}
}
