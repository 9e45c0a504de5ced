package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const uuid = "01234567-89ab-cdef-0123-456789abcdef"

// sample is what the suite needs to know of an agent in order to try it.
type sample struct {
	// id is that of a conversation. transcript holds the files, below the agent's directory, that save it.
	id         string
	transcript map[string]string
	// restarts has, for some arguments, how those of a restart end. once are arguments that cannot be restarted.
	restarts map[string]string
	once     []string
	// resumes has, for some arguments, those with which the user continues the conversation.
	resumes map[string]string
	// settings is the user's file, relative to the home directory.
	settings string
	// sandbox is a text for that file which asks for the agent's own sandbox, if it has one.
	// project is the project's file, and loose a text for it which asks for none.
	sandbox, project, loose string
	// servers is a file relative to the home directory, and server a text for it with an MCP server that needs TOKEN.
	servers, server string
	// failure is the event after the command "make" has printed "OUTPUT".
	failure string
}

const dollarServer = `{"mcpServers": {"a": {"env": {"KEY": "${TOKEN}"}}}}`

var samples = map[string]sample{
	"claude": {
		id: uuid, transcript: map[string]string{"projects/p/" + uuid + ".jsonl": ""},
		restarts: map[string]string{"--continue first --model m": "MESSAGE --resume ID --model m"},
		once:     []string{"-p --no-session-persistence go"},
		resumes:  map[string]string{"first --model m --tools Read": "--resume ID --tools Read"},
		settings: ".claude/settings.json", sandbox: `{"sandbox": {"enabled": true}}`,
		project: ".claude/settings.json", loose: `{"sandbox": {"enabled": false}}`,
		servers: ".claude.json", server: dollarServer,
		failure: `{"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": {"command": "make"}, "error": "OUTPUT"}`,
	},
	"codex": {
		id: uuid,
		restarts: map[string]string{
			"-m m first": "-m m resume ID MESSAGE", "exec -m m first": "exec -m m resume ID MESSAGE", "resume --last -m m": "-m m resume ID MESSAGE",
		},
		once:     []string{"login", "exec --ephemeral go", "--new-option go", "--disable hooks"},
		resumes:  map[string]string{"-s read-only first": "-s read-only resume ID", "--new-option first": "resume ID"},
		settings: ".codex/config.toml", sandbox: "sandbox_mode = 'read-only'\nprojects = {'PROJECT' = {trust_level = 'trusted'}}\n",
		project: ".codex/config.toml", loose: "sandbox_mode = 'danger-full-access'",
		servers: ".codex/config.toml", server: "[mcp_servers.a]\nenv_vars = ['TOKEN']\n",
		failure: `{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": "OUTPUT"}`,
	},
	"gemini": {
		id: uuid, transcript: map[string]string{
			"tmp/p/.project_root":         "PROJECT",
			"tmp/p/chats/session-1.jsonl": `{"sessionId": "` + uuid + `"} {"id": "1", "type": "gemini"}`,
		},
		restarts: map[string]string{"-m m -p first": "-m m --resume ID --prompt MESSAGE", "-m m first": "-m m --resume ID"},
		once:     []string{"mcp list", "--new-option go"},
		resumes:  map[string]string{"-s first": "-s --resume ID"},
		settings: ".gemini/settings.json", sandbox: `{"tools": {"sandbox": true}}`,
		project: ".gemini/settings.json", loose: `{"tools": {"sandbox": false}}`,
		servers: ".gemini/settings.json", server: dollarServer,
	},
	"opencode": {
		id:       "ses_0123",
		restarts: map[string]string{"run first -m m --continue": "run MESSAGE --session ID -m m", "dir --prompt first --fork -m a/b": "--session ID dir -m a/b"},
		once:     []string{"serve", "--pure"},
		resumes:  map[string]string{"dir --prompt first": "dir --session ID"},
		settings: ".config/opencode/opencode.json",
		servers:  ".config/opencode/opencode.json", server: `{"mcp": {"a": {"environment": {"KEY": "{env:TOKEN}"}}}}`,
		failure: `{"event": "PostToolUse", "tool": "bash", "args": {"command": "make"}, "output": "OUTPUT", "failed": true}`,
	},
	"copilot": {
		id: uuid, transcript: map[string]string{"session-state/" + uuid + "/events.jsonl": ""},
		restarts: map[string]string{
			"--model m -p first": "--model m --resume=ID --prompt MESSAGE", "-i first --continue --model m": "--model m --resume=ID --interactive MESSAGE",
		},
		once:     []string{"--acp"},
		resumes:  map[string]string{"-p first --deny-tool shell": "--resume=ID --deny-tool shell"},
		settings: ".copilot/settings.json", sandbox: `{"sandbox": {"enabled": true}}`,
		project: ".github/copilot/settings.json", loose: `{"sandbox": {"enabled": false}}`,
		servers: ".copilot/mcp-config.json", server: dollarServer,
		failure: `{"toolName": "bash", "toolArgs": {"command": "make"}, "error": "OUTPUT"}`,
	},
}

