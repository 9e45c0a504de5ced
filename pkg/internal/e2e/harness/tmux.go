package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Tmux is an interactive shell in a terminal emulator: a tmux server of the test's own.
type Tmux struct {
	w      *Workspace
	socket string
}

// ShellPrompt begins each of the shell's lines.
const ShellPrompt = "ready>"

// OnTmux starts a shell in a window of some size.
func (w *Workspace) OnTmux(width, height int) *Tmux {
	w.T.Helper()
	w.Need("tmux")
	// The path of a socket is short, so it cannot be in the scratch home.
	dir, err := os.MkdirTemp("/tmp", "nd7-tmux")
	w.Must(err)
	t := &Tmux{w: w, socket: dir + "/socket"}
	w.Setenv("LANG=C.UTF-8", "PS1="+ShellPrompt+" ")
	config := w.Write("~/tmux.conf", "set -g status off\nset -s escape-time 0\nset -g monitor-bell on\n")
	t.run("-u", "-f", config, "new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "/bin/bash", "--norc", "-i")
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Logf("the screen:\n%s", t.Screen())
		}
		t.run("kill-server")
		w.Eventually("the sessions have ended", func() bool { return strings.Contains(w.ND7("status").Out, "no session") })
		w.Must(os.RemoveAll(dir))
	})
	t.Expect(ShellPrompt)
	return t
}

func (t *Tmux) run(args ...string) string {
	t.w.T.Helper()
	return t.w.Do(t.w.Cmd("tmux", append([]string{"-S", t.socket}, args...)...)).OK().Out
}

// Screen returns what the window shows.
func (t *Tmux) Screen() string { return t.run("capture-pane", "-p", "-J") }

// Shows reports whether the window shows a text.
func (t *Tmux) Shows(text string) bool { return strings.Contains(t.Screen(), text) }

// AtPrompt reports whether the last line is the shell's prompt.
func (t *Tmux) AtPrompt() bool { return strings.HasSuffix(strings.TrimSpace(t.Screen()), ShellPrompt) }

// Clear empties the window, without the program's knowledge.
func (t *Tmux) Clear() { t.run("send-keys", "-R") }

// Type sends text as if it were typed.
func (t *Tmux) Type(text string) { t.run("send-keys", "-l", "--", text) }

// Press sends keys by their names, such as Enter or C-c.
func (t *Tmux) Press(keys ...string) { t.run(append([]string{"send-keys"}, keys...)...) }

// Enter types a line.
func (t *Tmux) Enter(line string) {
	t.Type(line)
	t.Press("Enter")
}

// Submit types a line for an agent, and presses Enter until a condition holds.
// An agent drops what is typed while it is busy, also without nd7, so a line that it does not show is typed again.
func (t *Tmux) Submit(line string, taken func() bool) {
	t.w.T.Helper()
	typed := false
	t.w.Retry("the agent shows "+line, 10*time.Second, func() {
		if typed {
			t.Press("C-u")
		}
		t.Type(line)
		typed = true
	}, func() bool { return t.Shows(line) })
	t.EnterUntil("the agent has taken "+line, taken)
}

// EnterUntil repeats the key, since an agent drops one that comes early, or takes it for part of a paste.
func (t *Tmux) EnterUntil(what string, holds func() bool) {
	t.w.T.Helper()
	t.w.Retry(what, 2*time.Second, func() { t.Press("Enter") }, holds)
}

// Paste pastes text, with the marks around it if the terminal has been asked for them.
func (t *Tmux) Paste(text string) { t.run("set-buffer", text, ";", "paste-buffer", "-p") }

// Resize changes the size of the window.
func (t *Tmux) Resize(width, height int) {
	t.run("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// State expands one of tmux's formats, such as #{alternate_on}.
func (t *Tmux) State(format string) string {
	return strings.TrimSpace(t.run("display-message", "-p", format))
}

// Expect waits until the window shows every text at once.
func (t *Tmux) Expect(texts ...string) {
	t.w.T.Helper()
	t.w.Eventually(fmt.Sprintf("the window shows %q", texts), func() bool {
		screen := t.Screen()
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return false
			}
		}
		return true
	})
}

// ExpectNo waits until the window does not show a text.
func (t *Tmux) ExpectNo(text string) {
	t.w.T.Helper()
	t.w.Eventually("the window is rid of "+text, func() bool { return !t.Shows(text) })
}

// Answer waits until nd7's box shows some texts and takes a key, and presses that key.
func (t *Tmux) Answer(key string, texts ...string) {
	t.w.T.Helper()
	t.Expect(append(texts, "[y] this")...)
	t.Type(key)
}

const BoxTitle = "nd7: allow this?"
