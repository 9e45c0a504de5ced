package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const greeting = harness.Greeting

func curl(args string) string { return "curl -sS --max-time 30 " + args }

const javaClient = `import javax.net.ssl.*; import java.security.cert.*; import java.security.KeyStore;
class Get { public static void main(String[] a) throws Exception {
  var store = KeyStore.getInstance("JKS"); store.load(null);
  store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(new java.io.FileInputStream(System.getenv("SSL_CERT_FILE"))));
  var trust = TrustManagerFactory.getInstance("PKIX"); trust.init(store);
  var tls = SSLContext.getInstance("TLS"); tls.init(null, trust.getTrustManagers(), null); SSLContext.setDefault(tls);
  new java.net.URL(a[0]).openStream().transferTo(System.out); } }`

func TestEachClientInEachMode(t *testing.T) {
	for mode, reaches := range map[string][2]bool{"https": {true, true}, "filter": {true, false}, "off": {false, false}} {
		t.Run(mode, func(t *testing.T) {
			w := repository(t)
			w.Need("curl", "node", "java")
			w.Write("Get.java", javaClient)
			w.Sh("git clone -q --bare . ~/site/repo.git && git -C ~/site/repo.git update-server-info && javac Get.java").OK()
			internet := w.Online()
			listed, other := "listed."+mode+".example", "other."+mode+".example"
			s := w.Start("--network", mode, "--host", listed)
			for i, host := range []string{listed, other} {
				internet.Sites.Handle(host+"/repo.git/", http.FileServer(http.Dir(w.Path("~/site"))))
				url := "https://" + host + "/"
				for _, client := range []string{
					curl(url), curl("--noproxy '*' " + url), helper("get", url), "java Get " + url,
					"git clone -q " + url + "repo.git $(mktemp -d) && echo greetings",
					`node -e 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))' ` + url,
				} {
					if r := s.Command(client); reaches[i] {
						r.OK().Prints(greeting)
					} else {
						r.Refused(harness.Unresolved, "Forbidden", `Proxy response \(403\)`)
					}
				}
				if internet.LookedUp(host) != reaches[i] {
					t.Errorf("a lookup of %s left the session: %v", host, !reaches[i])
				}
			}
		})
	}
}

func TestHTTPSReachesPort443AndNothingElse(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	other := w.Serve("tcp", harness.PublicHost+":0")
	udp, err := net.ListenPacket("udp", harness.PublicHost+":443")
	w.Must(err)
	defer udp.Close()
	s := w.Start()
	for _, host := range []string{harness.PublicHost, "[" + harness.PublicV6 + "]", "six.example", "private.example", "listed.example"} {
		s.Floor(curl("https://" + host)).OK().Prints(greeting)
	}
	s.Floor(curl("https://missing.example")).Exits(6).Says("Could not resolve")
	for _, host := range []string{"localhost", "loop.example", "[::1]", "0.0.0.0"} {
		w.Sh(curl("-k https://" + host)).OK()
		s.Floor(curl("-k https://" + host)).Refused(harness.Disconnected)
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
			s.Floor(curl(direct + "https://" + host)).OK()
		}
		for _, attempt := range []string{
			"https://ok.example", "https://api.anthropic.com", "https://private.ok.example", "https://loop.ok.example", "https://" + harness.PublicHost,
			"--connect-to evil.example:443:a.ok.example:443 https://evil.example", "--resolve evil.example:443:" + harness.PublicHost + " https://evil.example",
		} {
			s.Floor(curl(direct+attempt)).Refused(harness.Disconnected, harness.Unresolved).Lacks(greeting)
		}
	}
	s.Floor(curl("-v https://no.example")).Says("403", "nd7 allow --host no.example --session "+s.PID)
	s.Allow("--connect", "private.ok.example:443").OK()
	s.Floor(curl("https://private.ok.example")).OK()
	w.Online().Sites.HandleFunc("private.ok.example/stream", stream)
	s.Floor("(curl -sN https://private.ok.example/stream > got; touch ended) >/dev/null 2>&1 &").OK()
	w.Eventually("the stream is open", func() bool { return w.Read("got") == greeting })
	s.Revoke("--connect", "private.ok.example:443").OK().Lacks("can still")
	w.Eventually("it has been closed", func() bool { return w.Exists("ended") })

	s.Floor(serve(":8000")).OK()
	s.Floor(`exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; printf 'GET http://0.0.0.0:8000/ HTTP/1.1\r\n\r\n' >&3; head -1 <&3`).Prints(greeting)
}