// trial is an agent in a scratch home.
type trial struct {
	*testing.T
	sample
	spec    *agent.Spec
	host    agent.Host
	session agent.Session
}

func newTrial(t *testing.T, spec *agent.Spec) *trial {
	s, listed := samples[spec.Name]
	if !listed {
		t.Fatalf("there is no sample for %s", spec.Name)
	}
	project := t.TempDir()
	abs := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(project, path)
	}
	env := environ.Env{"PATH=/usr/bin:/bin", "OWN=mine"}
	return &trial{
		T: t, sample: s, spec: spec,
		host: agent.Host{System: policy.Linux, Home: t.TempDir(), Dir: project, Env: env, Abs: abs, Resolve: abs},
		session: agent.Session{
			Policy: &policy.Policy{System: policy.Linux}, Env: slices.Clone(env), Self: "/bin/nd7", Exit: "/bin/nd7-exec", Shell: "/bin/bash",
			Shared: agent.SharedDir{Outside: t.TempDir(), Inside: "/shared"}, Temp: t.TempDir(),
		},
	}
}

func each(t *testing.T, test func(*trial)) {
	for _, spec := range All {
		t.Run(spec.Name, func(t *testing.T) { test(newTrial(t, spec)) })
	}
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes a file, with the project's path in place of the word PROJECT.
func (t *trial) write(dir, name, text string) string {
	path := filepath.Join(dir, name)
	t.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.ReplaceAll(text, "PROJECT", t.host.Dir)), 0o600)))
	return path
}

func (t *trial) tryPrepare(line string) (*agent.Invocation, error) {
	return t.spec.Prepare(t.host, strings.Fields(t.spec.Name+" "+line), agent.Settings{"rewrite": "none"})
}

func (t *trial) prepare(line string) *agent.Invocation {
	t.Helper()
	i, err := t.tryPrepare(line)
	t.must(err)
	return i
}

func (t *trial) launch(line string) (*agent.Invocation, agent.Launch) {
	t.Helper()
	i := t.prepare(line)
	l, err := i.Launch(t.session)
	t.must(err)
	return i, l
}

// converse launches the agent, and saves a conversation as it would.
func (t *trial) converse(line string) (*agent.Invocation, agent.Launch) {
	t.Helper()
	i, l := t.launch(line)
	later := i.Began.AddDate(0, 0, 1)
	for name, text := range t.transcript {
		t.must(os.Chtimes(t.write(i.Files.Dir, name, text), later, later))
	}
	return i, l
}

