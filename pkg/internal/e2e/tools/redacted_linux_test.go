package tools

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func isReduced(w *harness.Workspace) bool { return strings.HasSuffix(w.T.Name(), "reduced=true") }

func TestNpmKeepsItsRegistryWithoutTheToken(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("npm")
		const get = "npm config get registry"
		const show = `cat "${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}"`
		w.Write("~/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken="+secret+"\n")
		w.Sh(get).OK().Prints("https://npm.test/\n")
		s := w.Start()
		s.Command(get).OK().Prints("https://npm.test/\n")
		s.Command(show + " ~/.npmrc").Says("npm.test").Lacks(secret)
		w.Sh("npm config set registry https://other.test/").OK()
		w.Eventually("the user's change arrives", func() bool { return s.Command(get).Out == "https://other.test/\n" })
		s.Allow("--read", "~/.npmrc").OK()
		w.Eventually("a command gets the token", func() bool { return strings.Contains(s.Command(show).Out, secret) })
		if isReduced(w) { // With mounts, a grant to read reaches the floor too.
			s.Floor(show).Lacks(secret)
		}
		w.Run("cat ~/.npmrc; "+get, "--hide", "~/.npmrc").Lacks("other.test")
	})
}

func TestYarnReadsItsCopy(t *testing.T) {
	w := newWorkspace(t)
	get := "node " + w.NPMPackage("yarn") + "/@yarnpkg/cli-dist/bin/yarn.js config get --no-redacted "
	w.Setenv("YARN_ENABLE_NETWORK=0", "YARN_ENABLE_TELEMETRY=0")
	w.Write("~/.yarnrc.yml", "httpRetry: 7\nnpmAuthToken: "+secret+"\nnpmScopes:\n"+
		"  a: &scope\n    npmRegistryServer: &url https://npm.test\n    npmAuthToken: "+secret+"\n  b: *scope\nnpmRegistryServer: *url\n")
	settings := get + "httpRetry; " + get + "npmRegistryServer; " + get + "npmScopes --json | grep -o npm.test"
	const want = "7\nhttps://npm.test\nnpm.test\nnpm.test\n"
	w.Sh(settings).OK().Prints(want)
	w.Run(settings).OK().Prints(want)
	w.Sh(get + "npmScopes").OK().Says(secret)
	w.Run(get + "npmScopes").OK().Lacks(secret)
}

func TestDockerReadsItsCopy(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		const docker = "docker"
		useTools(w, docker)
		// These commands read only files, and ask no daemon.
		w.Sh(docker + " context create other --docker host=unix://" + w.Path("~/none.sock")).OK()
		w.Write("~/.docker/config.json", `{"currentContext": "other", "later": {"n": 1, "b": true}, "auths": {"r.test": {"identitytoken": "`+secret+`"}}}`)
		current := docker + " context inspect --format '{{.Name}}'"
		const show = `cat "${DOCKER_CONFIG:-$HOME/.docker}/config.json"`
		w.Sh(current).OK().Prints("other\n")
		s := w.Start()
		s.Command(current).OK().Prints("other\n").Lacks("WARNING")
		s.Command(show).OK().Prints(`{"currentContext": "other", "later": {"n": 1, "b": true}, "auths": {"r.test": {"identitytoken": ""}}}`)
		s.Allow("--read", "~/.docker/config.json").OK()
		w.Eventually("a command gets the token", func() bool { return strings.Contains(s.Command(show).Out, secret) })
		if isReduced(w) { // With mounts, a grant to read reaches the floor too.
			s.Floor(show).Lacks(secret)
		}
	})
}

