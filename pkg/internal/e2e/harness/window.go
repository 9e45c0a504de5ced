package harness

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Window is an interactive shell in a terminal emulator. It sends each key once, so a test notices one that is lost.
type Window struct {
	w      *Workspace
	master *os.File
	// input holds the keys and the emulator's replies, in order, until the terminal takes them.
	input chan []byte

	mu       sync.Mutex
	emulator *vt.Emulator
	state    WindowState
	osc      oscFilter
}

// WindowState is what programs have done to a terminal, apart from its text.
type WindowState struct {
	// Modes holds the DEC private modes that are set.
	Modes map[ansi.DECMode]bool
	// ScrollTop is the first row of the scrolling region.
	ScrollTop int
	// Bells counts the times that the bell has rung.
	Bells int
}

// ShellPrompt begins each of the shell's lines.
const ShellPrompt = "ready>"

// BoxTitle is the title of nd7's prompt.
const BoxTitle = "nd7: allow this?"

// The keys that are not text.
const (
	Enter  = "\r"
	Escape = "\x1b"
	CtrlC  = "\x03"
	CtrlD  = "\x04"
	CtrlZ  = "\x1a"
)

// OnWindow starts a shell in a window of some size.
func (w *Workspace) OnWindow(width, height int) *Window {
	w.T.Helper()
	w.Setenv("LANG=C.UTF-8", "TERM=xterm-256color", "PS1="+ShellPrompt+" ")
	shell := w.Cmd("/bin/bash", "--norc", "-i")
	opened, err := pty.StartWithSize(shell, &pty.Winsize{Rows: uint16(height), Cols: uint16(width)})
	w.Must(err)
	master, err := nonBlocking(opened)
	w.Must(err)
	t := &Window{w: w, master: master, input: make(chan []byte, 1<<12), emulator: vt.NewEmulator(width, height)}
	t.followState()
	ended := make(chan struct{})
	go t.sendInput(ended)
	go func() { _, _ = io.Copy(writerFunc(t.queue), t.emulator) }()
	go func() { _, _ = io.Copy(writerFunc(t.show), master) }()
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Logf("the screen:\n%s", strings.TrimSpace(t.Screen()))
		}
		// This hangs the terminal up, as closing a window does.
		_ = master.Close()
		_ = shell.Wait()
		w.Eventually("the sessions have ended", func() bool { return strings.Contains(w.ND7("status").Out, "no session") })
		close(ended)
		_ = t.emulator.InputPipe().(io.Closer).Close()
	})
	t.Expect(ShellPrompt)
	return t
}

// nonBlocking replaces a file with one that Close really closes while a read is waiting.
func nonBlocking(f *os.File) (*os.File, error) {
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func (t *Window) queue(data []byte) { t.input <- bytes.Clone(data) }

func (t *Window) sendInput(ended chan struct{}) {
	for {
		select {
		case data := <-t.input:
			_, _ = t.master.Write(data) // It fails once the shell has ended.
		case <-ended:
			return
		}
	}
}

func (t *Window) show(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.emulator.Write(slices.DeleteFunc(data, t.osc.skips))
}

// oscFilter keeps all but ASCII out of OSC strings, such as a window's title.
// The emulator would take the byte 0x9c of a character for the string's end, and print the rest.
type oscFilter struct{ afterEscape, inString bool }

func (f *oscFilter) skips(b byte) bool {
	if b < ' ' {
		f.inString = false
	} else if f.afterEscape && b == ']' {
		f.inString = true
	}
	f.afterEscape = b == ansi.ESC
	return f.inString && b >= utf8.RuneSelf
}

func (t *Window) followState() {
	t.state = WindowState{Modes: map[ansi.DECMode]bool{ansi.ModeAutoWrap: true, ansi.ModeTextCursorEnable: true}, ScrollTop: 1}
	t.emulator.SetCallbacks(vt.Callbacks{
		Bell: func() { t.state.Bells++ },
		EnableMode: func(mode ansi.Mode) {
			if private, ok := mode.(ansi.DECMode); ok {
				t.state.Modes[private] = true
			}
		},
		DisableMode: func(mode ansi.Mode) {
			if private, ok := mode.(ansi.DECMode); ok {
				delete(t.state.Modes, private)
			}
		},
	})
	t.emulator.RegisterCsiHandler('r', func(params ansi.Params) bool {
		top, _, _ := params.Param(0, 1)
		t.state.ScrollTop = max(1, top)
		return false // The emulator's own handler runs next.
	})
}

// State returns the terminal's state as of the text that the window has shown.
func (t *Window) State() WindowState {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.state
	state.Modes = maps.Clone(state.Modes)
	return state
}

// Screen returns what the window shows. A row that is full is joined to the next, as one that has wrapped.
func (t *Window) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var screen strings.Builder
	for row := range strings.SplitSeq(t.emulator.String(), "\n") {
		screen.WriteString(row)
		if ansi.StringWidth(row) < t.emulator.Width() {
			screen.WriteByte('\n')
		}
	}
	return screen.String()
}