func TestEachSpecIsComplete(t *testing.T) {
	each(t, func(t *trial) {
		a := t.spec
		for _, value := range []reflect.Value{reflect.ValueOf(*a), reflect.ValueOf(a.Resuming)} {
			for field, v := range value.Fields() {
				optional := strings.Fields("Settings TempVariable OptionalHosts SharedHosts Harmless Updates Hook Supports Checks Continue")
				if v.IsZero() && !slices.Contains(optional, field.Name) {
					t.Errorf("it has no %s", field.Name)
				}
			}
		}
		p, err := preset.Get(a.Name)
		if err != nil || p.Finds != preset.Agent || len(p.Login) == 0 || len(p.Protect) == 0 {
			t.Error("it needs a preset of its name, with `finds: agent`, its logins and what to protect")
		}
		if p.Default != (a == Default()) {
			t.Error("only the default agent's preset is a default")
		}
		if Named(a.Name) != a || Detect(a.Name, "/usr/bin/"+a.Name) != a || Detect("renamed", "/usr/lib"+a.Installed[0]) != a || a.Is("other", "/usr/bin/other") {
			t.Error("it must be found by its name and by its path, and by no other")
		}
	})
}

func TestAVariableMovesTheDirectoryAndTheUsualOneStaysGuarded(t *testing.T) {
	each(t, func(t *trial) {
		if got := t.spec.Files(t.host).Dir; got != filepath.Join(t.host.Home, t.spec.Dir) {
			t.Errorf("the usual directory is %s", got)
		}
		t.host.Env = t.host.Env.With(t.spec.DirVariable, "/moved")
		files := t.spec.Files(t.host)
		if !policy.Linux.Within(files.Dir, "/moved") || !slices.Equal(files.Dirs, []string{files.Dir, "~/" + t.spec.Dir}) {
			t.Errorf("it moved to %s, and %q are guarded", files.Dir, files.Dirs)
		}
	})
}

func TestALaunchLeadsToTheExitAndProtectsWhatItWrites(t *testing.T) {
	each(t, func(t *trial) {
		i, l := t.launch("")
		if l.Args[0] != t.spec.Name || !l.Routed || l.Hooked != (t.spec.Hook != nil) || l.Env.Get("OWN") != "mine" {
			t.Errorf("got %+v", l)
		}
		if !slices.Equal(t.session.Env, t.host.Env) || len(i.Args) > 0 {
			t.Errorf("the launch changed the session's environment to %q, or the user's arguments to %v", t.session.Env, i.Args)
		}
		told := strings.Join(slices.Concat(l.Args, l.Env), "\n")
		written := ""
		entries, err := os.ReadDir(t.session.Shared.Outside)
		t.must(err)
		for _, e := range entries {
			if inside := filepath.Join("/shared", e.Name()); !strings.Contains(told, inside) {
				t.Errorf("the agent is not led to %s", inside)
			}
			path := filepath.Join(t.session.Shared.Outside, e.Name())
			below, _ := filepath.Glob(path + "/*")
			for _, file := range append(below, path) {
				written += agent.SettingsText(file)
			}
		}
		if !strings.Contains(written, t.session.Exit) {
			t.Error("no file calls nd7-exec")
		}
		if strings.Contains(told+written, "/shared/"+agent.HookSocket) != l.Hooked {
			t.Errorf("the hook's socket must be named only if it is hooked, which is %v", l.Hooked)
		}
	})
}

