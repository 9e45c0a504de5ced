package agents

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// homeStep is a command of the model's, and a text that it must be told. The commands print no times.
type homeStep struct{ command, says string }

var homeProjects = []struct {
	name  string
	steps []homeStep
}{
	{"node", []homeStep{
		{"node -p process.execPath", "/.nvm/versions/node/"},
		{"npm install --silent --no-audit && cat node_modules/asset", "asset"},
		{"npm run --silent build && npm test --silent", "passed"},
		{"git_current_branch; team; bash -ic greet 2>/dev/null", "main\nplatform\nhello from bash"},
	}},
	{"python", []homeStep{
		{"python3 -c 'import os; print(os.__file__)'", "/.pyenv/versions/"},
		{"python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt && .venv/bin/pip freeze | tee frozen.txt", "lib==1"},
		{"python3 -m compileall -q test_app.py && .venv/bin/python -m unittest 2>&1 | grep -v '^Ran'", "\nOK"},
	}},
	{"go", []homeStep{
		{"go env GOROOT", "/mise/installs/go/"},
		{"go mod tidy && go build -o out && ./out", "42"},
		{"go test -vet=off -count=1 | grep -x PASS", "PASS"},
	}},
	{"rust", []homeStep{
		{"rustc --print sysroot", "/.rustup/toolchains/"},
		{"cargo fetch -q 2>/dev/null && cargo build -q && grep -c answer Cargo.lock", "2"},
		{"cargo test -q | cut -d';' -f1", "1 passed"},
	}},
}

var commitStep = homeStep{"git add -A && git commit -qm work && git log -1 --stat --format='%H %an %B'", "Ada work\n\nChecked-by: the global hook"}

// realisticHome is the home directory of testdata/home, whose files.txtar says which of its parts are stand-ins.
type realisticHome struct {
	*harness.Workspace
	// prompts counts nd7's questions.
	prompts int
}