func stream(rw http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(rw, greeting)
	rw.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestAHostIsGrantedAndRevokedLive(t *testing.T) {
	w := newWorkspace(t)
	w.Online().Sites.HandleFunc("live.example/stream", stream)
	s := w.Start("--without", "all", "--network", "filter")
	s.Floor(curl("https://live.example")).Refused()
	s.Allow("--host", "Live.Example.").OK().Lacks("not Write")
	s.Floor(curl("https://live.example")).OK()
	s.Floor("for p in none '*'; do (curl -sN --noproxy \"$p\" https://live.example/stream >> got; echo >> ended) & done >/dev/null 2>&1").OK()
	w.Eventually("both streams are open", func() bool { return w.Read("got") == greeting+greeting })
	w.Absent("ended")
	s.Revoke("--host", "live.example").OK()
	w.Eventually("both have been closed", func() bool { return w.Read("ended") == "\n\n" })
	s.Floor(curl("https://live.example")).Refused()
	s.Floor(curl("--noproxy '*' https://live.example")).Refused(harness.Unresolved)
}

func TestTheLoopbackIsPrivate(t *testing.T) {
	w := newWorkspace(t)
	users := w.Serve("tcp", "[::1]:0")
	port := harness.Port(users)
	s := w.Start()
	s.Command(helper("dial", "tcp", users)).Refused(harness.NoListener)
	s.Command(serve("127.0.0.1:" + port)).OK()
	s.Floor(helper("dial", "tcp", "localhost:"+port)).OK()
	s.Allow("--connect", port).Fails(1, "in use inside the session")
	s.Allow("--listen", port).Fails(1, "in use on this machine")
	w.ND7("status").Says("no live grants")
	s.Command("kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done").OK()
	s.Allow("--connect", port).OK()
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		s.Floor(helper("dial", "tcp", host+":"+port)).OK()
	}
	s.Floor(helper("dial", "tcp", harness.PublicHost+":"+port)).Refused(harness.Disconnected)

	mine := freePort(w)
	s.Command(serve("[::1]:" + mine)).OK()
	w.Sh(helper("dial", "tcp", "localhost:"+mine)).Refused(harness.NoListener)
	s.Allow("--listen", mine).OK()
	w.Sh(helper("dial", "tcp", "127.0.0.1:"+mine) + " && " + helper("dial", "tcp", "[::1]:"+mine)).OK()
	w.Sh(helper("dial", "tcp", harness.PublicHost+":"+mine)).Refused(harness.NoListener)
	s.Allow("--connect", mine).Fails(1, "both out of the session and into it")
	s.Revoke("--listen", mine).OK()
	w.Sh(helper("dial", "tcp", "localhost:"+mine)).Refused(harness.NoListener)
	s.Command(serve(":80")).OK()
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
		s.Floor(curl("https://db.example")).Refused(harness.NoListener)
		s.Floor(curl("-d posted " + web.URL)).OK().Prints("posted")
	}
}

