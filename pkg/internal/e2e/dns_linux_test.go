package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestLookupsOverTCP(t *testing.T) {
	w := newWorkspace(t)
	internet := w.Online()
	s := w.Start("--network", "filter", "--host", "tcp.example")
	for _, do := range s.Profiles() {
		do("RES_OPTIONS=use-vc " + harness.Curl("--noproxy '*' https://tcp.example")).OK().Says(harness.Greeting)
		do("RES_OPTIONS=use-vc getent hosts refused-tcp.example").Exits(2)
	}
	if internet.LookedUp("refused-tcp.example") {
		t.Error("a refused name was looked up")
	}
}

func TestAGrantOfPort53LeadsToItsServer(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	server := w.Serve("tcp", harness.PublicHost+":53")
	s := w.Start("--connect", server, "--host", "beside.example")
	s.Command(helper("dial", "tcp", server)).OK()
	s.Command("RES_OPTIONS=use-vc getent hosts beside.example").OK()
}