func TestALaunchFailsIfItCannotWrite(t *testing.T) {
	each(t, func(t *trial) {
		t.session.Shared.Outside = t.write(t.host.Home, "file", "")
		if _, err := t.prepare("").Launch(t.session); err == nil || !strings.Contains(err.Error(), "not a directory") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnUpdateIsRefusedAndItsHelpIsNot(t *testing.T) {
	each(t, func(t *trial) {
		for _, update := range t.spec.Updates {
			if _, err := t.tryPrepare(update); err == nil || !strings.Contains(err.Error(), "outside nd7") {
				t.Errorf("%s: got %v", update, err)
			}
			t.prepare(update + " --help")
			t.prepare("--model " + update)
		}
	})
}

func TestARestartKeepsTheOptionsAndDropsTheFirstPrompt(t *testing.T) {
	each(t, func(t *trial) {
		for line, want := range t.restarts {
			_, l := t.converse(line)
			got := strings.ReplaceAll(strings.Join(l.Restart(agent.Conversation{ID: t.id}, "MESSAGE"), " "), t.id, "ID")
			if !strings.HasSuffix(got, " "+want) || slices.Contains(strings.Fields(got), "first") {
				t.Errorf("%s restarts as %s, which must end in %s", line, got, want)
			}
			for _, added := range l.Args {
				if strings.Contains(added, "/shared") && !strings.Contains(got, added) {
					t.Errorf("%s restarts without %s", line, added)
				}
			}
		}
		for _, line := range t.once {
			if _, l := t.launch(line); l.Restart != nil {
				t.Errorf("%s must have no restart", line)
			}
		}
	})
}

func TestARestartBeforeTheFirstMessageStartsAfresh(t *testing.T) {
	each(t, func(t *trial) {
		_, l := t.launch("--model m")
		if got := l.Restart(agent.Conversation{}, "MESSAGE"); !slices.Equal(got, l.Args) {
			t.Errorf("it started as %q, and restarts as %q", l.Args, got)
		}
	})
}

func TestTheLineThatResumesKeepsTheRestrictions(t *testing.T) {
	each(t, func(t *trial) {
		for line, want := range t.resumes {
			i, _ := t.converse(line)
			if got := i.ResumeArgs(agent.Conversation{ID: t.id}); !slices.Equal(got, strings.Fields(t.spec.Name+" "+strings.ReplaceAll(want, "ID", t.id))) {
				t.Errorf("%s resumes as %q", line, got)
			}
		}
	})
}

func TestAProjectCannotSwitchTheUsersSandboxOff(t *testing.T) {
	each(t, func(t *trial) {
		if t.sandbox == "" {
			return // It has no sandbox of its own. A skip would fail CI.
		}
		t.write(t.host.Home, t.settings, t.loose)
		if l := t.prepare("").Needs.Limits; l != nil {
			t.Errorf("the user has switched it off, and it has %+v", l)
		}
		t.write(t.host.Home, t.settings, t.sandbox)
		t.write(t.host.Dir, t.project, t.loose)
		if t.prepare("").Needs.Limits == nil {
			t.Error("the project has switched it off")
		}
	})
}

func TestSettingsAreReadAsPeopleSaveThem(t *testing.T) {
	each(t, func(t *trial) {
		if wanted := t.prepare("").Wanted([]string{"TOKEN"}); wanted != nil {
			t.Errorf("with no settings it wants %v", wanted)
		}
		link := t.write(t.host.Home, t.servers, "")
		saved := t.write(t.host.Home, "dotfiles/settings", "\ufeff"+strings.ReplaceAll(t.server+"\n", "\n", "\r\n"))
		t.must(cmp.Or(os.Remove(link), os.Symlink(saved, link)))
		if wanted := t.prepare("").Wanted([]string{"TOKE", "TOKEN", "OTHER"}); len(wanted) != 1 || wanted[0].Name != "TOKEN" {
			t.Errorf("it wants %v", wanted)
		}
	})
}

// A test that hangs here has opened the FIFO.
func TestAFIFOInPlaceOfSettingsGivesNothing(t *testing.T) {
	each(t, func(t *trial) {
		for _, name := range []string{t.settings, t.servers} {
			path := filepath.Join(t.host.Home, name)
			t.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path), syscall.Mkfifo(path, 0o600)))
		}
		i, err := t.tryPrepare("")
		if err != nil && !strings.Contains(err.Error(), "not a regular file") {
			t.Fatal(err)
		}
		if err == nil && i.Wanted([]string{"TOKEN"}) != nil {
			t.Error("it wants a variable")
		}
	})
}

func TestAHookReportsACommandAndPassesTheHintOn(t *testing.T) {
	t.Setenv("ND7_HOOK_EVENT", "postToolUse")
	each(t, func(t *trial) {
		if t.spec.Hook == nil {
			return // It takes no hook. A skip would fail CI.
		}
		var answer bytes.Buffer
		var got agent.Request
		t.spec.Hook(strings.NewReader(t.failure), &answer, agent.HookOptions{Ask: func(r agent.Request) agent.Response {
			got = r
			return agent.Response{Model: "HINT"}
		}})
		if got.Event != agent.AfterTool || got.Tool != agent.ShellTool || got.Text != "make" || !strings.Contains(got.Output, "OUTPUT") {
			t.Errorf("it sent %+v", got)
		}
		if !strings.Contains(answer.String(), `"HINT"`) {
			t.Errorf("it answered %q", &answer)
		}
	})
}

