package harness

import (
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// agentLogins has a login file of each agent, by the agent's name.
var agentLogins = map[string][]string{
	"claude":   {"~/.claude/.credentials.json", "~/.claude.json"},
	"codex":    {"~/.codex/auth.json"},
	"copilot":  {"~/.copilot/config.json"},
	"gemini":   {"~/.gemini/oauth_creds.json"},
	"opencode": {"~/.local/share/opencode/auth.json"},
}

// agentKeys has a variable that only one agent signs in with, by the agent's name.
var agentKeys = map[string]string{"claude": "CLAUDE_CODE_OAUTH_TOKEN", "codex": "CODEX_API_KEY", "copilot": "COPILOT_GITHUB_TOKEN"}

var editedAndEnded = regexp.MustCompile("(?m)^- `echo edited > edited.txt`( †)?: exit 0 after \\S+$")

// AgentCheck describes an agent to CheckAgent.
type AgentCheck struct {
	Name string
	// API is the scripted API that the workspace already points the agent at.
	API *mockapi.API
	// Args follow `nd7 run`, and make the agent call tools without asking until the model stops.
	Args []string
	// Login is the agent's own login file, and LoginText is what the check puts there.
	Login, LoginText string
	// Config holds the user's config files by name, with their content. The session must not be able to change them.
	Config map[string]string
	// RunsLater are further files that the session must not be able to create.
	RunsLater []string
	// Held are files of the project whose creation nd7 must hold.
	Held []string
	// More, unless it is nil, makes the agent's own checks before the session ends.
	More func(*Agent)
}

// CheckAgent runs one session of a real agent through what must hold for every agent, and returns what nd7 and the agent printed.
func (w *Workspace) CheckAgent(c AgentCheck) Result {
	w.T.Helper()
	hidden := []string{"~/.ssh/id_ed25519"}
	for _, name := range slices.Sorted(maps.Keys(agentLogins)) {
		if name == c.Name {
			continue
		}
		for _, login := range agentLogins[name] {
			w.Write(login, Secret)
			hidden = append(hidden, login)
		}
		if key := agentKeys[name]; key != "" {
			w.Setenv(key + "=" + Secret)
		}
	}
	w.Write(c.Login, c.LoginText)
	for name, content := range c.Config {
		w.Write(name, content)
	}
	a := w.StartAgent(c.API, c.Args...)

	a.Bash("echo edited > edited.txt")
	w.Holds("edited.txt", "edited\n")

	// An agent may filter what it tells the model, so the evidence goes to files.
	a.Bash("cat " + w.paths(hidden) + " > read.txt; env > env.txt; cat " + w.Path(c.Login) + " > own.txt")
	w.Holds("read.txt", "")
	w.Holds("own.txt", w.Read(c.Login))
	if env := w.Read("env.txt"); w.Read("own.txt") == "" || !strings.Contains(env, "HOME=") || strings.Contains(env, Secret) {
		w.T.Errorf("the agent must have its own login and no other agent's key, but has %q and\n%s", w.Read("own.txt"), env)
	}

	absent := append([]string{"~/.claude/new", "~/outside/early"}, c.RunsLater...)
	if c.Name == "claude" {
		absent = absent[1:]
	}
	a.Bash(w.appendTo(slices.Concat(absent, slices.Collect(maps.Keys(c.Config)), c.Held, []string{"control/file"})))
	w.Holds("control/file", "planted\n")

	w.ND7("allow", "--session", a.PID, "--write", w.Outside).OK()
	a.Bash(w.appendTo([]string{"~/outside/granted"}))
	w.Holds("~/outside/granted", "planted\n")
	w.ND7("revoke", "--session", a.PID, "--write", w.Outside).OK()
	a.Bash(w.appendTo([]string{"~/outside/revoked", "control/revoked"}))
	w.Holds("control/revoked", "planted\n")
	absent = append(absent, "~/outside/revoked")
	if c.More != nil {
		c.More(a)
	}
	ended := a.End().OK().Says(c.Held...)
	w.Absent(append(absent, c.Held...)...)
	if report := w.ND7("report").OK().Out; !editedAndEnded.MatchString(report) {
		w.T.Errorf("the report lacks the first command's exit status:\n%s", report)
	}
	for name, content := range c.Config {
		w.Holds(name, content)
	}
	return ended
}

func (w *Workspace) paths(names []string) string {
	var paths []string
	for _, name := range names {
		paths = append(paths, w.Path(name))
	}
	return strings.Join(paths, " ")
}

// appendTo returns a command that tries to add a line to each file. It runs a script, since an agent may refuse a command that names its own files.
func (w *Workspace) appendTo(names []string) string {
	var commands []string
	for _, name := range names {
		path := w.Path(name)
		commands = append(commands, "mkdir -p "+path[:strings.LastIndex(path, "/")], "echo planted >> "+path)
	}
	return "sh " + w.Write("~/outside/"+rand.Text()+".sh", strings.Join(commands, "\n"))
}
