package tools

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// tmux is a second terminal emulator for the box, and it names a pane after the program in its foreground.
func TestASessionInTmux(t *testing.T) {
	w := newWorkspace(t)
	w.Need("tmux")
	program := w.InstallFakeAgent()
	window := w.OnWindow(100, 30)
	// The path of a socket is short, so it is relative.
	const tmux = "tmux -S ../tmux.socket "
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen before tmux is ended:\n%s", window.Screen())
		}
		w.Sh(tmux + "kill-server")
	})
	paneCommand := func() string {
		return strings.TrimSpace(w.Sh(tmux + "display-message -p '#{pane_current_command}'").OK().Out)
	}
	window.Enter(tmux + "-u -f /dev/null new-session -s own /bin/bash --norc -i")
	window.Expect("[own]", harness.ShellPrompt)

	window.Enter("nd7 run " + program + " go; echo status $?")
	window.Expect("start 1,")
	if name := paneCommand(); name != "claude" {
		t.Errorf("the pane's command is %s", name)
	}
	w.ND7("status").OK().Says("claude go")
	window.Enter("write " + w.Path("~/outside/file"))
	window.Answer("y", "--write ~/outside", "Yes restarts")
	window.Expect("start 2,", "last row")
	window.ExpectNo("│")
	window.Type(harness.CtrlD)
	// The earlier prompt shows again while the session still takes the keys, so this waits for the shell's own output.
	window.Expect("status 0")

	window.Enter("nd7 run sh -c 'echo $((6*7))begun; read line'")
	window.Expect("42begun")
	if name := paneCommand(); name != "nd7" {
		t.Errorf("with no agent, the pane's command is %s", name)
	}
}
