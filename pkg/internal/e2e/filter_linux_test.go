package e2e

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestByDefaultNothingIsSentToAnUnlistedHost(t *testing.T) {
	w := newWorkspace(t)
	internet := w.Online()
	send := harness.Curl("-d made-up https://unlisted.example")
	w.Run(harness.Curl("https://registry.npmjs.org")).OK().Prints(harness.Greeting)
	w.Run(send).Refused(harness.Disconnected)
	w.Run(send + " --noproxy '*'").Refused(harness.Unresolved)
	w.Run(send, "--without", "filter", "--network", "filter").Refused(harness.Disconnected)
	if internet.LookedUp("unlisted.example") {
		t.Error("the refused name was looked up")
	}
	for _, flags := range []string{"--without all", "--without filter", "--network https"} {
		w.Run(send, strings.Fields(flags)...).OK().Prints(harness.Greeting)
	}
	w.Run(send, "--reduced").OK().Says(harness.Greeting, "it cannot filter hosts, so it reaches any host on port 443")
	w.Write(harness.ConfigFile, "network: https\n")
	w.Run(send).OK().Prints(harness.Greeting)
}

// serveHTTP answers plain HTTP at an address, and returns the port.
func serveHTTP(w *harness.Workspace, host string) string {
	l, err := net.Listen("tcp", host+":0")
	w.Must(err)
	w.T.Cleanup(func() { _ = l.Close() })
	go func() {
		_ = http.Serve(l, http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, harness.Greeting) }))
	}()
	return harness.Port(l.Addr().String())
}

func TestTheMirrorsInTheUsersSettingsPassTheFilter(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	port, local, proxy := serveHTTP(w, ""), serveHTTP(w, "127.0.0.1"), serveHTTP(w, harness.PrivateHost)
	w.Setenv("GOPROXY=https://go.mirror.example,direct", "npm_config_registry=http://localhost:"+local, "HOMEPAGE=https://variable.example")
	w.Write("~/.npmrc", "# registry=https://comment.example\n@a:registry=https://private.npm.example/\nproxy=http://private.proxy.example:"+proxy+"\n")
	w.Write("~/.config/pip/pip.conf", "[global]\nindex-url = http://private.pip.example:"+port+"/simple\nextra-index-url = https://10.77.0.6\n")
	w.Write("~/.m2/settings.xml", `<settings xmlns="https://schema.example"><mirror><url>https://router.maven.example</url></mirror></settings>`)
	w.Write("~/.bashrc", "export PIP_INDEX_URL=https://shell.example\n")
	w.Write(".npmrc", "registry=https://project.example\n")
	w.Sh("echo '[registries.a]\nindex = \"sparse+https://linked.example\"' > cargo.toml; mkdir ~/.cargo; ln -s $PWD/cargo.toml ~/.cargo/config.toml").OK()
	s := w.Start()
	for _, route := range []string{"", "--noproxy '*' "} {
		for _, url := range []string{"https://go.mirror.example", "http://localhost:" + local, "https://private.npm.example", "http://private.pip.example:" + port, "https://10.77.0.6"} {
			s.Command(harness.Curl(route + url)).OK().Prints(harness.Greeting)
		}
		for _, url := range []string{
			"https://variable.example", "https://comment.example", "https://schema.example", "https://shell.example", "https://project.example", "https://linked.example",
			"http://private.proxy.example:" + proxy, "http://other.example:" + port, "https://private.pip.example", "https://router.maven.example",
		} {
			w.Sh(harness.Curl("-k " + url)).OK().Prints(harness.Greeting)
			s.Command(harness.Curl("-kf "+route+url)).Refused(harness.Disconnected, harness.Unresolved, "403").Lacks(harness.Greeting)
		}
	}
	w.ND7("why", "connect", "private.npm.example").OK().Says("(~/.npmrc)")
	s.End()
	w.Run(harness.Curl("https://go.mirror.example"), "--without", "go").Refused(harness.Disconnected)
	w.Run("true", "--listen", port).OK().Says("which ~/.config/pip/pip.conf names, because --listen has that port")
}

func TestAHostWithAPrivateAddressIsOneKey(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Online()
	a := w.StartFakeAgent("--host '*.wild.example' --host router.listed.example")
	for _, c := range []struct{ curl, grant string }{
		{"https://private.proxied.example", "--host private.proxied.example"},
		{"--noproxy '*' https://private.direct.example", "--host private.direct.example"},
		{"https://private.wild.example", "--connect private.wild.example:443"},
		{"--noproxy '*' -k https://router.listed.example", "--connect router.listed.example:443"},
	} {
		a.Enter(harness.Curl(c.curl))
		a.Answer("y", c.grant)
		a.Told().Says(harness.Greeting)
	}
	w.ND7("status").OK().Lacks("pending")
}

func TestAnAnswerIsSavedForEveryProject(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Online()
	const mine = "# mine\nquiet: true\n"
	w.Write(harness.ConfigFile, mine)
	a := w.StartFakeAgent("")
	a.Enter(harness.Curl("https://box.example"))
	a.Answer("e", "--host box.example", "[e] in every project")
	a.Told().Says(harness.Greeting)
	a.Enter("touch ~/outside/a")
	a.Expect("--write ~/outside", "[y] this")
	if a.Shows("[e]") {
		t.Error("a path to write is offered for every project")
	}
	a.Type("n")
	a.Told()

	w.Dir = w.Mkdir("~/second")
	s := w.Start()
	s.Floor(harness.Curl("https://box.example")).OK().Prints(harness.Greeting)
	s.Floor(harness.Curl("https://approved.example")).Refused(harness.Disconnected)
	w.Sh("echo e | nd7 approve").OK().Says("`nd7 revoke --global` takes it back")
	s.Allow("--global", "--host", "live.example").OK().Says("later sessions in every project")
	s.End()
	a.Type(harness.CtrlD)
	a.ExpectPrompt()
	w.Sh("cd ~ && nd7 allow --global --host typed.example").OK()
	w.Holds(harness.ConfigFile, mine+"host:\n  - box.example\n  - approved.example\n  - live.example\n  - typed.example\n")
	w.Sh("nd7 revoke --global --host box.example --host approved.example --host live.example --host typed.example").OK()
	w.Holds(harness.ConfigFile, mine)
	w.Run(harness.Curl("https://box.example")).Refused(harness.Disconnected)
}

func TestARefusalWithNoTerminalPrintsTheLineThatLiftsIt(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Online()
	// The first line is printed at once, so the script can wait for its effect.
	w.Write("retry.sh", "until "+harness.Curl("https://running.example")+"; do sleep 0.1; done\n")
	w.Sh(`nd7 run --quiet sh retry.sh 2> errors &
		until line=$(grep -m1 '^  nd7 allow' errors); do sleep 0.05; done; eval "$line" && wait $!`).OK().Prints(harness.Greeting)
	for host, route := range map[string]string{"proxied.example": "", "direct.example": "--noproxy '*'"} {
		fetch := harness.Curl(route + " https://" + host)
		line := regexp.MustCompile(`nd7 allow --save .*`).FindString(w.Run(fetch).Says("nd7 allow --save --host " + host).Err)
		w.Sh(line).OK()
		w.Run(fetch).OK().Prints(harness.Greeting)
	}
}
