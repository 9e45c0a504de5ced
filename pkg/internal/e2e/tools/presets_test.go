package tools

import (
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestToolsStartWithoutTheirCredentials(t *testing.T) {
	w := harness.Repository(t)
	w.Need("npm")
	w.Write("~/.npmrc", "//registry.example.com/:_authToken="+secret)
	w.Write("~/.git-credentials", "https://me:"+secret+"@example.com")
	w.Write("~/.docker/config.json", `{"auths": {"example.com": {"auth": "`+secret+`"}}}`)
	w.Run("npm config ls && git -c credential.helper=store status && { ! command -v docker || docker --version; }").OK().Lacks(secret)
}

func TestTemporaryFilesSocketsAndTerminals(t *testing.T) {
	w := newWorkspace(t)
	w.Need("python3", "zsh")
	w.Setenv("TMPDIR=" + w.Outside)
	w.Write("try.py", `import multiprocessing, os, pty, socket, sys
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1] + "/s"); server.listen(); client.connect(sys.argv[1] + "/s")
master, terminal = pty.openpty(); os.write(terminal, b"pty"); print(os.read(master, 3).decode())
multiprocessing.Lock()`)
	for _, do := range w.Start().Profiles() {
		do(`echo x > "$(mktemp)" && python3 try.py "$(mktemp -d)" && zsh -c $'cat <<E\nhere\nE'`).OK().Prints("pty\nhere\n")
	}
}

func TestToolchainsUnderAFreshHome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files           map[string]string
		script          string
		cache, readOnly string
	}{
		"go": {
			map[string]string{"go.mod": "module m\n", "m.go": "package main\nfunc main() { println(1) }\n"},
			"go run . && go vet .", "$(go env GOCACHE)", "~/go/bin",
		},
		"npm": {
			map[string]string{"lib/package.json": `{"name": "lib", "version": "1.0.0"}`, "lib/index.js": "", "package.json": `{"scripts": {"test": "node -e \"require('lib')\""}}`},
			"npm pack -s ./lib && npm install --offline --no-audit ./lib-1.0.0.tgz && npm test", "~/.npm/_cacache", "~/.npm-global",
		},
		"python3": {
			map[string]string{"test_m.py": "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n"},
			`python3 -m venv v && v/bin/python -m unittest && touch "$(v/bin/pip cache dir)/used"`, "$(v/bin/pip cache dir)", "~/.local/lib",
		},
		"cargo": {
			map[string]string{"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\n[dependencies]\nlib = { git = \"file://HOME/outside\" }\n", "src/lib.rs": "",
				"~/outside/Cargo.toml": "[package]\nname = \"lib\"\nversion = \"0.1.0\"\n", "~/outside/src/lib.rs": ""},
			"cargo test", "~/.cargo/git/db", "~/.cargo/bin",
		},
		"java": {
			map[string]string{"M.java": "class M { public static void main(String[] a) throws Exception { java.io.File.createTempFile(\"abc\", null); } }"},
			"java M.java && touch ~/.gradle/caches/used ~/.m2/repository/used", "~/.gradle/caches", "~/.gradle/init.d",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Need(name)
			for file, content := range c.files {
				w.Write(file, strings.ReplaceAll(content, "HOME", w.Home))
			}
			w.Sh("cd ~/outside && git init -q && git add . && git commit -q --allow-empty -m lib && mkdir -p " + c.readOnly).OK()
			s := w.Start()
			s.Command(c.script).OK()
			s.Command("touch " + c.readOnly + "/planted").Hidden(w.Path(c.readOnly))
			filled := `test -n "$(ls ` + c.cache + `)"`
			s.Command(filled).OK()
			w.Sh(filled).Exits(1)
			w.Absent("~/.bun", "~/.cache/deno")
		})
	}
}

func TestRelocatedCaches(t *testing.T) {
	w := newWorkspace(t)
	w.Need("go")
	w.Setenv("GOCACHE="+w.Path("~/moved/cache"), "GOMODCACHE="+w.Path("~/.ssh/mod"), "npm_config_cache="+w.Home, "KUBECONFIG="+w.Write("~/kube", secret)+":/dev/null")
	s := w.Start()
	s.Said().Says("does not grant "+w.Path("~/.ssh/mod"), "whole home directory")
	s.Command("touch ~/moved/cache/a; echo > /dev/null").OK()
	s.Command("touch ~/moved/a || touch ~/a").Refused()
	s.Command("cat ~/kube").Lacks(secret)
	w.Absent("~/.ssh/mod")
}

// The module cache and the build cache are the caller's, by their relocation variables.
func TestND7BuildsAndTestsItselfInside(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	caches := w.Cmd("go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS")
	caches.Env = os.Environ()
	values := strings.Split(w.Do(caches).OK().Out, "\n")
	w.Setenv("GOCACHE="+values[0], "GOMODCACHE="+values[1], "GOFLAGS="+values[2]+" -count=1", "GOPROXY=off")
	w.Sh("git clone -q " + harness.Repo() + " .").OK()
	// The unit tests of one package stand for all, which `make test` has run.
	w.Run("make build && go test ./pkg/policy && go run ./scripts/runtests pkg/internal/e2e").OK().Says("ok  \tgithub.com/nd7-dev/nd7/pkg/policy", "cannot run inside an nd7 session")
}
