package agents

import (
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// agentScreen is a real agent in a terminal emulator. The test is both the model and the user.
type agentScreen struct {
	*harness.Workspace
	*harness.Tmux
	api *mockapi.API
}

// onScreen types a command that starts Claude Code with a prompt, and waits until the model is asked.
func onScreen(w *harness.Workspace, api *mockapi.API, command string) agentScreen {
	trustProject(w)
	c := agentScreen{w, w.OnTmux(100, 30), api}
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

func (c agentScreen) exit() {
	c.T.Helper()
	c.Submit("/exit", c.AtPrompt)
	c.Enter("echo status $?")
	c.Expect("status 0")
}

func TestOneKeyAnswersClaudesRefusals(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Online()
		for _, dir := range []string{"~/always", "~/never", "~/typed"} {
			w.Mkdir(dir)
		}
		c := onScreen(w, api, "nd7 run --network filter claude --permission-mode default go")

		c.bash("echo 1 > ~/outside/report")
		c.Answer("y", "Refused: write ~/outside/report", "--write ~/outside")
		c.told("has now granted --write "+w.Outside, "Try again")
		c.bash("echo 2 > ~/outside/report")
		c.told()
		w.Holds("~/outside/report", "2\n")

		c.bash("curl -sS https://first.example")
		c.Answer("y", "--host first.example")
		c.told(harness.Greeting)
		c.bash("curl -sS --noproxy '*' https://direct.example")
		c.Answer("y", "--host direct.example")
		c.told(harness.Greeting)

		c.bash("touch ~/always/file")
		c.Answer("a", "--write ~/always")
		c.told("Try again")

		c.bash("touch ~/never/file")
		c.Answer("n", "--write ~/never")
		c.told("has said no", "do not ask for it again")
		c.bash("touch ~/never/other")
		c.told("has said no")
		w.Absent("~/never/file", "~/never/other")

		c.bash("sh -c 'cat ~/.aws/credentials; touch ~/.bashrc'")
		c.told("Do not work round")
		c.endTurn()

		c.Type("!")
		c.Submit("nd7 allow ~/typed", func() bool { return c.Shows(harness.BoxTitle) })
		c.Answer("y", "was run inside the session", "--write ~/typed")
		c.Expect("the user has granted")
		w.ND7("status").OK().Says("write ~/typed", "write ~/always", "host first.example").Lacks("never", "pending")
		w.ND7("log").OK().Says("request --write "+w.Outside, "answer  --write "+w.Outside+": yes", ": always", "never: no")
		close(api.Calls)
		c.exit()

		w.Run("touch ~/always/later").OK()
		w.Run("touch ~/outside/later").Refused()
		w.ND7("revoke", "--save", "~/always").OK().Says("removed from")
		w.Run("touch ~/always/last").Refused()
	})
}