func newRealisticHome(t *testing.T) *realisticHome {
	w := harness.New(t)
	w.UseClaude(harness.ClaudeVersions[0])
	w.Need("zsh", "curl", "node", "npm", "python3", "go", "cargo", "cc")
	mise := filepath.Join(os.Getenv("ND7_TEST_TOOLS"), "mise")
	if !filepath.IsAbs(mise) || !w.Exists(mise) {
		harness.Skip(t, "mise, in ND7_TEST_TOOLS")
	}
	files, err := testdata.ReadFile("testdata/home/files.txtar")
	w.Must(err)
	for _, file := range txtar.Parse(files).Files {
		w.Write("~/"+file.Name, string(file.Data))
	}
	w.Write("~/.claude.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": "node", "args": [%q]}}}`, w.Path("~/tools/notes/server.js")))

	// Three of the mirrors have private addresses, and pip's has a port of its own.
	served := w.Mkdir("~/outside/mirrors")
	mirrors := http.FileServer(http.Dir(served))
	for _, host := range []string{"private.npm", "go", "private.cargo", "assets"} {
		w.Online().Sites.Handle(host+".home.example/", mirrors)
	}
	pip, err := net.Listen("tcp", harness.PrivateHost+":0")
	w.Must(err)
	t.Cleanup(func() { _ = pip.Close() })
	go func() { _ = http.Serve(pip, mirrors) }()

	const date = "=2020-01-01T00:00:00Z"
	w.Setenv("SHELL=/usr/bin/zsh", "MISE_OFFLINE=1", "GIT_AUTHOR_DATE"+date, "GIT_COMMITTER_DATE"+date, "CARGO_HTTP_CAINFO="+w.Sh(`printf %s "$SSL_CERT_FILE"`).Out)
	install, err := testdata.ReadFile("testdata/home/install.sh")
	w.Must(err)
	w.Do(w.Cmd("/bin/bash", "-c", string(install), "install", mise, "http://private.pip.home.example:"+harness.Port(pip.Addr().String()), served)).OK()
	return &realisticHome{Workspace: w}
}

// day starts Claude Code from the user's shell in each project, and returns all that the model was told of its work.
// It begins without the packages, so that they come from the mirrors.
func (h *realisticHome) day(launcher string) (told []string) {
	h.T.Helper()
	h.Sh(`cd ~ && go clean -modcache && rm -rf .npm/* .cache/pip/* .cargo/registry/* &&
		for dir in src/*; do git -C $dir reset -q --hard first && git -C $dir clean -qfdx; done`).OK()
	for _, project := range homeProjects {
		api := mockapi.New()
		h.Setenv("ANTHROPIC_BASE_URL=" + h.ServeAPI(api))
		h.Dir = h.Path("~/src/" + project.name)
		c := agentScreen{h.Workspace, h.OnWindow(160, 50), api}
		c.Enter("zsh -ic '" + launcher + "claude -p go'; echo status $?")
		c.told("The first instruction", "The second instruction")
		for _, s := range append(project.steps, commitStep) {
			told = append(told, h.run(c, s))
		}
		c.bash("touch forbidden")
		c.told("the guard says no")
		h.Absent(h.Dir + "/forbidden")
		c.call("mcp__notes__read", mockapi.Input{})
		c.told("the note from the server")
		c.bash("(grep -Rhs made-up ~/.*rc ~/.oh-my-zsh ~/dotfiles; env) | grep " + secret)
		if found := h.answerUntilTurn(c); strings.Contains(found, secret) != (launcher == "") {
			h.T.Errorf("%q: a search for the secrets gave:\n%s", launcher, found)
		}
		close(api.Calls)
		c.Expect("status 0")
	}
	return told
}

// run returns the output of a step. It tries again after a grant, as the model is told to.
func (h *realisticHome) run(c agentScreen, s homeStep) string {
	h.T.Helper()
	// Claude Code adds remarks of its own after the output, some of which depend on the time that has passed.
	const end = "end-of-output"
	c.bash(s.command + " && echo " + end)
	text := h.answerUntilTurn(c)
	if strings.Contains(text, "has now granted") {
		c.bash(s.command + " && echo " + end)
		text = h.answerUntilTurn(c)
	}
	output, remarks, ended := strings.Cut(text, end)
	if !ended || !strings.Contains(output, s.says) || strings.Contains(remarks, "hook additional context") {
		h.T.Fatalf("%s: the model must be told %q and get no hint, but:\n%s", s.command, s.says, text)
	}
	return output
}

// answerUntilTurn says yes for good to each of nd7's questions, and returns the result of the call.
func (h *realisticHome) answerUntilTurn(c agentScreen) string {
	for {
		h.Eventually("the model or the user is asked", func() bool { return len(c.api.Turns) > 0 || c.Shows("[y] this") })
		if len(c.api.Turns) > 0 {
			return c.turn().Text
		}
		h.prompts++
		h.T.Logf("nd7 asked:\n%s", strings.TrimSpace(c.Screen()))
		c.Type("a")
		c.ExpectNo("[y] this")
	}
}

// The Node project downloads a file from a host that no setting names, and the Python project reads another repository.
func TestTwoDaysInARealisticHome(t *testing.T) {
	h := newRealisticHome(t)
	first := h.day("nd7 run ")
	if h.prompts != 2 {
		t.Errorf("the first day brought %d prompts, want one for the host and one for the repository", h.prompts)
	}
	h.prompts = 0
	second := h.day("nd7 run ")
	if h.prompts != 0 {
		t.Errorf("the second day brought %d prompts", h.prompts)
	}
	outside := h.day("")
	for day, told := range [][]string{first, second} {
		if diff := cmp.Diff(outside, told); diff != "" {
			t.Errorf("day %d differs from a day without nd7:\n%s", day+1, diff)
		}
	}
	h.Sh("git -C ~/dotfiles status --short").OK().Prints("")
}
