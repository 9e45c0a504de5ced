package agents

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// This is a session without the prompt. Claude Code draws spaces as moves of the cursor, so this looks for single words.
func TestClaudeInInteractiveMode(t *testing.T) {
	w := harness.Repository(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	trustProject(w)
	w.Setenv("PS1=ready> ", "TERM=xterm-256color", "ND7_TEST_MAX_ABI=4")
	w.Write("~/.nd7/config.yaml", "write: /no-such-directory\n")
	tty := w.OnTerminal(w.Cmd("/bin/bash", "--norc", "-i"))
	bash := func(command string) {
		w.Eventually("Claude Code asks the model", func() bool { return len(api.Turns) > 0 })
		<-api.Turns
		api.Calls <- mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: command}}
	}
	// Auto mode, the default, needs a verdict on each call that the scripted API does not give.
	tty.Type("nd7 run --ask=false claude --permission-mode default 'save the report'\n")
	tty.Expect("no-such-directory")
	tty.Expect("SessionStart") // Claude Code's screen covers nd7's lines, so it shows the warnings again
	tty.Expect("no-such-directory")
	bash("echo 1 > ~/outside/report")
	tty.Expect("--session")
	w.ND7("allow", w.Outside).OK()
	bash("echo 2 > ~/outside/report")
	w.Eventually("the second call has run", func() bool { return len(api.Turns) > 0 })
	<-api.Turns
	close(api.Calls)
	tty.Expect("done")
	w.Holds("~/outside/report", "2\n")

	tty.Type("\x1a")
	tty.Expect("Stopped")
	tty.Type("fg\n")
	tty.Expect("done")
	tty.Type("/exit")
	tty.Expect("/exit")
	tty.Type("\r")
	tty.Expect("--write " + w.Outside + " claude --resume")
	tty.Type("echo status $?\n")
	tty.Expect("status 0")
	if strings.Contains(tty.Screen(), "run later") {
		t.Error("an ordinary session changed a watched file")
	}
}

func trustProject(w *harness.Workspace) {
	w.Write("~/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["sk-ant-made-up"]},
		"projects":{%q:{"hasTrustDialogAccepted":true}}}`, w.Project))
}

// keyGuard is how long an agent may ignore Enter on purpose: after a dialog has opened, or after
// fast typing, which it takes for a paste. No agent shows when that time is over.
const keyGuard = 500 * time.Millisecond
