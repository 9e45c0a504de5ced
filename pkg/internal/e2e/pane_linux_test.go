package e2e

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAStalledTerminalGetsAllTheOutput(t *testing.T) {
	w := newWorkspace(t)
	// The first terminal's buffers and the second's hold the lines between them, so the program ends during the stall.
	cmd := w.Cmd("nd7", "run", "--quiet", "--ask", "sh", "-c", "seq 5000; touch ended")
	tty, err := pty.Start(cmd)
	w.Must(err)
	defer tty.Close()
	for end := time.Now().Add(5 * time.Second); !w.Exists("ended") && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(2 * time.Second) // This is the stall itself.
	shown, _ := io.ReadAll(tty) // A terminal's output ends with an error.
	w.Must(cmd.Wait())
	var want strings.Builder
	for n := 1; n <= 5000; n++ {
		want.WriteString(strconv.Itoa(n) + "\r\n")
	}
	if !strings.Contains(string(shown), want.String()) {
		t.Errorf("%d lines arrived", strings.Count(string(shown), "\n"))
	}
}

func TestThePanesCommandIsTheAgent(t *testing.T) {
	w := newWorkspace(t)
	const format = "#{pane_current_command}"
	c := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), "nd7 run claude --permission-mode default go")
	if name := c.State(format); name != "claude" {
		t.Errorf("the pane's command is %s", name)
	}
	w.ND7("status").OK().Says("claude --permission-mode default go")
	w.ND7("allow", "--restart", w.Outside).OK()
	c.told("has restarted you")
	c.endTurn()
	c.exit()
	c.Enter("nd7 run sh -c 'echo $((6*7))begun; read line'")
	c.Expect("42begun")
	if name := c.State(format); name != "nd7" {
		t.Errorf("with no agent, the pane's command is %s", name)
	}
	c.Press("Enter")
}
