package e2e

import (
	"regexp"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// Each test here has ports of its own, below those that the kernel hands out.

var serverURL = regexp.MustCompile(`http://(localhost:\d+)`)

func addressIn(w *harness.Workspace, text string) string {
	w.T.Helper()
	match := serverURL.FindStringSubmatch(text)
	if match == nil {
		w.T.Fatalf("there is no URL in %s", text)
	}
	return match[1]
}

func TestAServerThatStaysUpBringsThePrompt(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	a := w.StartFakeAgent("")
	// These come first, so a prompt for one of them would come first too.
	w.Write("serve.sh", harness.ServeScript(":4101")+"; kill $(cat pid)\n"+harness.ServeScript(":0")+"\n"+harness.ServeScript("[::1]:4102"))
	a.Enter("sh serve.sh")
	a.Told()
	w.Sh(helper("dial", "tcp", "localhost:4102")).Refused(harness.NoListener)
	a.Answer("y", "listens on port 4102", "--listen 4102")
	w.Eventually("the port is open", func() bool { return w.Sh(helper("dial", "tcp", "127.0.0.1:4102")).Code == 0 })
	w.ND7("status").Says("listen 4102, at http://localhost:4102").Lacks("pending")
	w.ND7("log").Says("--listen 4102: yes").Lacks("--listen 4101")

	w.Write("serve.sh", harness.ServeScript(":4103")+"; (until [ -e end ]; do sleep 0.1; done; kill $(cat pid)) >/dev/null 2>&1 &")
	a.Enter("sh serve.sh")
	a.Expect("listens on port 4103")
	w.Write("end", "")
	a.ExpectNo("listens on port 4103")
	w.ND7("status").Lacks("pending")
}

func TestTwoAgentsServeOnOnePort(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	first := w.Start("--listen", "4130")
	a := w.StartFakeAgent("")
	w.Write("serve.sh", harness.ServeScript(":4130"))
	a.Enter("sh serve.sh")
	a.Told()
	a.Answer("y", "listens on port 4130")
	a.Expect("port 4130 is not free on this machine", "http://localhost:4131")
	w.Sh(helper("dial", "tcp", "localhost:4131")).OK()
	w.Sh(helper("dial", "tcp", "localhost:4130")).Refused(harness.Disconnected)
	first.Command(harness.ServeScript(":4130")).OK()
	w.Sh(helper("dial", "tcp", "localhost:4130")).OK()
	a.Expect("[c] ")
	a.Type("c")
	a.ExpectNo("[c] ")
	a.Enter("true")
	a.Told().Says("http://localhost:4131")
	first.End().OK()
}

func TestATakenPortIsReplacedUnlessItIsNamed(t *testing.T) {
	w := newWorkspace(t)
	taken := harness.Port(w.Serve("tcp", "[::1]:0"))
	s := w.Start("--listen", taken)
	moved := addressIn(w, s.Said().Says("port "+taken+" is not free").Err)
	w.Sh(helper("dial", "tcp", moved)).Refused(harness.Disconnected)
	s.Command(harness.ServeScript(":" + taken)).OK()
	w.Sh(helper("dial", "tcp", moved)).OK()
	w.Run("true", "--listen", taken+":80").Fails(125, "port "+taken+" is in use on this machine")

	s.Command(harness.ServeScript(":81")).OK()
	chosen := freePort(w)
	s.Allow("--listen", chosen+":81").OK().Says("http://localhost:" + chosen)
	w.Sh(helper("dial", "tcp", "localhost:"+chosen)).OK()
	s.Revoke("--listen", chosen+":81").OK()
	w.Sh(helper("dial", "tcp", "localhost:"+chosen)).Refused(harness.NoListener)
	w.Sh(helper("dial", "tcp", addressIn(w, s.Allow("--listen", "81").OK().Err))).OK()
	w.Run("true", "--reduced", "--listen", chosen+":81").Fails(125, "shares your loopback")
}

func TestWithoutAPromptTheCommandThatOpensAServerIsShown(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start("--fail-on-refusal")
	s.Floor(harness.ServeScript(":4160")).OK()
	w.Eventually("nd7 has named the server", func() bool { return regexp.MustCompile(`nd7 allow --listen 4160`).MatchString(s.Said().Err) })
	w.Sh(helper("dial", "tcp", addressIn(w, w.Approve().Says("its server on port 4160").Err))).OK()
	s.End().OK()
}
