package tools

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestChromiumRunsWithItsOwnSandboxOff(t *testing.T) {
	w := newWorkspace(t)
	w.Need("chromium")
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, "<html><body><script>document.write('sum ' + (40 + 2))</script>")
	}))
	t.Cleanup(server.Close)
	browse := `chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking ` +
		`--no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' ` +
		`--disable-component-update --disable-sync --user-data-dir="$(mktemp -d)" --dump-dom ` + server.URL
	w.Sh(browse).OK().Says("sum 42")
	s := w.Start("--network", "off")
	s.Command(browse).Lacks("sum 42")
	s.Allow("--connect", harness.Port(server.Listener.Addr().String())).OK()
	s.Command(browse).OK().Says("sum 42")
}
