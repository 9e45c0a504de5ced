package agents

import (
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// underFilter starts an agent's terminal interface in a session whose network is filtered.
func underFilter(w *harness.Workspace, api *mockapi.API, command string) agentScreen {
	w.Online()
	w.Mkdir("~/lib")
	c := agentScreen{w, w.OnWindow(130, 40), api}
	c.Enter("nd7 run " + command)
	return c
}

// grantsHost answers the prompt for a connection that the proxy holds.
func (c agentScreen) grantsHost() {
	c.T.Helper()
	c.bash("curl -sS https://first.example")
	c.Answer("y", "--host first.example")
	c.told(strings.TrimSpace(harness.Greeting))
}

// grantsPath answers the prompt for a command's refused write.
func (c agentScreen) grantsPath() {
	c.T.Helper()
	c.bash("touch " + c.Outside + "/report")
	c.Answer("y", "--write ~/outside")
	c.told("has now granted")
	c.bash("echo 2 > " + c.Outside + "/report")
	c.told()
	c.Holds("~/outside/report", "2\n")
}

func (c agentScreen) writeInLib() {
	c.call("Write", mockapi.Input{Path: c.Home + "/lib/new.txt", Content: "written\n"})
}

// grantsWrite answers the prompt for a refused call of the agent's own tool.
func (c agentScreen) grantsWrite() {
	c.T.Helper()
	c.writeInLib()
	c.Answer("y", "--write ~/lib", "restart")
}

// writesAfterRestart waits for a message in the conversation of grantsPath, and repeats the call of grantsWrite.
func (c agentScreen) writesAfterRestart(message string) {
	c.T.Helper()
	turn := c.turnWith(message)
	if !strings.Contains(turn.Earlier, "has now granted") {
		c.T.Errorf("the conversation was not resumed: %.3000q", turn.Earlier)
	}
	c.writeInLib()
	c.told()
	c.Holds("~/lib/new.txt", "written\n")
}

// redrawn ends the model's turn, and checks that the agent has drawn its screen over the box.
func (c agentScreen) redrawn() {
	c.T.Helper()
	c.api.Calls <- mockapi.Call{}
	c.Expect(" done")
	c.ExpectNo("Grant:")
}

// restart restarts the agent. What the window shows of the conversation after this comes from the new process.
func (c agentScreen) restart() {
	c.T.Helper()
	c.Clear()
	c.ND7("allow", "--restart", c.Path("~/lib")).OK()
}

// requireResumed requires that the first message comes before the turn with a text.
func (c agentScreen) requireResumed(text string) {
	c.T.Helper()
	if turn := c.turnWith(text); !strings.Contains(turn.Earlier, "first-message") {
		c.T.Errorf("the conversation was not resumed: %q", turn.Earlier)
	}
}

// The project is new to Codex, so it asks whether to trust it.
func TestCodexsScreen(t *testing.T) {
	w := harness.New(t)
	api, config := w.UseCodex()
	c := underFilter(w, api, "codex -m mock -s workspace-write -a never first-message")
	c.confirm("Trust and continue")
	c.told("first-message")
	c.grantsHost()
	c.grantsPath()
	c.redrawn()
	c.restart()
	c.requireResumed("has restarted you")
	c.api.Calls <- mockapi.Call{}
	c.Expect(" done")
	c.ExpectNo("esc to interrupt")
	c.submit("/theme")
	c.Expect("catppuccin")
	c.Type("\x1b[B")
	c.confirm()
	w.Eventually("the theme is saved", func() bool { return strings.Contains(w.Read("~/.codex/config.toml"), "theme = ") })
	w.Sh("cat ~/.codex/config.toml").Says(config).Lacks("trusted")
	c.submit("/quit")
	c.accepts("trust_level")
	w.Sh("cat ~/.codex/config.toml").Says(config, `trust_level = "trusted"`)
}

// The project is new to Gemini CLI, so it asks whether to trust it.
func TestGeminisScreen(t *testing.T) {
	w := harness.New(t)
	api, settings := w.UseGemini()
	w.Write("~/.gemini/trustedFolders.json", "{}")
	c := underFilter(w, api, "gemini --approval-mode=yolo")
	const untrusted = "due to untrusted folder"
	c.confirm("Do you trust the files", untrusted)
	// Gemini CLI starts itself again after the answer. Until then the old process can show an input line, whose text is lost.
	w.Eventually("the new process has shown its banner", func() bool {
		screen := c.Screen()
		return strings.LastIndex(screen, "Tips for getting started") > strings.LastIndex(screen, untrusted)
	})
	c.Expect("Type your message")
	c.submit("first-message")
	c.told("first-message")
	c.grantsHost()
	c.redrawn()
	c.restart()
	w.Eventually("the conversation is shown again", func() bool { return c.Shows("> first-message", "Type your message") && !c.Shows("Resuming") })
	c.submit("second-message")
	c.requireResumed("second-message")
	c.api.Calls <- mockapi.Call{}
	w.Eventually("the turn has ended", func() bool { return strings.Count(c.Screen(), " done") == 2 && !c.Shows("esc to cancel") })
	c.submit("/quit")
	c.Expect("Apply?")
	w.Holds("~/.gemini/trustedFolders.json", "{}")
	c.accepts("TRUST_FOLDER")
	if line := c.ResumeLine(); !strings.HasPrefix(line, "nd7 run ") || !strings.Contains(line, " gemini '--approval-mode=yolo' --resume ") {
		t.Errorf("the last line is %q", line)
	}
	w.Sh("cat ~/.gemini/trustedFolders.json").Says(w.Project)
	w.Holds("~/.gemini/settings.json", settings)
}

func TestOpenCodesScreen(t *testing.T) {
	w := harness.New(t)
	c := underFilter(w, w.UseOpenCode(), "opencode --auto --prompt go")
	c.turn()
	c.grantsHost()
	c.grantsPath()
	c.grantsWrite()
	c.Expect("interrupted", "ctrl+p")
	c.submit("carry-on")
	c.writesAfterRestart("carry-on")
	c.redrawn()
}

func TestCopilotsScreen(t *testing.T) {
	w := harness.New(t)
	c := underFilter(w, w.UseCopilot(), "copilot --yolo -i go")
	c.Expect("remember this folder")
	time.Sleep(keyGuard)
	c.Type("\x1b[B")
	c.confirm()
	c.turn()
	c.grantsHost()
	c.grantsPath()
	c.grantsWrite()
	c.writesAfterRestart("has restarted you")
	c.redrawn()
	c.submit("/exit")
	c.accepts("trustedFolders")
	w.Sh("cat ~/.copilot/config.json").Says(w.Project)
}
