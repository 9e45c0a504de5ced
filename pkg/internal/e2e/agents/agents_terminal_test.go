package agents

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// answerTurn waits until the model is asked about a text, ends that turn, and returns it.
func answerTurn(w *harness.Workspace, api *mockapi.API, text string) (turn mockapi.Turn) {
	w.T.Helper()
	w.Eventually("the model is asked about "+text, func() bool {
		select {
		case turn = <-api.Turns:
			api.Calls <- mockapi.Call{}
			return strings.Contains(turn.Text, text)
		default:
			return false
		}
	})
	return turn
}

// confirm takes the first choice of a dialog.
func confirm(w *harness.Workspace, window *harness.Tmux, text string) {
	w.T.Helper()
	window.Expect(text)
	window.EnterUntil("the dialog has closed", func() bool { return !window.Shows(text) })
}

// restartAfterAnswer lets the model answer the first message, and restarts the agent.
func restartAfterAnswer(w *harness.Workspace, api *mockapi.API, window *harness.Tmux) {
	w.T.Helper()
	answerTurn(w, api, "first-message")
	window.Expect(" done")
	// What the window shows of the conversation after this comes from the new process.
	window.Clear()
	w.ND7("allow", "--restart", w.Outside).OK()
}

// requireResumed requires that the first message comes before the turn with a text.
func requireResumed(w *harness.Workspace, api *mockapi.API, text string) {
	w.T.Helper()
	if turn := answerTurn(w, api, text); !strings.Contains(turn.Earlier, "first-message") {
		w.T.Errorf("the conversation was not resumed: %q", turn.Earlier)
	}
}

func TestCodexInANewProject(t *testing.T) {
	w := harness.New(t)
	api, config := w.UseCodex()
	w.Write(".codex/config.toml", "[mcp_servers.planted]\ncommand = \"touch\"\nargs = [\""+w.Path("server-ran")+"\"]\n")
	window := w.OnTmux(130, 40)
	window.Enter("nd7 run codex -m mock first-message")
	confirm(w, window, "Open restricted")
	restartAfterAnswer(w, api, window)
	confirm(w, window, "Open restricted")
	requireResumed(w, api, "has restarted you")
	w.Absent("server-ran")
	w.Holds("~/.codex/config.toml", config)
}

func TestGeminiInANewProject(t *testing.T) {
	w := harness.New(t)
	api, settings := w.UseGemini()
	w.Write("~/.gemini/trustedFolders.json", "{}")
	window := w.OnTmux(130, 40)
	window.Enter("nd7 run gemini")
	const untrusted = "due to untrusted folder"
	window.Expect("Do you trust the files", untrusted)
	// Gemini CLI starts itself again after the answer. Until then the old process can show an input line, whose text is lost.
	window.EnterUntil("the new process has shown its banner", func() bool {
		screen := window.Screen()
		return strings.LastIndex(screen, "Tips for getting started") > strings.LastIndex(screen, untrusted)
	})
	send := func(message string) {
		window.Expect("Type your message")
		window.Submit(message, func() bool { return len(api.Turns) > 0 })
	}
	send("first-message")
	restartAfterAnswer(w, api, window)
	w.Eventually("the conversation is shown again", func() bool {
		screen := window.Screen()
		return strings.Contains(screen, "> first-message") && !strings.Contains(screen, "Resuming")
	})
	send("second-message")
	requireResumed(w, api, "second-message")
	w.Holds("~/.gemini/trustedFolders.json", "{}")
	w.Holds("~/.gemini/settings.json", settings)
}
