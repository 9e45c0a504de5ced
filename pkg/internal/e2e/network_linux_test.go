package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

func TestHTTPSReachesPort443AndNothingElse(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	other := w.Serve("tcp", harness.PublicHost+":0")
	udp, err := net.ListenPacket("udp", harness.PublicHost+":443")
	w.Must(err)
	defer udp.Close()
	s := w.Start("--network", "https")
	for _, host := range []string{harness.PublicHost, "[" + harness.PublicV6 + "]", "six.example", "private.example", "listed.example"} {
		s.Floor(harness.Curl("https://" + host)).OK().Prints(harness.Greeting)
	}
	s.Floor(harness.Curl("https://missing.example")).Exits(6).Says("Could not resolve")
	for _, host := range []string{"localhost", "loop.example", "[::1]", "0.0.0.0"} {
		w.Sh(harness.Curl("-k https://" + host)).OK()
		s.Floor(harness.Curl("-k https://" + host)).Refused(harness.Disconnected)
	}
	w.Sh(helper("dial", "tcp", other)).OK()
	s.Floor(helper("dial", "tcp", other)).Refused(harness.NoListener)

	send := "echo %s > /dev/udp/" + harness.PublicHost + "/443"
	s.Floor(fmt.Sprintf(send, "inside"))
	w.Sh(fmt.Sprintf(send, "outside")).OK()
	first := make([]byte, 16)
	if n, _, err := udp.ReadFrom(first); err != nil || string(first[:n]) != "outside\n" {
		t.Errorf("the first datagram was %q: %v", first[:n], err)
	}
}

func TestTheFilterCannotBeBypassed(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	s := w.Start("--without", "all", "--network", "filter", "--host", "*.ok.example", "--host", "https://LISTED.example./path", "--host", "bücher.example")
	for _, direct := range []string{"", "--noproxy '*' "} {
		for _, host := range []string{"a.b.ok.example", "six.ok.example", "listed.example", "xn--bcher-kva.example"} {
			s.Floor(harness.Curl(direct + "https://" + host)).OK()
		}
		for _, attempt := range []string{
			"https://ok.example", "https://api.anthropic.com", "https://private.ok.example", "https://loop.ok.example", "https://" + harness.PublicHost,
			"--connect-to evil.example:443:a.ok.example:443 https://evil.example", "--resolve evil.example:443:" + harness.PublicHost + " https://evil.example",
		} {
			s.Floor(harness.Curl(direct+attempt)).Refused(harness.Disconnected, harness.Unresolved).Lacks(harness.Greeting)
		}
	}
	s.Floor(harness.Curl("-v https://no.example")).Says("403", "nd7 allow --host no.example --session "+s.PID)
	s.Allow("--connect", "private.ok.example:443").OK()
	s.Floor(harness.Curl("https://private.ok.example")).OK()
	w.Online().Sites.HandleFunc("private.ok.example/stream", stream)
	s.Floor("(curl -sN https://private.ok.example/stream > got; touch ended) >/dev/null 2>&1 &").OK()
	w.Eventually("the stream is open", func() bool { return w.Read("got") == harness.Greeting })
	s.Revoke("--connect", "private.ok.example:443").OK().Lacks("can still")
	w.Eventually("it has been closed", func() bool { return w.Exists("ended") })

	s.Floor(harness.ServeScript(":8000")).OK()
	s.Floor(`exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; printf 'GET http://0.0.0.0:8000/ HTTP/1.1\r\n\r\n' >&3; head -1 <&3`).Prints(harness.Greeting)
}

