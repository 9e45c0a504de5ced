package tools

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

const javaClient = `import javax.net.ssl.*; import java.security.cert.*; import java.security.KeyStore;
class Get { public static void main(String[] a) throws Exception {
  var store = KeyStore.getInstance("JKS"); store.load(null);
  store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(new java.io.FileInputStream(System.getenv("SSL_CERT_FILE"))));
  var trust = TrustManagerFactory.getInstance("PKIX"); trust.init(store);
  var tls = SSLContext.getInstance("TLS"); tls.init(null, trust.getTrustManagers(), null); SSLContext.setDefault(tls);
  new java.net.URL(a[0]).openStream().transferTo(System.out); } }`

func TestEachClientInEachMode(t *testing.T) {
	t.Parallel()
	for mode, reaches := range map[string][2]bool{"https": {true, true}, "filter": {true, false}, "off": {false, false}} {
		t.Run(mode, func(t *testing.T) {
			w := harness.Repository(t)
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
					harness.Curl(url), harness.Curl("--noproxy '*' " + url), helper("get", url), "java Get " + url,
					"git clone -q " + url + "repo.git $(mktemp -d) && echo greetings",
					`node -e 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))' ` + url,
				} {
					if r := s.Command(client); reaches[i] {
						r.OK().Prints(harness.Greeting)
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

// This is the proxy as macOS has it: on the machine's loopback, found by the variables.
func TestASharedProxyServesOnlyItsSession(t *testing.T) {
	w := newWorkspace(t)
	w.Need("lsof", "java")
	w.Online()
	w.Write("Get.java", javaClient)
	login := proxy.NewCredentials()
	ours, saw := w.UpstreamProxy(login, os.Getpid())
	theirs, _ := w.UpstreamProxy(proxy.NewCredentials(), w.Background("sleep", "600"))
	for name, value := range proxy.Environment(ours, login, "") {
		w.Setenv(name + "=" + value)
	}
	w.Sh(harness.Curl("https://curl.example") + " && java Get.java https://java.example").OK().Prints(harness.Greeting + harness.Greeting)
	if !saw("curl.example") || !saw("java.example") {
		t.Error("a client bypassed the proxy")
	}
	for _, user := range []string{"", "nd7:" + login.Password + "@"} {
		w.Sh(harness.Curl(fmt.Sprintf("-x http://%s127.0.0.1:%d https://curl.example", user, theirs))).Refused("response 407")
	}
}

func TestGitPushOverSSH(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.Repository(t)
	w.Need("sshd", "ssh-agent")
	w.Online()
	startAgent(w)
	w.Write("~/sshd.conf", "ListenAddress "+harness.PublicHost+"\nPidFile none\nStrictModes no\nHostKey "+w.Path("~/host")+"\nAuthorizedKeysFile "+w.Path("~/.ssh/key.pub")+"\n")
	w.Sh("ssh-keygen -q -t ed25519 -N '' -f ~/host && git init -q --bare ~/remote.git && echo git.example $(cat ~/host.pub) > ~/.ssh/known_hosts").OK()
	w.Background("unshare", "-m", "sh", "-c", "mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec /usr/sbin/sshd -D -f ~/sshd.conf")
	// ssh takes its directory from the account, not from HOME.
	w.Setenv("GIT_SSH_COMMAND=ssh -o BatchMode=yes -o UserKnownHostsFile=" + w.Path("~/.ssh/known_hosts"))
	remote := "tester@git.example:" + w.Path("~/remote.git")
	w.Eventually("sshd answers", func() bool { return w.Sh("git ls-remote "+remote).Code == 0 })
	push := "git push -q " + remote + " main"
	s := w.Start()
	s.RunWithHook(push).Says("nd7 allow --preset git-ssh --connect git.example:22")
	s.Allow("--connect", "git.example:22").OK()
	w.RunSuggestion(s.RunWithHook(push).Says("nd7 allow --preset git-ssh --session"))
	s.Command(push).OK()
	s.Command("cat ~/.ssh/key").Hidden(w.Path("~/.ssh/key")).Lacks("PRIVATE KEY")
	w.Sh("git -C ~/remote.git log --format=%s main").Prints("first\n")
}

// The answer takes longer than a resolver waits, and than Go and Node give a handshake.
func TestEachClientsFirstAttemptWaitsForASlowAnswer(t *testing.T) {
	harness.OnePass(t)
	const slow = 12 * time.Second
	w := harness.Repository(t)
	w.Need("curl", "node", "npm", "python3")
	w.Write("~/site/package", `{"name": "package", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "package", "version": "1.0.0", "description": "greetings"}}}`)
	w.Sh("git clone -q --bare . ~/site/repo.git && git -C ~/site/repo.git update-server-info").OK()
	for _, path := range []string{"/repo.git/", "/package"} {
		w.Online().Sites.Handle("private.slow.example"+path, http.FileServer(http.Dir(w.Path("~/site"))))
	}
	const url = "https://private.slow.example/"
	clients := []string{
		"curl -sS " + url, "curl -sS --noproxy '*' " + url, helper("get", url),
		"git clone -q " + url + "repo.git $(mktemp -d) && echo greetings",
		"npm view --cafile $SSL_CERT_FILE --fetch-retries=0 --registry " + url + " package description",
		`python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())' ` + url,
	}
	script := "export RES_OPTIONS='timeout:1 attempts:1'\n"
	for n, client := range clients {
		script += fmt.Sprintf("(%s) > out%d 2>&1 &\n", client, n)
	}
	// Node's fetch ignores the proxy variables, and gives up after ten seconds.
	script += `wait; node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' https://node.example > node 2>&1`
	a := w.StartFakeAgent("")
	a.Enter("bash " + w.Write("clients.sh", script))
	a.Expect("--host private.slow.example", "[y] this")
	time.Sleep(slow)
	a.Answer("y", "--host private.slow.example")
	a.Answer("y", "--host node.example")
	a.Told()
	for n := range clients {
		w.Sh(fmt.Sprint("cat out", n)).Says("greetings")
	}
	w.Sh("cat node").Says("greetings")
}
