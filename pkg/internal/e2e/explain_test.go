package e2e

import (
	"encoding/json"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

var suggested = regexp.MustCompile(`(?m)(touch \S+ && )?nd7 allow .*--session \d+`)

// runSuggestion runs the command that a message suggests.
func runSuggestion(w *harness.Workspace, r harness.Result) {
	w.T.Helper()
	command := suggested.FindString(r.Out)
	if command == "" {
		w.T.Fatalf("no command in %q", r.Out)
	}
	w.Sh(command).OK()
}

func TestWhyGivesAGrantThatWorks(t *testing.T) {
	w := repository(t)
	w.Write("~/outside/old", "")
	w.Write("~/.netrc", "public")
	port := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	w.ND7("why", "write", "file").OK().Says("allowed", "a session started here", "write "+w.Project+" (core)", "same answer")
	w.ND7("why", "write", "~/outside/a").Exits(1).Says("refused", "nd7 allow --write "+w.Outside+"\n")
	w.ND7("why", "write", "~/outside/a", "--write", w.Outside).OK().Says("(flag)")
	s := w.Start()
	for _, c := range []struct{ op, target, script, says string }{
		{"write", "~/outside/old", "echo > ~/outside/old", "--write " + w.Outside + "/old --session"},
		{"write", "~/outside/new", "echo > ~/outside/new", "--write " + w.Outside + " --session"},
		{"write", "~/new/deep/file", "mkdir -p ~/new/deep && echo > ~/new/deep/file", "--create --write " + w.Path("~/new/deep")},
		{"write", "~/directory/", "mkdir -p ~/directory && echo > ~/directory/file", "--create"},
		{"write", "~/file", "echo > ~/file", "touch "},
		{"write", ".git/hooks", "touch .git/hooks/new", "preset git"},
		{"write", "~/.netrc", "echo >> ~/.netrc && grep public ~/.netrc", "--read"},
		{"read", "~/.aws/credentials", "cat ~/.aws/credentials >/dev/null", "send it on"},
		{"connect", "localhost:" + port, helper("dial", "tcp", "127.0.0.1:"+port), "--connect " + port},
	} {
		s.Command(c.script).Refused(harness.NoListener, "credentials: "+harness.NotFound)
		runSuggestion(w, w.ND7("why", c.op, c.target).Exits(1).Says(c.says))
		w.ND7("why", c.op, c.target).OK().Says("(nd7 allow)")
		s.Command(c.script).OK()
	}
	w.ND7("why", "write", "~/outside/new").OK().Says("the session's program is refused")
	w.ND7("why", "read", "~/.ssh/id_ed25519").Exits(1).Says("hide "+w.Path("~/.ssh"), "--preset git-ssh")
	w.ND7("why", "read", "~/.nd7/config.yaml").Exits(1).Says("nothing can").Lacks("nd7 allow")
	w.ND7("why", "write", w.Bin+"/nd7-exec").Exits(1).Says("nothing can")
	w.ND7("why", "connect", "https://example.com/a").OK().Says("example.com:443")
	w.ND7("why", "connect", "example.com", "--network", "filter").Exits(1).Says("--host example.com")
	w.ND7("why", "listen", "3000").Exits(1).Says("--listen 3000")
	w.ND7("why", "exec", "ls").OK().Says("no exec allowlist")
	w.ND7("why", "write", "~/.bashrc").Exits(1).Says("may run later")
	w.ND7("why", "eat", "x").Fails(2, "name one of")
	w.ND7("why", "listen", "x").Fails(2, "not a port")
	w.ND7("why", "exec", "no-such-program").Fails(2, "not on PATH")
	w.ND7("why", "read", "x", "--session", "1").Fails(2, "no session 1")
}

func TestClaudeIsToldWhatWasRefused(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Need("curl")
		c := w.StartClaude(api, []string{"--network", "filter"}, allowAllTools...)
		if !strings.Contains(c.Opening, "You run inside nd7") || !strings.Contains(c.Opening, "--session "+c.PID) {
			w.T.Errorf("the model was not told of the boundary")
		}
		write := "nd7 allow --write " + w.Outside + " --session " + c.PID
		c.Bash("echo 1 > ~/outside/a").Refused().Says("Do not work round", write)
		runSuggestion(w, c.Bash("touch ~/outside/a; true").OK().Says(write))
		c.Bash("touch ~/outside/a").OK().Lacks("nd7 refused")
		c.Call("Write", mockapi.Input{Path: w.Path("~/outside/b"), Content: "x"}).Refused().Says("nd7 allow --restart --write " + w.Outside)
		c.Bash("curl -sS https://refused.example").Refused().Says("nd7 allow --host refused.example --session " + c.PID)

		// These errors do not come from the sandbox.
		w.Sh("touch ~/locked locked && chmod 0 ~/locked locked").OK()
		c.Bash("cat locked ~/locked; ./locked; cat ~/missing").Exits(1).Says("ermission denied").Lacks("nd7 refused")
		c.Bash("echo \"touch: $PWD/a: Read-only file system\"; echo \"touch: $PWD/a: Operation not permitted\"").OK().Lacks("nd7 refused")

		hint := regexp.MustCompile(`(?s)cat: .*--session`).FindString
		there := hint(c.Bash("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519")).Says("--preset git-ssh").Lacks("--read").Out)
		if absent := hint(c.Bash("cat ~/.ssh/id_absent00").Out); strings.ReplaceAll(absent, "id_absent00", "id_ed25519") != there {
			w.T.Errorf("a key that exists gave %q, and one that does not %q", there, absent)
		}
		c.Bash("cat ~/.aws/credentials").Hidden(w.Path("~/.aws/credentials")).Says("does not say whether it exists").Lacks("nd7 allow")
		c.End().OK().Says("refused most often", "nd7 allow --host refused.example").Lacks("nd7 allow --write", "--read")
		w.ND7("log").OK().Says("inside command echo 1 > ~/outside/a", "inside refused write "+w.Outside, "proxy  refused connect to refused.example:443")
	})
}

