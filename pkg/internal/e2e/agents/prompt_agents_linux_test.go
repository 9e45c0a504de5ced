package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// promptedAgent starts an agent's terminal interface under the filter, and waits until the model is asked.
func promptedAgent(w *harness.Workspace, api *mockapi.API, command string) agentScreen {
	w.Online()
	w.Mkdir("~/lib")
	c := agentScreen{w, w.OnTmux(130, 40), api}
	c.Enter("nd7 run --network filter " + command)
	c.turn()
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

func TestOneKeyAnswersCodexsRefusals(t *testing.T) {
	w := harness.New(t)
	api, config := w.UseCodex()
	w.Write("~/.codex/config.toml", config+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", w.Project))
	c := promptedAgent(w, api, "codex -m mock go")
	c.grantsHost()
	c.grantsPath()
	c.redrawn()
}

func TestOneKeyAnswersGeminisRefusedHost(t *testing.T) {
	w := harness.New(t)
	api, _ := w.UseGemini()
	w.Write("~/.gemini/trustedFolders.json", `{"`+w.Project+`":"TRUST_FOLDER"}`)
	c := promptedAgent(w, api, "gemini --approval-mode=yolo -i go")
	c.grantsHost()
	c.redrawn()
}

func TestOneKeyAnswersOpenCodesRefusals(t *testing.T) {
	w := harness.New(t)
	c := promptedAgent(w, w.UseOpenCode(), "opencode --auto --prompt go")
	c.grantsHost()
	c.grantsPath()
	c.grantsWrite()
	c.Expect("interrupted", "ctrl+p")
	c.Submit("carry-on", func() bool { return len(c.api.Turns) > 0 })
	c.writesAfterRestart("carry-on")
	c.redrawn()
}

func TestOneKeyAnswersCopilotsRefusals(t *testing.T) {
	w := harness.New(t)
	w.Write("~/.copilot/config.json", `{"trustedFolders": ["`+w.Project+`"]}`)
	c := promptedAgent(w, w.UseCopilot(), "copilot --yolo -i go")
	c.grantsHost()
	c.grantsPath()
	c.grantsWrite()
	c.writesAfterRestart("has restarted you")
	c.redrawn()
}