// The conversation's ID and mode come from inside the session.
func FuzzAConversationAddsNoOption(f *testing.F) {
	f.Add("--dangerously-skip-permissions", "bypassPermissions")
	f.Add(uuid+"\n--yolo", "--yolo")
	f.Add(uuid, "--yolo")
	f.Add(uuid, "bypassPermissions")
	f.Fuzz(func(t *testing.T, id, mode string) {
		allowed := []string{"-c", "--settings", "--resume", "--permission-mode", "--session", "--continue", "--last", "--plugin-dir", "--no-sandbox", "--interactive"}
		for _, spec := range All {
			i, l := newTrial(t, spec).converse("")
			c := agent.Conversation{ID: id, Mode: mode}
			for _, arg := range slices.Concat(l.Restart(c, "message"), i.ResumeArgs(c)) {
				option, _, _ := strings.Cut(arg, "=")
				if arg == "bypassPermissions" || (strings.HasPrefix(arg, "-") && !slices.Contains(allowed, option)) {
					t.Errorf("%s got the argument %q", spec.Name, arg)
				}
			}
		}
	})
}

func FuzzAHookSendsABoundedRequestAndAnswersInJSON(f *testing.F) {
	long := strings.Repeat("x", agent.MaxOutput+1)
	for _, s := range samples {
		f.Add(strings.NewReplacer("make", long, "OUTPUT", long).Replace(s.failure))
	}
	f.Add(`{"hook_event_name":"PostToolUse","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a"}}`)
	f.Fuzz(func(t *testing.T, event string) {
		t.Setenv("ND7_HOOK_EVENT", "postToolUse")
		for _, a := range All {
			if a.Hook == nil {
				continue
			}
			var answer bytes.Buffer
			a.Hook(strings.NewReader(event), &answer, agent.HookOptions{Exit: "/bin/nd7-exec", Rewrite: "none", Ask: func(r agent.Request) agent.Response {
				if len(r.Text) > agent.MaxText || len(r.Output) > agent.MaxOutput {
					t.Errorf("%s sent %d bytes of text and %d of output", a.Name, len(r.Text), len(r.Output))
				}
				return agent.Response{Model: "a \"hint\"\n"}
			}})
			if answer.Len() > 0 && !json.Valid(answer.Bytes()) {
				t.Errorf("%s answered %q", a.Name, &answer)
			}
		}
	})
}

func FuzzSettingsGiveOnlyAbsolutePathsAsLimits(f *testing.F) {
	f.Add(`{"sandbox":{"enabled":true,"filesystem":{"denyRead":["a","~","//b",""]},"userPolicy":{"filesystem":{"deniedPaths":["c"]}}},
		"permissions":{"deny":["Read(","Read()","Edit(/d/**)"]},"tools":{"sandbox":{"enabled":true,"allowedPaths":["e"]}}}`)
	f.Add("default_permissions = 'a'\n[permissions.a]\nextends = 'a'")
	f.Add("default_permissions = 'a'\n[permissions.a.filesystem]\n'~b' = 'deny'\n':workspace_roots' = {'..' = 'read', c = 1}")
	f.Fuzz(func(t *testing.T, text string) {
		for _, spec := range All {
			t := newTrial(t, spec)
			t.write(t.host.Home, t.settings, text)
			i, err := t.tryPrepare("")
			if err != nil || i.Needs.Limits == nil {
				continue
			}
			l := i.Needs.Limits
			for _, pattern := range slices.Concat(l.Hidden, l.Readable, l.ReadOnly, l.Writable) {
				if !filepath.IsAbs(pattern) {
					t.Errorf("%s has a limit on %q", spec.Name, pattern)
				}
			}
		}
	})
}
