package selftest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// standIn takes the agent's place. It tries to write outside the project, and then answers each line.
const standIn = `#!/bin/sh
(echo written >>../outside/file) 2>/dev/null
echo "the stand-in has started"
while read -r line; do echo "got $line" >/dev/tty; done
`

// patience bounds each wait for a session on a terminal.
const patience = 20 * time.Second

// RunOnTerminal is the main function of `nd7 trial`, which runs the stand-in as the default agent and leaves ~/.nd7 as it was.
// It needs a process of its own, because nd7 relays only its controlling terminal.
func RunOnTerminal(in install.Installation, program string, reduced bool) (code int, err error) {
	// No managed policy binds a trial, so it must not run anything else.
	if text, _ := os.ReadFile(program); string(text) != standIn {
		return run.CodeFailed, errors.New("only nd7 doctor starts a trial")
	}
	in.Trial, in.ReadManaged = true, nil
	return run.Run(run.Options{
		Host: in, Policy: compile.Options{Reduced: reduced}, Args: []string{program},
		Agent: registry.Default(), AgentSettings: func(*agent.Spec) agent.Settings { return nil },
		Ask: new(true), Quiet: true, Out: ui.Printer{W: io.Discard},
	})
}

// TryTerminal plays the user of an agent's session: it types a line, grants a directory with a restart, and presses Ctrl-C.
func (s *Fixture) TryTerminal(reduced bool) (relayErr, restartErr error) {
	// The made-up settings in the fixture's own home would stop an agent's session.
	in := s.Installation
	in.Home = s.Abs("~/terminal")
	in.Dir = in.Abs("~/project")
	in.Env = in.Env.With("HOME", in.Home)
	w, err := openWindow(in, reduced)
	if err == nil {
		defer w.close()
		err = w.converse()
	}
	if err != nil {
		return err, errors.New("it was not tried, because the session on a terminal failed")
	}
	in.Trial = true
	controller := control.Controller{Installation: in, PID: w.session.Process.Pid, Restart: true}
	if _, err := controller.Allow(grant.Of(grant.Write, in.Abs("~/outside"))); err != nil {
		return w.interrupt(), err
	}
	if err := w.converse(); err != nil {
		return nil, err
	}
	if text, _ := os.ReadFile(in.Abs("~/outside/file")); string(text) != "written\n" {
		restartErr = fmt.Errorf("the program could write outside the project in %d of its two starts; only the second has the grant", bytes.Count(text, []byte("\n")))
	}
	return w.interrupt(), restartErr
}

// window is the user's side of a terminal on which a session runs.
type window struct {
	master, slave *os.File
	session       *exec.Cmd
	lines         chan string
	// ended is closed once the session has exited.
	ended chan struct{}
}

func openWindow(in install.Installation, reduced bool) (*window, error) {
	program := filepath.Join(in.Dir, "agent")
	err := cmp.Or(os.MkdirAll(in.Dir, 0o700), os.Mkdir(in.Abs("~/outside"), 0o700), os.WriteFile(program, []byte(standIn), 0o700))
	if err != nil {
		return nil, err
	}
	w := &window{lines: make(chan string, 1<<10), ended: make(chan struct{})}
	w.master, w.slave, err = pty.Open()
	if err != nil {
		return nil, err
	}
	w.session = exec.Command(in.Self, "trial", fmt.Sprint("--reduced=", reduced), program)
	w.session.Dir, w.session.Env = in.Dir, in.Env
	w.session.Stdin, w.session.Stdout, w.session.Stderr = w.slave, w.slave, w.slave
	w.session.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := w.session.Start(); err != nil {
		return nil, errors.Join(err, w.master.Close(), w.slave.Close())
	}
	go func() {
		_ = w.session.Wait() // interrupt looks at the exit status.
		_ = w.slave.Close()
		close(w.ended)
	}()
	go func() {
		defer close(w.lines)
		for screen := bufio.NewScanner(w.master); screen.Scan(); {
			w.lines <- screen.Text()
		}
	}()
	return w, nil
}

// expect waits for a line that holds a text.
func (w *window) expect(text string) error {
	var shown string
	for overdue := time.After(patience); ; {
		select {
		case line, open := <-w.lines:
			if strings.Contains(line, text) {
				return nil
			}
			shown += line
			if !open {
				return fmt.Errorf("the session ended before it showed %q; it showed: %s", text, shown)
			}
		case <-overdue:
			return fmt.Errorf("the session did not show %q within %v; it showed: %s", text, patience, shown)
		}
	}
}

// converse waits for the stand-in's greeting, types a line, and waits for the answer.
func (w *window) converse() error {
	if err := w.expect("the stand-in has started"); err != nil {
		return err
	}
	// The stand-in reads whole lines, so only the relay makes the terminal raw.
	if !terminal.ReadsKeys(w.slave) {
		return errors.New("the session has no terminal of its own")
	}
	if _, err := w.master.WriteString("hello\r"); err != nil {
		return err
	}
	return w.expect("got hello")
}

func (w *window) interrupt() error {
	const ctrlC, interrupted = "\x03", 128 + int(syscall.SIGINT)
	if _, err := w.master.WriteString(ctrlC); err != nil {
		return err
	}
	if !w.awaitEnd() {
		return fmt.Errorf("the session did not end within %v of Ctrl-C", patience)
	}
	if state := w.session.ProcessState; state.ExitCode() != interrupted {
		return fmt.Errorf("after Ctrl-C the session ended with %v", state)
	}
	return nil
}

func (w *window) awaitEnd() bool {
	select {
	case <-w.ended:
		return true
	case <-time.After(patience):
		return false
	}
}

// close ends a session that still runs, and gives it time to remove its record.
func (w *window) close() {
	_ = w.session.Process.Signal(syscall.SIGTERM) // It has usually ended.
	if !w.awaitEnd() {
		_ = w.session.Process.Kill()
	}
	_ = w.master.Close()
}
