package bench

import (
	"fmt"
	"io"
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

// BenchmarkCheckedSecret sends a gibibyte each way through the checks of a limited token, and through the signer of an AWS profile.
func BenchmarkCheckedSecret(b *testing.B) {
	w := benchWorkspace(b)
	const forge, s3 = "limited.example", "s3.bench.amazonaws.com"
	for _, host := range []string{forge, s3} {
		w.Online().Sites.HandleFunc("GET "+host+"/", serveGibibyte)
		w.Online().Sites.HandleFunc("POST "+host+"/", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	}
	w.Online().Sites.HandleFunc("GET "+forge+"/r/info/refs", func(to http.ResponseWriter, _ *http.Request) {
		head := fmt.Sprintf("%040d HEAD\x00symref=HEAD:refs/heads/main\n", 1)
		fmt.Fprintf(to, "001e# service=git-upload-pack\n0000%04x%s003d%040d refs/heads/main\n0000", len(head)+4, head, 1)
	})
	w.Sh(fmt.Sprintf(`git init -q; git remote add origin https://%s/r; printf '0064%040d %040d refs/heads/new0000' > push; truncate -s 1G push`, forge, 0, 1)).OK()
	w.Write("~/.aws/credentials", "")
	w.Write("~/.nd7/config.yaml", `secret_commands: {git@`+forge+`: echo token, "aws:bench": "echo '{\"AccessKeyId\": \"id\", \"SecretAccessKey\": \"key\"}'"}`)
	s := w.Start("--secret", "git@"+forge, "--secret", "aws:bench")
	for name, arguments := range map[string]string{
		"limited": `-u "me:$(printf 'url=https://` + forge + `\n' | GIT_TERMINAL_PROMPT=0 git credential fill 2>/dev/null | sed -n s/^password=//p)" https://` + forge + "/r/git-receive-pack",
		"aws":     `--aws-sigv4 aws:amz:bench:s3 -u "$(grep -som1 'ND7.*' "${AWS_SHARED_CREDENTIALS_FILE:-/}"):key" -H 'X-Amz-Content-Sha256: UNSIGNED-PAYLOAD' https://` + s3 + "/bucket/key",
	} {
		for direction, options := range map[string]string{
			"down": "-w '%{speed_download}' ",
			"up":   "-w '%{speed_upload}' -X POST -T push -H 'Content-Type: application/x-git-receive-pack-request' ",
		} {
			transfer := harness.Curl("-f -o /dev/null " + options + arguments)
			m := medians(5, harness.Number(w.Sh, transfer), harness.Number(s.Floor, transfer))
			b.ReportMetric(100*m[1]/m[0], name+"-"+direction+"-%")
		}
	}
	w.ND7("log").Says("git-receive-pack: 200 (git@", "/bucket/key: 200 (aws:bench)").Lacks("refused")
}
