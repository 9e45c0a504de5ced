package harness

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/creack/pty"
)

// Terminal is a program on a real pseudo-terminal.
type Terminal struct {
	w      *Workspace
	File   *os.File
	mu     sync.Mutex
	screen []byte
	seen   int
}

// OnTerminal starts a command on a new terminal.
func (w *Workspace) OnTerminal(cmd *exec.Cmd) *Terminal {
	w.T.Helper()
	f, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	w.Must(err)
	t := &Terminal{w: w, File: f}
	w.T.Cleanup(func() {
		_ = f.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if w.T.Failed() {
			w.T.Logf("the terminal showed:\n%s", t.Screen())
		}
	})
	go func() { _, _ = io.Copy(t, f) }()
	return t
}

func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen = append(t.screen, p...)
	return len(p), nil
}

// Screen returns all that has been shown.
func (t *Terminal) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.screen)
}

// Type sends keys.
func (t *Terminal) Type(keys string) {
	t.w.T.Helper()
	_, err := io.WriteString(t.File, keys)
	t.w.Must(err)
}

// Expect waits for text that comes after what was last expected.
func (t *Terminal) Expect(text string) {
	t.w.T.Helper()
	t.w.Eventually("the terminal shows "+text, func() bool {
		i := strings.Index(t.Screen()[t.seen:], text)
		if i >= 0 {
			t.seen += i + len(text)
		}
		return i >= 0
	})
}