func stream(rw http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(rw, harness.Greeting)
	rw.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestAHostIsGrantedAndRevokedLive(t *testing.T) {
	w := newWorkspace(t)
	w.Online().Sites.HandleFunc("live.example/stream", stream)
	s := w.Start("--without", "all", "--network", "filter")
	s.Floor(harness.Curl("https://live.example")).Refused()
	s.Allow("--host", "Live.Example.").OK().Lacks("not Write")
	s.Floor(harness.Curl("https://live.example")).OK()
	s.Floor("for p in none '*'; do (curl -sN --noproxy \"$p\" https://live.example/stream >> got; echo >> ended) & done >/dev/null 2>&1").OK()
	w.Eventually("both streams are open", func() bool { return w.Read("got") == harness.Greeting+harness.Greeting })
	w.Absent("ended")
	s.Revoke("--host", "live.example").OK()
	w.Eventually("both have been closed", func() bool { return w.Read("ended") == "\n\n" })
	s.Floor(harness.Curl("https://live.example")).Refused()
	s.Floor(harness.Curl("--noproxy '*' https://live.example")).Refused(harness.Unresolved)
}

func TestTheLoopbackIsPrivate(t *testing.T) {
	w := newWorkspace(t)
	users := w.Serve("tcp", "[::1]:0")
	port := harness.Port(users)
	s := w.Start()
	s.Command(helper("dial", "tcp", users)).Refused(harness.NoListener)
	s.Command(harness.ServeScript("127.0.0.1:" + port)).OK()
	s.Floor(helper("dial", "tcp", "localhost:"+port)).OK()
	s.Allow("--connect", port).Fails(1, "in use inside the session")
	s.Allow("--listen", port+":"+port).Fails(1, "in use on this machine")
	w.ND7("status").Says("no live grants")
	s.Command("kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done").OK()
	s.Allow("--connect", port).OK()
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		s.Floor(helper("dial", "tcp", host+":"+port)).OK()
	}
	s.Floor(helper("dial", "tcp", harness.PublicHost+":"+port)).Refused(harness.Disconnected)

	mine := freePort(w)
	s.Command(harness.ServeScript("[::1]:" + mine)).OK()
	w.Sh(helper("dial", "tcp", "localhost:"+mine)).Refused(harness.NoListener)
	s.Allow("--listen", mine).OK()
	w.Sh(helper("dial", "tcp", "127.0.0.1:"+mine) + " && " + helper("dial", "tcp", "[::1]:"+mine)).OK()
	w.Sh(helper("dial", "tcp", harness.PublicHost+":"+mine)).Refused(harness.NoListener)
	s.Allow("--connect", mine).Fails(1, "both out of the session and into it")
	s.Revoke("--listen", mine).OK()
	w.Sh(helper("dial", "tcp", "localhost:"+mine)).Refused(harness.NoListener)
	s.Command(harness.ServeScript(":80")).OK()
}

func TestConnectReachesOneMachine(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	port := harness.Port(w.Serve("tcp", ":0"))
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { _, _ = io.Copy(rw, r.Body) }))
	web.Listener, _ = net.Listen("tcp", harness.PublicHost+":0")
	web.Start()
	defer web.Close()
	for _, mode := range []string{"off", "filter"} {
		s := w.Start("--network", mode, "--connect", "db.example:"+port, "--connect", "["+harness.PublicV6+"]:"+port, "--connect", web.Listener.Addr().String())
		s.Floor(helper("dial", "tcp", "db.example:"+port)).OK()
		s.Floor(helper("dial", "tcp", "["+harness.PublicV6+"]:"+port)).OK()
		s.Floor(helper("dial", "tcp", "203.0.113.99:"+port)).Refused(harness.Disconnected)
		s.Floor(helper("dial", "tcp", "localhost:"+port)).Refused(harness.Disconnected)
		s.Floor(harness.Curl("https://db.example")).Refused(harness.NoListener)
		s.Floor(harness.Curl("-d posted " + web.URL)).OK().Prints("posted")
	}
}

func TestTheUsersOwnProxyIsChained(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	port, saw := w.UpstreamProxy(proxy.Credentials{User: "me", Password: secret}, 0)
	w.Setenv(fmt.Sprintf("HTTPS_PROXY=http://me:%s@127.0.0.1:%d", secret, port), "NO_PROXY=.direct.example")
	for _, mode := range []string{"https", "filter"} {
		via, direct := mode+".via.example", mode+".direct.example"
		w.Run("env; "+harness.Curl("https://"+via+" https://"+direct), "--network", mode, "--host", via, "--host", direct).OK().Says(harness.Greeting + harness.Greeting).Lacks(secret)
		if !saw(via) || saw(direct) {
			t.Errorf("%s: the user's proxy saw %s: %v, and %s: %v", mode, via, saw(via), direct, saw(direct))
		}
	}
	w.Setenv("HTTPS_PROXY=socks5://127.0.0.1:1")
	w.Run("true").Fails(125, "HTTPS_PROXY")
	w.Run("true", "--network", "off").OK()
}
