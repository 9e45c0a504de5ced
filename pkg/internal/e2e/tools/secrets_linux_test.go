package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// searchSession prints all that a session can read of its environment, its processes, its own files and the home directory.
const searchSession = `env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n'
	printf 'protocol=https\nhost=github.com\n\n' | git credential fill; gh auth token
	grep -rhaD skip ghp_ ~ /dev/nd7 "${SSL_CERT_FILE%/*}" "${TMPDIR:-/tmp}" 2>/dev/null | tr -d '\0' # Random data can match too, and a NUL would end the answer.`

func TestGitAndGHWorkWithAPlaceholder(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("gh", "git-lfs")
		f := harness.NewForge(w)
		w.Setenv("GITHUB_TOKEN="+f.Token, "INNOCENT=prefix "+f.Token)
		w.Sh(`git config --global user.name n; git config --global user.email n@example.com; git config --global credential.helper 'store --file ~/project/stored'
			git lfs install --skip-repo`).OK()
		w.Run("GIT_TERMINAL_PROMPT=0 git clone https://github.com/r.git control").Exits(128)
		s := w.Start("--secret", "github:all", "--undo")
		s.Said().Says("secrets  github:all").Lacks("withheld")
		s.Floor(`set -e; git clone -q https://github.com/r.git first; cd first; git switch -qC main
			git lfs track '*.bin'; head -c 300000 /dev/urandom > large.bin; git add -A; git commit -qm lfs; git push -q origin main`).OK()
		s.Command("git clone -q https://github.com/r.git second && cmp first/large.bin second/large.bin").OK()
		w.Absent("stored")
		if !strings.Contains(w.Read("~/.nd7/config.yaml"), "true") {
			s.Command("cd first && head -c 105000000 /dev/urandom > huge && git -c core.compression=0 add huge && git commit -qm huge && git -c core.compression=0 push -q origin main && rm -r ../first").OK()
			w.Sh("git -C ~/outside/r.git cat-file -s main:huge").Prints("105000000\n")
		}
		for _, do := range s.Profiles() {
			do("gh api '/user?private=query'").OK().Says(harness.SignedIn)
			do(searchSession).Says("GH_TOKEN=ghp_nd7", "INNOCENT=prefix ghp_nd7", "password=ghp_nd7").Lacks(f.Token)
		}
		f.ExpectNoTrace()
		s.End().OK().Lacks(f.Token)
		w.ND7("log").OK().Says("GET api.github.com/user: 200 (github:all)", "POST github.com/r.git/git-receive-pack: 200").Lacks("github.com/user?")
		f.ExpectNoTrace()
	})
}

func TestGHWorksThroughItsSocketWithoutTheCA(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	f.Need("gh")
	f.Setenv("GH_TOKEN=" + f.Token)
	const blind = "env -u SSL_CERT_FILE -u HTTPS_PROXY -u https_proxy gh api /user"
	f.Run(blind, "--reduced", "--secret", "github").OK().Says(harness.SignedIn)
	f.Run("env -u GH_CONFIG_DIR "+blind, "--reduced", "--secret", "github").Exits(1)
	s := f.Start("--reduced", "--secret", "github")
	placeholder := strings.TrimSpace(s.Floor("echo $GH_TOKEN").Out)
	request := fmt.Sprintf("curl -sS --unix-socket ~/.nd7/sessions/%s/shared/gh.sock -H 'Authorization: token %s' http://api.github.com/user", s.PID, placeholder)
	s.Floor(request).OK().Says(harness.SignedIn)
	f.Sh(request).Lacks(harness.SignedIn)
}

func TestGHsTelemetryBringsNoRefusal(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	useTools(f.Workspace, "gh")
	f.Setenv("GH_TOKEN="+f.Token, "GH_TELEMETRY_SAMPLE_RATE=100")
	// A detached process sends it.
	const call = "gh api /user; while pgrep -x gh >/dev/null; do sleep 0.05; done"
	f.Run("unset GH_TELEMETRY; "+call, "--secret", "github", "--fail-on-refusal").OK().Says(harness.SignedIn)
	f.Run("export GH_TELEMETRY=true; "+call, "--secret", "github", "--fail-on-refusal").Exits(123).Says("cafe.github.com")
}