// runWithHook runs a script as a command, and hands its output to the hook as Claude Code would.
func runWithHook(s *harness.Session, script string) harness.Result {
	s.T.Helper()
	event, err := json.Marshal(struct {
		Name  string        `json:"hook_event_name"`
		Tool  string        `json:"tool_name"`
		Input mockapi.Input `json:"tool_input"`
		Dir   string        `json:"cwd"`
		Error string        `json:"error"`
	}{"PostToolUseFailure", "Bash", mockapi.Input{Command: script}, s.Project, s.Command(script).Out})
	s.Must(err)
	hook := "nd7 hook < " + s.Write("~/outside/event", string(event))
	if runtime.GOOS == "darwin" {
		hook += " --desk " + regexp.MustCompile(`\S+/desk`).FindString(s.ND7("policy").Out)
	}
	r := s.Floor(hook).OK()
	var answer struct {
		SystemMessage      string
		HookSpecificOutput struct{ AdditionalContext string }
	}
	if r.Out != "" {
		s.Must(json.Unmarshal([]byte(r.Out), &answer))
	}
	r.Out, r.Err = answer.HookSpecificOutput.AdditionalContext, answer.SystemMessage
	return r
}

func TestEachToolsRefusalIsUnderstood(t *testing.T) {
	w := repository(t)
	w.Need("python3", "node", "zsh", "curl", "ruby")
	w.Write("~/outside/old", "")
	port := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	socket := w.Serve("unix", w.Path("~/outside/s"))
	w.Mkdir("~/.config")
	s := w.Start()
	outside := "--write " + w.Outside + " --session"
	for script, want := range map[string]string{
		`echo > "$HOME/outside/a b"`:                            outside,
		"zsh -c 'echo > ~/outside/a'":                           outside,
		"sh -c 'echo > ../outside/a'":                           outside,
		"cp .git/HEAD ~/outside/a":                              outside,
		"cd ~ && cd outside && touch a":                         outside,
		"tar cf ~/outside/a.tar .git/HEAD":                      outside,
		"touch ~/.config/new":                                   "--write " + w.Path("~/.config/new"),
		"rm ~/outside/old":                                      outside,
		"ln -sf ~/outside out; touch out/a":                     outside,
		"echo > ~/outside/old":                                  "--write " + w.Outside + "/old --session",
		"mkdir ~/made":                                          "--create --write " + w.Path("~/made"),
		`python3 -c "open('$HOME/outside/a', 'w')"`:             outside,
		`node -e "fs.writeFileSync('$HOME/outside/a', '')"`:     outside,
		`ruby -e "File.write('$HOME/outside/a', '')"`:           outside,
		"curl -sS http://localhost:" + port:                     "--connect " + port,
		helper("dial", "tcp", "127.0.0.1:"+port):                "--connect " + port,
		helper("dial", "unix", socket):                          "--connect " + socket,
		"echo 'git@a.example: Permission denied (publickey).'":  "--preset git-ssh",
		"echo 'ssh: connect to host a.example port 22: Failed'": "--preset git-ssh --connect a.example:22",
		"touch .git/hooks/pre-commit":                           "--write " + w.Path(".git/hooks"),
	} {
		if runtime.GOOS == "darwin" && strings.HasPrefix(script, "tar ") {
			continue // The tar of macOS is bsdtar, whose message has no errno text to recognize.
		}
		if r := runWithHook(s, script).Says(want); !strings.Contains(r.Err, want) {
			t.Errorf("%s: the user was told %q", script, r.Err)
		}
	}
	runWithHook(s, "touch ~/.nd7/a").Lacks("nd7 allow")
	runWithHook(s, "echo nothing is wrong").Prints("")
	w.ND7("status").Says("no live grants")
}

func TestClaudeCanKeepItsPrompts(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.nd7/config.yaml", "claude: {prompts: true}\n")
	api := w.UseClaude(harness.ClaudeVersions[0])
	// With -p nobody can answer a prompt, so a command that needs one is refused.
	c := w.StartHeadless(api, nil, "--allowedTools", "Bash(touch:*)")
	c.Bash("touch a").OK()
	c.Bash("python3 -c 'open(\"b\", \"w\")'").Exits(1).Says("requires approval")
	w.Absent("b")
	c.End().OK()

	c = w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, `--settings={"permissions": {"additionalDirectories": ["`+w.Outside+`"]}}`)
	c.Bash("touch ~/outside/a").Refused()
	w.ND7("allow", w.Outside).OK()
	c.Bash("touch ~/outside/a").OK()
	c.End().OK()
}
