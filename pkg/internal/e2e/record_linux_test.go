package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Nothing tells the session of these changes, as when nd7 revoke is killed midway.
func TestTheProxyFollowsTheRecord(t *testing.T) {
	w := newWorkspace(t)
	w.Online().Sites.HandleFunc("followed.example/stream", stream)
	service := w.Serve("tcp", "127.0.0.1:0")
	s := w.Start("--without", "all", "--network", "filter")
	s.Allow("--host", "followed.example", "--connect", harness.Port(service)).OK()
	s.Floor(helper("dial", "tcp", service)).OK()
	s.Floor("(curl -sN https://followed.example/stream > got; touch ended) >/dev/null 2>&1 &").OK()
	w.Eventually("the stream is open", func() bool { return w.Read("got") == harness.Greeting })

	pid, _ := strconv.Atoi(s.PID)
	_, err := session.Store{Dir: w.Path("~/.nd7/sessions")}.Update(pid, func(r *session.Record) error {
		r.Policy.Grants = nil
		return nil
	})
	w.Must(err)
	s.Floor(helper("dial", "tcp", service)).Refused(harness.Disconnected, harness.NoListener)
	s.Floor(harness.Curl("https://followed.example")).Refused()
	w.Eventually("the open stream is closed", func() bool { return w.Exists("ended") })
}

func TestWhyAndPolicyAgreeWithTheKernel(t *testing.T) {
	eachABI(t, func(w *harness.Workspace, abi int) {
		socket := w.Serve("unix", w.Path("~/outside/s"))
		service := w.Serve("tcp", "127.0.0.1:0")
		s := w.Start("--reduced")
		for _, c := range []struct{ network, address, limit string }{
			{"unix", socket, "sockets outside can be reached"},
			{"tcp", service, "every TCP port is open"},
		} {
			kernel := s.Command(helper("dial", c.network, c.address)).Code == 0
			why := w.ND7("why", "connect", c.address).Code == 0
			listed := strings.Contains(w.ND7("policy").OK().Out, c.limit)
			if why != kernel || listed != kernel {
				w.T.Errorf("on ABI %d, %s: the kernel allows it: %t; why: %t; policy: %t", abi, c.address, kernel, why, listed)
			}
		}
	})
}