// Shows reports whether the window shows every text at once.
func (t *Window) Shows(texts ...string) bool {
	screen := t.Screen()
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
}

// AtPrompt reports whether the last line is the shell's prompt.
func (t *Window) AtPrompt() bool {
	return strings.HasSuffix(strings.TrimSpace(t.Screen()), ShellPrompt)
}

// ResumeLine waits for the shell, and returns all that lies between its prompt and the start of the last indented `nd7 run` command, or "".
func (t *Window) ResumeLine() string {
	t.w.T.Helper()
	t.ExpectPrompt()
	screen := strings.TrimSpace(t.Screen())
	start := strings.LastIndex(screen, "  nd7 run ")
	if start < 0 {
		return ""
	}
	// Screen does not join a row that has wrapped after a space.
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimSuffix(screen[start:], ShellPrompt), "\n", " "))
}

// Clear empties the window, without the program's knowledge.
func (t *Window) Clear() { t.show([]byte(ansi.EraseEntireScreen + ansi.CursorHomePosition)) }

// Type sends keys.
func (t *Window) Type(keys string) { t.queue([]byte(keys)) }

// Enter types a line.
func (t *Window) Enter(line string) { t.Type(line + Enter) }

// Paste pastes text, with the marks around it if the terminal has been asked for them.
func (t *Window) Paste(text string) {
	if t.State().Modes[ansi.ModeBracketedPaste] {
		text = ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd
	}
	t.Type(text)
}

// Resize changes the size of the window.
func (t *Window) Resize(width, height int) {
	t.w.T.Helper()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.Resize(width, height)
	t.w.Must(pty.Setsize(t.master, &pty.Winsize{Rows: uint16(height), Cols: uint16(width)}))
}

// Expect waits until the window shows every text at once.
func (t *Window) Expect(texts ...string) {
	t.w.T.Helper()
	t.w.Eventually(fmt.Sprintf("the window shows %q", texts), func() bool { return t.Shows(texts...) })
}

// ExpectNo waits until the window does not show a text.
func (t *Window) ExpectNo(text string) {
	t.w.T.Helper()
	t.w.Eventually("the window is rid of "+text, func() bool { return !t.Shows(text) })
}

// ExpectPrompt waits until the shell has the terminal again.
func (t *Window) ExpectPrompt() {
	t.w.T.Helper()
	t.w.Eventually("the shell prompts", t.AtPrompt)
}

// Answer waits until nd7's box shows some texts and takes a key, and presses that key.
func (t *Window) Answer(key string, texts ...string) {
	t.w.T.Helper()
	t.Expect(append(texts, "[y] ")...)
	t.Type(key)
}

// PNG is an image of one pixel, to drop on a window.
const PNG = "\x89PNG\x0d\x0a\x1a\x0a\x00\x00\x00\x0dIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x02\x00\x00\x00\x90\x77S\xde\x00\x00\x00\x0cIDAT\x78\x9c\x63\xf8\xcf\xc0\x00\x00\x03\x01\x01\x00\xc9\xfe\x92\xef\x00\x00\x00\x00IEND\xaeB\x60\x82"