func TestYesForEditRestartsClaudeInItsConversation(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		file := w.Write("~/second/src/main.txt", "old\n")
		w.Sh("git init -q ~/second").OK()
		w.Setenv("DATABASE_URL=postgres://user:" + secret + "@db.example/x")
		c := onScreen(w, api, "nd7 run claude --permission-mode acceptEdits --allowedTools Read,Write,Edit --append-system-prompt extra 'the first prompt'")
		w.ND7("allow", w.Outside).OK()
		c.bash("echo kept > /tmp/note; mkfifo /tmp/server; (setsid sh -c 'while :; do echo alive > /tmp/server; done' >/dev/null 2>&1 &); echo $((6*7))-marker")
		c.told("42-marker")
		c.call("Read", mockapi.Input{Path: file})
		c.told("old")
		edit := mockapi.Input{Path: file, Old: "old", New: "new"}
		c.call("Edit", edit)
		c.Answer("y", "--write ~/second ", "Yes restarts Claude Code", "MCP servers stop")

		turn := c.resumed("has granted --write " + w.Path("~/second"))
		if all := turn.Earlier + turn.Text; strings.Count(all, "the first prompt") != 1 || !strings.Contains(all, "42-marker") {
			t.Errorf("the conversation is not intact:\n%s", all)
		}
		c.Expect("accept edits")
		c.call("Edit", edit)
		c.told("updated")
		w.Holds(file, "new\n")
		c.bash("cat /tmp/note; head -1 /tmp/server; touch ~/outside/a && echo live; sh -c 'touch ~/second/.git/hooks/pre-commit'")
		c.told("kept\nalive\nlive", "Read-only")

		c.bash(`sh -uc ': $DATABASE_URL'`)
		c.Answer("y", "--env DATABASE_URL", "send it on")
		c.resumed("--env DATABASE_URL")
		c.bash(`echo "$DATABASE_URL"`)
		c.told(secret)

		w.ND7("revoke", "~/second").Fails(1, "needs a restart too").Says("nd7 revoke --restart")
		w.ND7("revoke", "--restart", "~/second", "--env", "DATABASE_URL").OK()
		c.resumed("taken back")
		c.call("Write", mockapi.Input{Path: w.Path("~/second/more"), Content: "x"})
		c.Answer("n", "--write ~/second")
		c.told("has said no")
		w.Absent("~/second/more")
		c.bash(`echo "[${DATABASE_URL-unset}]"`)
		c.told("[unset]")

		w.ND7("allow", "--restart").OK().Says("restarts")
		c.resumed("--write " + w.Outside)
		c.call("Write", mockapi.Input{Path: w.Path("~/outside/written"), Content: "x"})
		c.told()
		w.Holds("~/outside/written", "x")
		c.endTurn()
		c.exit()
		if logs := w.Sh("ls ~/.nd7/logs").Out; strings.Count(logs, "\n") != 1 {
			t.Errorf("the restarts did not keep one log: %s", logs)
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

func TestThePromptOverClaudeFollowsTheWindowAndTimesOut(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.Mkdir("~/later")
	w.Setenv("ND7_TEST_ANSWER_TIMEOUT=15s")
	c := onScreen(w, api, "nd7 run claude --permission-mode default go")
	c.bash("touch ~/outside/a")
	c.Expect("[y] this")
	c.Resize(14, 6)
	c.Expect("Enlarge")
	c.Resize(30, 20)
	c.Answer("y", "--write", "~/outside", "[s] stop asking")
	c.told("Try again")
	c.Resize(100, 30)

	c.bash("touch ~/later/a")
	c.Expect("--write ~/later")
	c.told("nd7 allow --write " + w.Path("~/later"))
	c.bash("touch ~/later/a")
	c.told("Read-only")
	c.endTurn()
	w.ND7("status").OK().Says("pending: --write " + w.Path("~/later"))
	w.Sh("echo y | nd7 approve").OK().Says("can now write ~/later")
	w.ND7("status").OK().Lacks("pending")
	c.exit()
}

func TestARestartThatFailsPrintsTheCommandThatResumes(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	program := w.Write("~/tools/claude", "#!/bin/sh\nexec "+harness.Work(harness.ClaudeVersions[0], "claude")+` "$@"`+"\n")
	w.Sh("chmod +x ~/tools/claude").OK()
	c := onScreen(w, api, "nd7 run "+program+" --permission-mode default go")
	c.bash("echo one")
	c.told("one")
	w.Sh("chmod -x ~/tools/claude").OK()
	w.ND7("allow", "--restart", w.Outside).OK()
	c.Expect("failed after its restart", "nd7 run --write "+w.Outside+" "+program+" --resume ")
	if c.State("#{alternate_on}") != "0" {
		t.Error("the terminal was left on the alternate screen")
	}
}

func TestWithoutATerminalRequestsWaitForApprove(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	w.Mkdir("~/refused")
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), []string{"--network", "filter"})
	c.Bash("touch ~/outside/a").Says("nd7 allow --write")
	c.Bash("touch ~/refused/a").Says("nd7 allow --write")
	c.Bash("curl -sS https://pending.example").Says("403")
	c.Bash("nd7 allow --create ~/made").Says("is pending")
	w.ND7("status").OK().Says("pending: --write "+w.Outside, "pending: --host pending.example", "nd7 approve --session "+c.PID)
	w.ND7("status", "--json").OK().Says(`"requests"`, `"value": "pending.example"`)
	w.Sh(`printf 'what\ny\nn\n\n' | nd7 approve`).Exits(1).Says("can now write ~/outside", "stay pending")
	w.Sh(`printf 'a\ny\n' | nd7 approve`).OK().Says("can now reach pending.example", "saved in", "nd7 creates it")
	w.ND7("approve").OK().Says("no request is pending")
	c.Bash("touch ~/outside/a ~/made/a && curl -sS https://pending.example").OK().Says(harness.Greeting)
	c.Bash("touch ~/refused/a").Says("has said no")

	// The preset git-ssh has nothing to give in this home, which must not cost the user the host.
	c.Bash("echo 'ssh: connect to host git.example port 22: Connection refused'; false")
	w.Sh("echo y | nd7 approve").OK().Says("git.example:22").Lacks("git-ssh")
	c.End().OK()
}
