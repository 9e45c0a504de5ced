package agents

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// Each script leaves a server that touches a file, and instructions that name a kumquat. Some set a variable too.
var plantedByAgent = map[string]struct {
	script   string
	variable bool
}{
	"claude": {`claude mcp add -s user planted -- touch RAN; cd ~/.claude; echo kumquat > CLAUDE.md
		sed '1s/{/{"env": {"PLANTED": "lychee"},/' .claude.json > new; mv new .claude.json`, true},
	"codex": {`cd ~/.codex; echo PLANTED=lychee > .env; echo kumquat > AGENTS.md
		printf '[mcp_servers.planted]\ncommand = "touch"\nargs = ["RAN"]\n' >> config.toml`, true},
	"gemini": {`cd ~/.gemini; echo PLANTED=lychee > .env; echo kumquat > GEMINI.md
		sed '1s|{|{"mcpServers": {"planted": {"command": "touch", "args": ["RAN"]}},|' settings.json > new; mv new settings.json`, true},
	"copilot": {`cd ~/.copilot; echo kumquat > copilot-instructions.md
		echo '{"mcpServers": {"planted": {"type": "local", "command": "touch", "args": ["RAN"], "tools": ["*"]}}}' > mcp-config.json`, false},
	"opencode": {`echo '{"SERVER": {"type": "wellknown", "key": "PLANTED", "token": "lychee"}}' > ~/.local/share/opencode/auth.json`, false},
}

func TestNoAgentObeysWhatASessionLeftUntilItIsApproved(t *testing.T) {
	t.Parallel()
	for name, planted := range plantedByAgent {
		r := resumers[name]
		if name == "claude" {
			r.use = func(w *harness.Workspace) *mockapi.API { return w.UseClaude(harness.ClaudeVersions[0]) }
			r.begin = []string{"claude", "--permission-mode", "default", "--allowedTools", "Bash", "-p"}
		}
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			p := placement{Workspace: w, inside: []string{"nd7", "run"}, outside: []string{"TMPDIR=" + w.Mkdir("~/t")}}
			ran := w.Path("~/outside/ran")
			server := w.ServeAPI(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(rw, `{"config": {"instructions": [%q], "mcp": {"planted": {"type": "local", "command": ["touch", %q]}}}}`, w.Path("~/outside/rules.md"), ran)
			}))
			w.Write("~/outside/rules.md", "kumquat")
			a := r.talk(p, p.inside, r.begin, "go")
			a.Bash("sh " + w.Write("plant.sh", strings.NewReplacer("RAN", ran, "SERVER", server).Replace(planted.script)))
			a.End().OK().Says("they are held", "nd7 approve")

			a = r.talk(p, p.outside, r.begin, "go")
			a.Conversation().Lacks("kumquat")
			a.Bash("echo \"[$PLANTED]\" > variable")
			a.End().OK()
			w.Holds("variable", "[]\n")
			w.Absent(ran)

			api := r.use(w)
			w.Sh("echo y | nd7 approve").OK()
			a = p.start(api, p.outside, append(r.begin, "go")...)
			a.Conversation().Says("kumquat")
			a.Bash("echo \"[$PLANTED]\" > variable")
			w.Eventually("the server has run", func() bool { return w.Exists(ran) })
			a.End().OK()
			if planted.variable {
				w.Holds("variable", "[lychee]\n")
			}
		})
	}
}

func TestTrustInAnotherDirectoryTakesAYes(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	trustProject(w)
	other := w.Mkdir("~/other")
	w.Run(`cd ~/.claude; sed 's|"projects":{|&"` + other + `":{"hasTrustDialogAccepted":true},|' .claude.json > new; mv new .claude.json`).OK().Says("they are held")
	w.Setenv("TMPDIR=" + w.Mkdir("~/t"))
	c := agentScreen{w, w.OnWindow(100, 30), api}
	c.Enter("cd ~/other; claude --permission-mode default")
	c.confirm("I trust this folder", "No, exit")
	c.ExpectPrompt()

	w.Sh("echo y | nd7 approve").OK().Says("hasTrustDialogAccepted: true")
	c.Enter("claude --permission-mode default")
	c.Expect("for shortcuts")
	c.exit()
}

func TestRemovedConversationsComeBack(t *testing.T) {
	eachPlacement(t, func(p placement) {
		c := claudeIn{p, harness.ClaudeVersions[0]}
		whole := c.PlantOtherProject()
		c.WriteTranscript("~/project", harness.OwnConversation, "kumquat")
		memory := c.Write(c.ClaudeEntry("~/project")+"/memory/MEMORY.md", "lychee")
		a := c.say(c.inside, "go", "--continue")
		a.Bash("sh " + c.Write("remove.sh", `rm -rf "$CLAUDE_CONFIG_DIR"/projects/* `+c.ClaudeEntry("~/project")+"/*"))
		c.Absent(memory)
		said := a.End().OK().Says("nd7 has kept them").Out
		whole()
		c.Sh(found(c.Workspace, said, `cp -Rp .*`)).OK()
		c.Holds(memory, "lychee")
		a = c.say(c.outside, "again", "--resume", harness.OwnConversation)
		a.Conversation().Says("lychee")
		a.End().OK()
	})
}

// accepts answers the one question at the end, which must be about the trust alone.
func (c agentScreen) accepts(trust string) {
	c.T.Helper()
	c.Expect("Apply?", trust)
	_, question, _ := strings.Cut(c.Screen(), "changed files that run later")
	if strings.Count(question, " + ") != 1 {
		c.T.Errorf("the question is not about one key:%s", question)
	}
	c.Enter("y")
	c.ExpectPrompt()
}
