package harness

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// Session is a running `nd7 run` whose program runs the scripts that it is sent.
type Session struct {
	*Workspace
	Process *exec.Cmd
	PID     string
	in      io.WriteCloser
	out     *bufio.Reader
	stderr  string
}

const loop = `printf '\0000\0'; while IFS= read -r -d '' script; do /bin/bash -c "$script" </dev/null 2>&1; printf '\0%d\0' $?; done`

// Start starts a session and waits until its program runs.
func (w *Workspace) Start(flags ...string) *Session {
	w.T.Helper()
	s := &Session{Workspace: w, Process: w.Cmd("nd7", slices.Concat([]string{"run"}, flags, []string{"/bin/bash", "-c", loop})...)}
	stderr, err := os.CreateTemp(Work(fmt.Sprint(os.Getuid())), "stderr")
	w.Must(err)
	defer stderr.Close()
	s.stderr, s.Process.Stderr = stderr.Name(), stderr
	s.in, err = s.Process.StdinPipe()
	w.Must(err)
	out, err := s.Process.StdoutPipe()
	w.Must(err)
	s.out = bufio.NewReader(out)
	w.Must(s.Process.Start())
	s.PID = strconv.Itoa(s.Process.Process.Pid)
	w.T.Cleanup(func() { s.End() })
	s.answer("the start")
	return s
}

func (s *Session) answer(what string) Result {
	s.T.Helper()
	out, _ := s.out.ReadString(0)
	status, err := s.out.ReadString(0)
	if err != nil {
		s.T.Fatalf("the session ended at %.300s: %s%s", what, out, s.Read(s.stderr))
	}
	code, _ := strconv.Atoi(strings.TrimSuffix(status, "\x00"))
	return Result{t: s.T, what: what, Out: strings.TrimSuffix(out, "\x00"), Code: code}
}

// Floor runs a script under the floor. Out has both its streams.
func (s *Session) Floor(script string) Result {
	s.T.Helper()
	_, err := io.WriteString(s.in, script+"\x00")
	s.Must(err)
	return s.answer(script)
}

// Command runs a script through nd7-exec.
func (s *Session) Command(script string) Result {
	s.T.Helper()
	return s.Floor(shellword.Join(filepath.Join(s.Bin, "nd7-exec"), "-c", script))
}

// Profiles returns Floor and Command.
func (s *Session) Profiles() []func(string) Result { return []func(string) Result{s.Floor, s.Command} }

// Allow grants something live.
func (s *Session) Allow(args ...string) Result {
	s.T.Helper()
	return s.ND7(append([]string{"allow", "--session", s.PID}, args...)...)
}

// Revoke takes a live grant back.
func (s *Session) Revoke(args ...string) Result {
	s.T.Helper()
	return s.ND7(append([]string{"revoke", "--session", s.PID}, args...)...)
}

// Said returns what nd7 has printed so far.
func (s *Session) Said() Result { return Result{t: s.T, what: "nd7 run", Err: s.Read(s.stderr)} }

// End ends the program and waits for nd7.
func (s *Session) End() Result {
	if s.Process.ProcessState == nil {
		_ = s.in.Close()
		_ = s.Process.Wait() // the result has the exit code
	}
	r := s.Said()
	r.Code = s.Process.ProcessState.ExitCode()
	return r
}

// StartWithFrontEnd starts a session for Claude Code, in whose place a shell runs. It returns the path of the front end.
func (w *Workspace) StartWithFrontEnd(flags ...string) (*Session, string) {
	program := w.Write("~/tools/claude", "#!/bin/sh\nshift 2 # These are nd7's --settings.\nexec \"$@\"\n")
	w.Sh("chmod +x " + program).OK()
	s := w.Start(append(flags, program)...)
	return s, s.Floor(`printf %s "$CLAUDE_CODE_SHELL"`).OK().Out
}
