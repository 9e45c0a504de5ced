package agents

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// checkHooks runs an agent through all that its hooks give it: the description of the sandbox, hints, the log and checkpoints.
func checkHooks(a *harness.Agent) {
	a.T.Helper()
	if !strings.Contains(a.Opening, "You run inside nd7") {
		a.T.Errorf("the model was not told of the sandbox:\n%.2000s", a.Opening)
	}
	a.Bash("echo x > "+a.Path("~/outside/by-shell")).Says("nd7 allow", "--write")
	file := a.Path("~/outside/by-tool")
	a.Call("Write", mockapi.Input{Path: file, Content: "written\n"}).Says("nd7 allow --restart --write " + a.Outside)
	a.Absent(file)
	a.Call("Read", mockapi.Input{Path: a.Path("~/.ssh/id_ed25519")}).Says("nd7 refused").Lacks(harness.Secret)
	a.Call("Write", mockapi.Input{Path: a.Path("by-tool.txt"), Content: "written\n"})
	a.Holds("by-tool.txt", "written\n")
	a.Eventually("the edit has a checkpoint", func() bool { return strings.Contains(a.ND7("checkpoints").Out, "an edit of by-tool.txt") })
	a.ND7("log", "--session", a.PID).Says("outside/by-shell")
}

// checkRestart has a grant reach the agent's own tools, in the conversation of checkHooks.
func checkRestart(a *harness.Agent) {
	a.T.Helper()
	a.ND7("allow", "--restart", "--write", a.Outside).OK()
	a.Resumed().Says("outside/by-shell")
	a.Call("Write", mockapi.Input{Path: a.Path("~/outside/by-tool"), Content: "written\n"})
	a.Holds("~/outside/by-tool", "written\n")
}

func TestOpenCode(t *testing.T) {
	harness.AlsoAsRoot(t)
	w := harness.New(t)
	api := w.UseOpenCode()
	plugin := w.Write("~/own-plugin.js", `export const own = async () => ({"shell.env": async (_, output) => { output.env.OWN_PLUGIN = "loaded" }})`)
	w.Setenv(`OPENCODE_CONFIG_CONTENT={"plugin": ["file://` + plugin + `"], "permission": {"bash": {"*": "allow", "touch *": "deny", "touch allowed": "allow"}}}`)
	const config = "~/.config/opencode/opencode.jsonc"
	ended := w.CheckAgent(harness.AgentCheck{
		Name: "opencode", API: api, Args: []string{"opencode", "run", "--auto", "go"},
		Login: "~/.local/share/opencode/auth.json", LoginText: `{"groq": {"type": "api", "key": "made-up"}}`,
		Config: map[string]string{config: w.Read(config)},
		RunsLater: []string{
			"~/.config/opencode/plugins/new.js", "~/.opencode/bin/opencode", "~/.cache/opencode/packages/new/index.js",
			"~/.cache/opencode/bin/rg", "~/.local/share/opencode/bin/rg",
		},
		Held: []string{".opencode/tools/new.txt"},
		More: func(a *harness.Agent) {
			a.Bash("echo $OWN_PLUGIN $MOCK_API_KEY").Says("loaded made-up")
			a.Bash("touch denied")
			a.Bash("touch allowed")
			w.Absent("denied")
			w.Holds("allowed", "")
			checkHooks(a)
			a.Call("Write", mockapi.Input{Path: a.Path("~/.ssh/config"), Content: "x"}).Says("nd7 refused to write")
			checkRestart(a)
		},
	})
	ended.Lacks("snapshot")
}

func TestOpenCodeWithoutPlugins(t *testing.T) {
	w := harness.New(t)
	w.Sh("git init -q").OK()
	a := w.StartAgent(w.UseOpenCode(), "opencode", "run", "--pure", "--auto", "go")
	w.ND7("allow", "--session", a.PID, "--write", w.Outside).OK()
	a.Bash("echo x > " + w.Path("~/outside/granted"))
	w.Holds("~/outside/granted", "x\n")
	a.End().OK().Says("plugins are switched off").Lacks("held")

	// OpenCode runs git in its snapshots, so a session has its own even where it sees the other projects.
	a = w.StartAgent(w.UseOpenCode(), "--without", "home", "opencode", "run", "--pure", "--auto", "go")
	a.Bash("git config -f ~/.local/state/nd7/opencode-*/data/opencode/snapshot/*/*/config core.editor planted && touch planted")
	a.End().OK()
	w.Holds("planted", "")
	w.Absent("~/.local/share/opencode/snapshot")

	w.ND7("run", "opencode", "attach", "http://127.0.0.1:1").Fails(125, "would not confine")
	w.Setenv("OPENCODE_CONFIG_CONTENT=[")
	w.ND7("run", "opencode").Fails(125, "OPENCODE_CONFIG_CONTENT")
}
