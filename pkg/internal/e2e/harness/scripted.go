package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// Scripted is a session that nd7 takes for Claude Code, in which the test makes the tool calls. It needs no terminal.
//
// The clock for files moves on between each of its steps and whatever the test does before and after, as it would for a person.
// No step waits for a checkpoint: Settle does.
type Scripted struct {
	*Session
	calls int
	// background is true once the test has started something that may still run.
	background bool
}

// settledEvent is the hook event that asks whether the checkpoints that are due have been taken.
const settledEvent = "Settled"

// StartScripted starts such a session with some flags of `nd7 run`. It works with --reduced, and after PlayMac.
func (w *Workspace) StartScripted(flags ...string) *Scripted {
	w.T.Helper()
	w.Setenv("ND7_TEST_SETTLED_EVENT=" + settledEvent)
	session, _ := w.StartWithFrontEnd(flags...)
	s := &Scripted{Session: session}
	s.step(s.hook("SessionStart", nil))
	return s
}

type fields = map[string]any

// hook returns a script that reports an event.
func (s *Scripted) hook(name string, details fields) string {
	event := fields{"hook_event_name": name, "cwd": s.Project}
	maps.Copy(event, details)
	text, err := json.Marshal(event)
	s.Must(err)
	return "printf %s " + shellword.Quote(string(text)) + " | nd7 hook >/dev/null\n"
}

// Tick waits until a change of a file would get a ctime that is later than the present.
func Tick() {
	for now := time.Now(); !safefile.Now().After(now); {
		time.Sleep(time.Millisecond)
	}
}

func (s *Scripted) step(script string) Result {
	s.T.Helper()
	Tick()
	defer Tick()
	return s.Floor(script)
}

// call runs a script under the floor, between the events of a tool call.
func (s *Scripted) call(dir, tool string, input, response fields, script string) Result {
	s.T.Helper()
	s.calls++
	call := fields{"tool_name": tool, "tool_use_id": fmt.Sprint("call-", s.calls), "tool_input": input, "tool_response": response, "cwd": dir}
	return s.step(s.hook("PreToolUse", call) + "(cd " + shellword.Quote(dir) + " && " + script + "); status=$?\n" +
		s.hook("PostToolUse", call) + s.hook("PostToolBatch", fields{"tool_calls": []fields{call}}) + "exit $status")
}

func (s *Scripted) shellCall(dir, command, script string, response fields) Result {
	s.T.Helper()
	run := shellword.Join(filepath.Join(s.Bin, "nd7-exec"), "-c", script)
	r := s.call(s.Path(cmp.Or(dir, ".")), "Bash", fields{"command": command}, response, run)
	if !s.background { // What is left of nd7-exec ends in a moment.
		s.awaitRest()
	}
	return r
}

// Prompt reports a prompt of the user's.
func (s *Scripted) Prompt() {
	s.T.Helper()
	s.step(s.hook("UserPromptSubmit", nil)).OK()
}

// Bash runs a script as a foreground tool call. dir is as for Path, and "" is the project.
// The script must leave nothing running, unless Background has been called before.
func (s *Scripted) Bash(dir, script string) Result {
	s.T.Helper()
	return s.shellCall(dir, script, script, nil)
}

// BashWhile is Bash with a script of the user's, which runs from its start to its end in the middle of the call.
func (s *Scripted) BashWhile(dir, script, users string) Result {
	s.T.Helper()
	const await = "until test -e %s; do sleep 0.01; done"
	begun, done := shellword.Quote(s.Path(cmp.Or(dir, ".")+"/.begun")), shellword.Quote(s.Path(cmp.Or(dir, ".")+"/.done"))
	user := s.Cmd("bash", "-c", fmt.Sprintf(await+"; (%s); touch %s", begun, users, done))
	s.Must(user.Start())
	r := s.Bash(dir, fmt.Sprintf("touch .begun; "+await+"; rm .begun .done; %s", ".done", script))
	s.Must(user.Wait())
	return r
}

// Background starts a script as a call that the agent does not wait for. Its output is dropped.
// After PlayMac the session's end does not end it.
func (s *Scripted) Background(dir, script string) {
	s.T.Helper()
	s.background = true
	s.shellCall(dir, script, "("+script+"\n) </dev/null >/dev/null 2>&1 &", fields{"backgroundTaskId": "task"}).OK()
}

// Edit writes a file, and any directory above it, with the agent's own tool. name is as for Path.
func (s *Scripted) Edit(name, content string) Result {
	s.T.Helper()
	path := s.Path(name)
	script := shellword.Join("mkdir", "-p", filepath.Dir(path)) + " && " + shellword.Join("printf", "%s", content) + " > " + shellword.Quote(path)
	return s.call(s.Project, "Write", fields{"file_path": path}, nil, script)
}

// Look reports that the agent reads a file. name is as for Path.
func (s *Scripted) Look(name string) {
	s.T.Helper()
	s.step(s.hook("PreToolUse", fields{"tool_name": "Read", "tool_input": fields{"file_path": s.Path(name)}})).OK()
}

// Settle waits until the checkpoints that are due have been taken.
func (s *Scripted) Settle() {
	s.T.Helper()
	ask := strings.TrimSuffix(s.hook(settledEvent, nil), ">/dev/null\n")
	s.Eventually("the checkpoints are taken", func() bool { return strings.Contains(s.Floor(ask).Out, `"true"`) })
	Tick()
}

// AwaitBackground waits until nd7 has noticed the end of all that Background has started. After PlayMac it never does.
func (s *Scripted) AwaitBackground() {
	s.T.Helper()
	s.background = false
	s.awaitRest()
}

func (s *Scripted) awaitRest() {
	s.T.Helper()
	s.Eventually("the session's background work has ended", func() bool {
		return !slices.ContainsFunc(s.Spans(s.PID), func(span checkpoint.Span) bool { return span.End.IsZero() })
	})
	Tick()
}

// Checkpoints returns those of the session that has a pid, or of the latest for "".
func (w *Workspace) Checkpoints(pid string) checkpoint.Session {
	w.T.Helper()
	session, _ := w.recorded(pid)
	return session
}

// Spans returns what such a session has recorded of its work.
func (w *Workspace) Spans(pid string) []checkpoint.Span {
	w.T.Helper()
	_, spans := w.recorded(pid)
	return spans
}

func (w *Workspace) recorded(pid string) (checkpoint.Session, []checkpoint.Span) {
	w.T.Helper()
	store, err := checkpoint.In(w.Path("~/.nd7")).Open(context.Background(), w.Project)
	w.Must(err)
	defer store.Close()
	for _, session := range slices.Backward(store.Sessions()) {
		if pid == "" || strconv.Itoa(session[0].PID) == pid {
			spans, err := store.Spans(session[0].Session)
			w.Must(err)
			return session, spans
		}
	}
	return nil, nil
}
