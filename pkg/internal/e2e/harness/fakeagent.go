package harness

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// FakeConversation is the id of the fake agent's conversation.
const FakeConversation = "0f0f0f0f-0f0f-4f0f-8f0f-0f0f0f0f0f0f"

// FakeAgent is a small full-screen program that nd7 takes for Claude Code. Unlike a real agent, it never drops a key.
//
// It runs each line that is typed as a command, and the line "write PATH" as a tool of its own.
// It reports each to nd7's hook. Ctrl-Z suspends it, and Ctrl-D ends it.
type FakeAgent struct {
	*Workspace
	*Window
	// Program is its path.
	Program string
	calls   int
}

// The fake agent appends to these files in the project: its arguments at each start, every byte that it reads, and the result of each call.
const (
	fakeStarts  = "starts"
	fakeKeys    = "keys"
	fakeResults = "results"
)

// InstallFakeAgent returns the path of the fake agent.
func (w *Workspace) InstallFakeAgent() string {
	w.T.Helper()
	program := w.Write("~/tools/claude", "#!/bin/sh\nexec "+Helper("fake-agent")+` "$@"`+"\n")
	w.Must(os.Chmod(program, 0o700))
	return program
}

// StartFakeAgent runs `nd7 run FLAGS` with the fake agent in a new window, and waits for its screen.
func (w *Workspace) StartFakeAgent(flags string) *FakeAgent {
	w.T.Helper()
	a := &FakeAgent{Workspace: w, Program: w.InstallFakeAgent(), Window: w.OnWindow(100, 30)}
	a.Enter("nd7 run " + flags + " " + a.Program)
	a.Expect("start 1,")
	return a
}

// Told waits for the result of the next call, which is its output and what the hook has told the model.
func (a *FakeAgent) Told() Result {
	a.T.Helper()
	a.calls++
	return a.record(fakeResults, a.calls)
}

// Started waits until the screen is that of a start, and returns its arguments.
func (a *FakeAgent) Started(number int) Result {
	a.T.Helper()
	a.Expect(fmt.Sprintf("start %d,", number))
	return a.record(fakeStarts, number)
}

// Keys returns every byte that the agent has read from its terminal.
func (a *FakeAgent) Keys() string { return a.Read(fakeKeys) }

func (a *FakeAgent) record(file string, number int) Result {
	a.T.Helper()
	what := fmt.Sprint("entry ", number, " of the agent's ", file)
	a.Eventually(what+" is there", func() bool { return strings.Count(a.Read(file), "\x00") >= number })
	return Result{t: a.T, what: what, Out: strings.Split(a.Read(file), "\x00")[number-1]}
}

// fakeScreen is the state of the fake agent's process.
type fakeScreen struct {
	start         int
	width, height int
	line          string
	cooked        *term.State
}

func runFakeAgent(args []string) error {
	if err := appendFile(fakeStarts, strings.Join(args, " ")+"\x00"); err != nil {
		return err
	}
	starts, err := os.ReadFile(fakeStarts)
	s := fakeScreen{start: bytes.Count(starts, []byte{0})}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGCONT)
	if err := errors.Join(err, s.enter()); err != nil {
		return err
	}
	keys := make(chan string)
	go readKeys(keys)
	for err == nil {
		select {
		case received := <-signals:
			err = s.onSignal(received)
		case key, open := <-keys:
			if !open || key == CtrlD {
				return s.leave()
			}
			err = s.onKey(key)
		}
	}
	return err
}

func readKeys(keys chan<- string) {
	defer close(keys)
	for in := bufio.NewReader(os.Stdin); ; {
		key, err := in.ReadByte()
		if err != nil {
			return
		}
		keys <- string([]byte{key})
	}
}

func (s *fakeScreen) onSignal(received os.Signal) error {
	if received == syscall.SIGCONT && s.cooked == nil {
		return s.enter()
	}
	// Like a real agent, it ignores a SIGWINCH that changes nothing.
	if width, height, _ := term.GetSize(syscall.Stdin); s.cooked != nil && (width != s.width || height != s.height) {
		s.draw()
	}
	return nil
}

func (s *fakeScreen) onKey(key string) error {
	if err := appendFile(fakeKeys, key); err != nil {
		return err
	}
	switch {
	case key == CtrlZ:
		return errors.Join(s.leave(), syscall.Kill(0, syscall.SIGTSTP))
	case key == Enter:
		go func(line string) { report(fakeCall(line)) }(s.line)
		s.line = ""
	case key >= " ":
		s.line += key
	}
	s.draw()
	return nil
}

var fakeModes = []ansi.Mode{ansi.ModeAltScreenSaveCursor, ansi.ModeBracketedPaste}

func (s *fakeScreen) enter() (err error) {
	s.cooked, err = term.MakeRaw(syscall.Stdin)
	fmt.Print(ansi.SetMode(fakeModes...))
	s.draw()
	return err
}

func (s *fakeScreen) leave() error {
	fmt.Print(ansi.ResetMode(fakeModes...))
	cooked := s.cooked
	s.cooked = nil
	return term.Restore(syscall.Stdin, cooked)
}

// draw also writes on the last row, which nd7's box covers.
func (s *fakeScreen) draw() {
	s.width, s.height, _ = term.GetSize(syscall.Stdin) // The test sees a size of 0 if this fails.
	fmt.Printf("%sstart %d, %dx%d\r\n> %s%slast row",
		ansi.EraseEntireScreen+ansi.CursorHomePosition, s.start, s.width, s.height, s.line, ansi.CursorPosition(1, s.height))
}

// fakeCall runs a tool and then the hook, and saves the conversation first, as Claude Code does.
func fakeCall(line string) error {
	project := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(os.Getenv("PWD"), "-")
	transcript := filepath.Join(os.Getenv("HOME"), ".claude", "projects", project, FakeConversation+".jsonl")
	if err := errors.Join(os.MkdirAll(filepath.Dir(transcript), 0o700), appendFile(transcript, "{}\n")); err != nil {
		return err
	}
	event := hookEvent{Name: "PostToolUse", Conversation: FakeConversation, Dir: os.Getenv("PWD")}
	var output []byte
	var failure error
	if path, ok := strings.CutPrefix(line, "write "); ok {
		event.Tool, event.Input = "Write", mockapi.Input{Path: path}
		failure = os.WriteFile(path, []byte("written"), 0o600)
	} else {
		event.Tool, event.Input = "Bash", mockapi.Input{Command: line}
		output, failure = exec.Command("nd7-exec", "-c", line).CombinedOutput()
	}
	if failure != nil {
		event.Name, event.Error = "PostToolUseFailure", fmt.Sprintf("%v\n%s", failure, output)
	}
	text, err := json.Marshal(event)
	if err != nil {
		return err
	}
	hook := exec.Command("nd7", "hook")
	hook.Stdin = bytes.NewReader(text)
	answer, err := hook.Output()
	if err != nil {
		return err
	}
	return appendFile(fakeResults, string(slices.Concat(output, answer))+"\x00")
}

func appendFile(name, text string) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.WriteString(f, text)
	return errors.Join(err, f.Close())
}