// registry is a server on loopback that has nothing, and notes who asks for what.
type registry struct {
	mu   sync.Mutex
	seen string
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, password, _ := request.BasicAuth()
	authorization := request.Header.Get("Authorization")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen += request.URL.Path + " " + authorization + " " + password + "\n"
	if authorization == "" && strings.Contains(request.UserAgent(), "Maven") { // Maven waits to be asked.
		w.Header().Set("WWW-Authenticate", `Basic realm="ours"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	http.NotFound(w, request)
}

func (r *registry) take() (seen string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, r.seen = r.seen, ""
	return seen
}

func TestEachToolKeepsItsRegistryWithoutTheToken(t *testing.T) {
	for name, c := range map[string]struct {
		file, content, command string
		// mountsOnly is true if no variable leads the tool to a copy.
		mountsOnly bool
	}{
		"npm": {"~/.npmrc", "update-notifier=false\nregistry=http://HOST/ours/\n//HOST/ours/:_authToken=TOKEN\n", "npm view a", false},
		"bun": {"~/.bunfig.toml", "[install]\nregistry = { url = \"http://HOST/ours/\", token = \"TOKEN\" }\n", "echo {} > package.json; bun add a", true},
		"python3": {
			"~/.config/pip/pip.conf", "[global]\nindex-url = http://me:TOKEN@HOST/ours/\n",
			"python3 -m pip download --disable-pip-version-check --no-input a", false,
		},
		"uv": {"~/.config/uv/uv.toml", "index-url = \"http://me:TOKEN@HOST/ours/\"\n", "echo a | uv pip compile --no-cache -", true},
		"go": {"~/.config/go/env", "GOPROXY=http://HOST/ours/TOKEN/\nGOSUMDB=off\n", "go list -m a.test/a@v1.0.0", false},
		"cargo": {
			"~/.cargo/config.toml", "[source.crates-io]\nreplace-with = \"ours\"\n[source.ours]\nregistry = \"http://HOST/ours/TOKEN/\"\n[registry]\ntoken = \"TOKEN\"\n",
			`mkdir -p src; touch src/lib.rs; printf '[package]\nname="p"\nversion="0.1.0"\n[dependencies]\na="1"\n' > Cargo.toml; CARGO_NET_RETRY=0 cargo generate-lockfile`, false,
		},
		"mvn": {
			"~/.m2/settings.xml", "<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>http://HOST/ours/</url></mirror></mirrors>" +
				"<servers><server><id>ours</id><username>me</username><password>TOKEN</password></server></servers></settings>",
			`mvn -q -U -Duser.home="$HOME" a:a:1:a`, true,
		},
		"git": {"~/.gitconfig", "[url \"http://HOST/ours/\"]\n\tinsteadOf = ours:\n[http]\n\textraHeader = Authorization: Bearer TOKEN\n", "git ls-remote ours:a", false},
	} {
		t.Run(name, func(t *testing.T) {
			harness.EachMode(t, func(w *harness.Workspace) {
				const token = "Zk3vQ9xT7mB2wL5nR8cY"
				if name == "bun" {
					programs, _ := filepath.Glob(w.NPMPackage(name) + "/@oven/*/bin")
					w.Setenv("PATH=" + strings.Join(programs, ":") + ":" + w.Sh(`printf %s "$PATH"`).Out)
				}
				useTools(w, name)
				r := new(registry)
				server := httptest.NewServer(r)
				defer server.Close()
				address := server.Listener.Addr().String()
				w.Write(c.file, strings.NewReplacer("HOST", address, "TOKEN", token).Replace(c.content))
				if control := w.Sh(c.command); !strings.Contains(r.take(), token) {
					w.T.Fatalf("outside, the registry got no token: %s", control.Err)
				}
				_, port, _ := strings.Cut(address, ":")
				inside := w.Run(c.command, "--connect", port).Lacks(token)
				seen := r.take()
				switch reduced := isReduced(w); {
				case reduced && c.mountsOnly:
					inside.Says(c.file + " has a secret, so it is hidden")
				case reduced && name == "cargo": // It also reads the files above the project, and Landlock does not hide their names.
					inside.Says(".cargo/config.toml", "Permission denied")
				case !strings.Contains(seen, "/ours/") || strings.Contains(seen, token):
					w.T.Errorf("the registry got %q, and the tool said: %s", seen, inside.Err)
				}
			})
		})
	}
}

func TestAPlaceholderTakesAServedSecretsPlaceInAFile(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		f := harness.NewForge(w)
		w.Setenv("FORGE=" + f.Token)
		w.Write("~/.gitconfig", "[http \"https://forge.example\"]\n\textraHeader = Authorization: Bearer "+f.Token+"\n")
		const fetch = "GIT_TERMINAL_PROMPT=0 git ls-remote https://forge.example/r.git"
		w.Sh(fetch).OK()
		w.Run(fetch, "--host", "forge.example").Exits(128).Says("could not read Username")
		w.Run(fetch+" && git config -l", "--secret", "FORGE@forge.example").OK().Lacks(f.Token)
	})
}

func TestZshStartsWithoutItsSecrets(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("zsh")
		w.Write("~/.zshenv", "export FIRST=1\n")
		w.Write("~/.oh-my-zsh/custom/keys.zsh", "typeset -A key\nkey[Up]='^[[A'\nHISTORY_KEY='^R'\nbindkey \"$HISTORY_KEY\" clear-screen\n")
		w.Write("~/.zshrc", "typeset -x A_TOKEN=\""+secret+"\"\nfor f in ${ZDOTDIR:-~}/.oh-my-zsh/custom/*.zsh; source $f\ntoken() { echo made }\nexport B_TOKEN=$(token)\n")
		const show = `zsh -ic 'bindkey "^R"; echo $FIRST $B_TOKEN ${A_TOKEN-unset}'`
		w.Sh(show).OK().Prints("\"^R\" clear-screen\n1 made " + secret + "\n")
		w.Run(show).OK().Prints("\"^R\" clear-screen\n1 made unset\n").Lacks("zsh:", ".zshrc")
	})
}

func TestNpmKeepsTheRegistryOfItsPrefix(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("npm")
		const get = "npm config get registry"
		w.Write("~/.npmrc", "prefix=~/.npm-global\n")
		w.Write("~/.npm-global/etc/npmrc", "registry=https://npm.test/\n")
		w.Sh(get).OK().Prints("https://npm.test/\n")
		w.Run(get).OK().Prints("https://npm.test/\n").Lacks("needs a part")
	})
}

func TestNpmTrustsTheCertificateThatItsSettingsName(t *testing.T) {
	w := harness.New(t)
	w.Need("npm")
	mirror := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write([]byte("{}")) }))
	defer mirror.Close()
	ca := w.Write("~/certs/corp.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})))
	w.Write("~/.npmrc", "registry="+mirror.URL+"\nfetch-retries=0\nupdate-notifier=false\ncafile="+ca+"\n")
	w.Sh("npm ping").OK()
	w.Run("npm ping").OK()
	w.Run("npm ping", "--hide", ca).Says("SELF_SIGNED")
}
