package agents

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// agentScreen is a real agent in a terminal emulator. The test is both the model and the user.
type agentScreen struct {
	*harness.Workspace
	*harness.Window
	api *mockapi.API
}

// onScreen types a command that starts Claude Code with a prompt, and waits until the model is asked.
func onScreen(w *harness.Workspace, api *mockapi.API, command string) agentScreen {
	trustProject(w)
	c := agentScreen{w, w.OnWindow(100, 30), api}
	c.Enter(command)
	c.turn()
	return c
}

func (c agentScreen) turn() mockapi.Turn {
	c.T.Helper()
	c.Eventually("the agent asks the model", func() bool { return len(c.api.Turns) > 0 })
	return <-c.api.Turns
}

func (c agentScreen) call(tool string, input mockapi.Input) {
	c.api.Calls <- mockapi.Call{Tool: tool, Input: input}
}

func (c agentScreen) bash(command string) { c.call("Bash", mockapi.Input{Command: command}) }

// told waits until the model is asked, and requires some texts in what is new to it.
func (c agentScreen) told(texts ...string) mockapi.Turn {
	c.T.Helper()
	turn := c.turn()
	for _, text := range texts {
		if !strings.Contains(turn.Text, text) {
			c.T.Fatalf("the model was not told %q, but:\n%.3000s", text, turn.Text)
		}
	}
	return turn
}

// endTurn lets the model finish, and checks that nothing of a box is left on Claude Code's screen.
func (c agentScreen) endTurn() {
	c.T.Helper()
	c.api.Calls <- mockapi.Call{}
	c.Expect("done", "❯")
	for _, trace := range []string{harness.BoxTitle, "[y]", "Grant:"} {
		c.ExpectNo(trace)
	}
}

// confirm waits until the window shows some texts, and presses Enter once.
func (c agentScreen) confirm(texts ...string) {
	c.T.Helper()
	c.Expect(texts...)
	time.Sleep(keyGuard)
	c.Type(harness.Enter)
}

// submit types a line, for an agent that is waiting for one.
func (c agentScreen) submit(line string) {
	c.T.Helper()
	before := strings.Count(c.Screen(), line)
	c.Type(line)
	c.Eventually("the agent shows "+line, func() bool { return strings.Count(c.Screen(), line) > before })
	c.confirm()
}

func (c agentScreen) exit() {
	c.T.Helper()
	c.submit("/exit")
	c.ExpectPrompt()
}

func (c agentScreen) requireStatus0() {
	c.T.Helper()
	c.Enter("echo status $?")
	c.Expect("status 0")
}

// The relay and the box themselves are tested against harness.FakeAgent.
func TestClaudesScreen(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		file := w.Write("~/second/src/main.txt", "old\n")
		w.Sh("git init -q ~/second && mkdir ~/typed").OK()
		c := onScreen(w, api, "nd7 run --undo claude 'the first prompt' --permission-mode acceptEdits --append-system-prompt extra --allowedTools Read,Write,Edit --disallowedTools 'Bash(rm:*)'")
		c.bash("echo 1 > ~/outside/report")
		c.Answer("y", "Refused: write ~/outside/report", "--write ~/outside")
		c.told("has now granted --write "+w.Outside, "Try again")
		c.bash("echo $((6*7))-marker | tee ~/outside/report")
		c.told("42-marker")
		w.Holds("~/outside/report", "42-marker\n")

		c.call("Read", mockapi.Input{Path: file})
		c.Answer("y", "--read ~/second ")
		c.told("old")
		edit := mockapi.Input{Path: file, Old: "old", New: "new"}
		c.call("Edit", edit)
		c.Answer("y", "--write ~/second ", "Yes restarts Claude Code")
		turn := c.resumed("has granted --write " + w.Path("~/second"))
		if all := turn.Earlier + turn.Text; strings.Count(all, "the first prompt") != 1 || !strings.Contains(all, "42-marker") {
			w.T.Errorf("the conversation is not intact:\n%s", all)
		}
		c.Expect("accept edits")
		c.call("Edit", edit)
		c.told("updated")
		w.Holds(file, "new\n")
		c.endTurn()

		c.Type("!")
		c.Expect("for shell mode")
		c.submit("nd7 allow ~/typed")
		c.Answer("y", "was run inside the session", "--write ~/typed")
		c.Expect("the user has granted")
		c.told("the user has granted")
		c.endTurn()
		c.exit()
		id := regexp.MustCompile(`(?m)^claude --resume (\S+)`).FindStringSubmatch(c.Screen())
		grants := " --write " + w.Outside + " --read " + w.Path("~/second") + " --write " + w.Path("~/second") + " --write " + w.Path("~/typed")
		resume := c.ResumeLine()
		if id == nil || resume != "nd7 run --undo"+grants+" claude --resume "+id[1]+" --disallowedTools 'Bash(rm:*)'" {
			w.T.Fatalf("the last line is %q, and Claude Code's own has %q", resume, id)
		}
		c.requireStatus0()

		c.Enter(resume + " -- second-message")
		if turn := c.told("second-message"); !strings.Contains(turn.Earlier, "the first prompt") {
			w.T.Errorf("the conversation was not resumed: %q", turn.Earlier)
		}
	})
}

// resumed waits for the first turn after a restart.
func (c agentScreen) resumed(text string) mockapi.Turn {
	c.T.Helper()
	return c.turnWith("has restarted you", text)
}

// turnWith skips turns until one has all of some texts. After a restart, the old process may have asked the model once more.
func (c agentScreen) turnWith(texts ...string) mockapi.Turn {
	c.T.Helper()
	for {
		turn := c.turn()
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(turn.Text, text) }) {
			return turn
		}
	}
}