func TestNpmInstallsAPrivatePackageWithAPlaceholder(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("npm")
		f := harness.NewForge(w)
		w.Write("~/outside/package/package.json", `{"name": "private", "version": "1.0.0"}`)
		w.Sh("cd ~/outside && tar czf private.tgz package").OK()
		w.Write("~/outside/private", `{"name": "private", "dist-tags": {"latest": "1.0.0"},
			"versions": {"1.0.0": {"name": "private", "version": "1.0.0", "dist": {"tarball": "https://forge.example/private.tgz"}}}}`)
		w.Write("~/.npmrc", "cafile="+strings.TrimSpace(w.Sh("echo $SSL_CERT_FILE").Out)+"\nregistry=https://forge.example/\nupdate-notifier=false\nfetch-retries=0\n//forge.example/:_authToken="+f.Token+"\n")
		w.Write("package.json", "{}")
		s := w.Start()
		s.RetryAfterSuggestion("npm install --no-audit private", "--secret npm")
		w.Holds("node_modules/private/package.json", w.Read("~/outside/package/package.json"))
		s.Command(searchSession).Says("_authToken=ghp_nd7").Lacks(f.Token)
		f.ExpectNoTrace()
	})
}

func TestCurlPythonAndNodeWorkWithAPlaceholder(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"https", "filter"} {
		t.Run(network, func(t *testing.T) {
			f := harness.NewForge(newWorkspace(t))
			f.Need("curl", "python3", "node")
			f.Write("~/.nd7/config.yaml", "secret: API@forge.example,h2.forge.example\nsecret_commands:\n  API: cat ~/.aws/token\n")
			f.Write("~/.aws/token", f.Token+"\n")
			s := f.Start("--network", network)
			for script, proto := range map[string]string{
				`curl -sS -H "Authorization: Bearer $API" https://forge.example/user`:       "HTTP/1.1",
				`curl -sS -u "me:$API" https://h2.forge.example/user`:                       "HTTP/2.0",
				`curl -sS --http1.1 -H "X-Api-Key: $API" https://h2.forge.example/user`:     "HTTP/1.1",
				`curl -sS --noproxy '*' -H "X-Api-Key: $API" https://h2.forge.example/user`: "HTTP/2.0",
				`python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request("https://forge.example/user", headers={"Authorization": "Bearer " + os.environ["API"]})).read())'`: "HTTP/1.1",
				`node -e 'fetch("https://forge.example/user", {headers: {authorization: "Bearer " + process.env.API}}).then(r => r.text()).then(console.log)'`:                            "HTTP/1.1",
			} {
				s.Command(script).OK().Says(harness.SignedIn + " over " + proto)
			}
			for _, host := range []string{"forge.example", "h2.forge.example"} {
				version := "curl -sS -o /dev/null -w '%{http_version}' https://" + host + "/user"
				s.Command(version).OK().Prints(f.Sh(version).OK().Out)
			}
			for _, client := range []string{echoOverHTTP1, echoOverHTTP2} {
				s.Command("node -e '" + client + "'").OK().Prints("one two three ")
			}
			s.Command("curl -sSv https://h2.forge.example/user").Says("issuer: CN=nd7 session")
			s.Allow("--host", "plain.example")
			s.Command("curl -sSv https://plain.example").OK().Says("issuer: CN=made-up CA", harness.Greeting)
		})
	}
}

// Each client sends a word only once the one before has come back, which works only if both directions stream.
const (
	echoWords = `const words = ["one ", "two ", "three "], headers = {authorization: "Bearer " + process.env.API}
		const next = r => words.length ? r.write(words.shift()) : r.end(), relay = (r, from) => from.on("data", d => { process.stdout.write(d); next(r) })
		`
	echoOverHTTP1 = echoWords + `const r = require("https").request("https://forge.example/echo", {method: "POST", headers}, from => relay(r, from)); next(r)`
	echoOverHTTP2 = echoWords + `const c = require("http2").connect("https://h2.forge.example"), r = c.request({":method": "POST", ":path": "/echo", ...headers})
		relay(r, r); r.on("end", () => c.close()); next(r)`
)