// upstream is a user's own proxy, which allows port 443.
func upstream(w *harness.Workspace, login proxy.Credentials, owner int) (port uint16, saw func(host string) bool) {
	var seen sync.Map
	gate := &proxy.Proxy{
		Policy:  func() (*policy.Policy, error) { return &policy.Policy{Network: policy.NetworkHTTPS}, nil },
		Observe: func(t proxy.Target, _ *proxy.Refusal) { seen.Store(t.Host, true) },
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.T.Cleanup(func() { _ = l.Close() })
	go gate.ServeProxy(l, login.Authenticator(owner))
	return l.Addr().(*net.TCPAddr).AddrPort().Port(), func(host string) bool {
		_, ok := seen.Load(host)
		return ok
	}
}

func TestTheUsersOwnProxyIsChained(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	port, saw := upstream(w, proxy.Credentials{User: "me", Password: secret}, 0)
	w.Setenv(fmt.Sprintf("HTTPS_PROXY=http://me:%s@127.0.0.1:%d", secret, port), "NO_PROXY=.direct.example")
	for _, mode := range []string{"https", "filter"} {
		via, direct := mode+".via.example", mode+".direct.example"
		w.Run("env; "+curl("https://"+via+" https://"+direct), "--network", mode, "--host", via, "--host", direct).OK().Says(greeting + greeting).Lacks(secret)
		if !saw(via) || saw(direct) {
			t.Errorf("%s: the user's proxy saw %s: %v, and %s: %v", mode, via, saw(via), direct, saw(direct))
		}
	}
	w.Setenv("HTTPS_PROXY=socks5://127.0.0.1:1")
	w.Run("true").Fails(125, "HTTPS_PROXY")
	w.Run("true", "--network", "off").OK()
}

// This is the proxy as macOS has it: on the machine's loopback, found by the variables.
func TestASharedProxyServesOnlyItsSession(t *testing.T) {
	w := newWorkspace(t)
	w.Need("lsof", "java")
	w.Online()
	w.Write("Get.java", javaClient)
	login := proxy.NewCredentials()
	ours, saw := upstream(w, login, os.Getpid())
	theirs, _ := upstream(w, proxy.NewCredentials(), background(w, "sleep", "600"))
	for name, value := range proxy.Environment(ours, login, "") {
		w.Setenv(name + "=" + value)
	}
	w.Sh(curl("https://curl.example") + " && java Get.java https://java.example").OK().Prints(greeting + greeting)
	if !saw("curl.example") || !saw("java.example") {
		t.Error("a client bypassed the proxy")
	}
	for _, user := range []string{"", "nd7:" + login.Password + "@"} {
		w.Sh(curl(fmt.Sprintf("-x http://%s127.0.0.1:%d https://curl.example", user, theirs))).Refused("response 407")
	}
}

func TestClaudeInEachMode(t *testing.T) {
	t.Parallel()
	for mode, flags := range map[string][]string{"https": nil, "filter": nil, "off": {"--connect", "off.api.example:443"}} {
		t.Run(mode, func(t *testing.T) {
			w := newWorkspace(t)
			api, host := w.UseClaude(harness.ClaudeVersions[0]), mode+".api.example"
			if mode == "filter" {
				host = "api.anthropic.com" // which here, like every name, is the tests' own server
			}
			w.Online().Sites.Handle(host+"/", api)
			w.Setenv("ANTHROPIC_BASE_URL=https://" + host)
			c := w.StartClaude(api, append(flags, "--network", mode))
			if r := c.Bash(curl("https://claudes.example")); mode == "https" {
				r.OK()
			} else {
				r.Refused(harness.Unresolved)
			}
			c.End().OK()
		})
	}
}

func TestGitPushOverSSH(t *testing.T) {
	harness.NeedRoot(t)
	w := repository(t)
	w.Need("sshd", "ssh-agent")
	w.Online()
	startAgent(w)
	w.Write("~/sshd.conf", "ListenAddress "+harness.PublicHost+"\nPidFile none\nStrictModes no\nHostKey "+w.Path("~/host")+"\nAuthorizedKeysFile "+w.Path("~/.ssh/key.pub")+"\n")
	w.Sh("ssh-keygen -q -t ed25519 -N '' -f ~/host && git init -q --bare ~/remote.git && echo git.example $(cat ~/host.pub) > ~/.ssh/known_hosts").OK()
	background(w, "unshare", "-m", "sh", "-c", "mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec /usr/sbin/sshd -D -f ~/sshd.conf")
	// ssh takes its directory from the account, not from HOME.
	w.Setenv("GIT_SSH_COMMAND=ssh -o BatchMode=yes -o UserKnownHostsFile=" + w.Path("~/.ssh/known_hosts"))
	remote := "tester@git.example:" + w.Path("~/remote.git")
	w.Eventually("sshd answers", func() bool { return w.Sh("git ls-remote "+remote).Code == 0 })
	push := "git push -q " + remote + " main"
	s := w.Start()
	runWithHook(s, push).Says("nd7 allow --preset git-ssh --connect git.example:22")
	s.Allow("--connect", "git.example:22").OK()
	runSuggestion(w, runWithHook(s, push).Says("nd7 allow --preset git-ssh --session"))
	s.Command(push).OK()
	s.Command("cat ~/.ssh/key").Hidden(w.Path("~/.ssh/key")).Lacks("PRIVATE KEY")
	w.Sh("git -C ~/remote.git log --format=%s main").Prints("first\n")
}
