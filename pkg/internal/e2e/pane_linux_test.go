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
	harness.OnePass(t)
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
