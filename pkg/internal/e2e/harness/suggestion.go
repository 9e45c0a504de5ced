package harness

import (
	"encoding/json"
	"regexp"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

var suggested = regexp.MustCompile(`(?m)(touch \S+ && )?nd7 allow .*--session \d+`)

// RunSuggestion runs the command that a message suggests.
func (w *Workspace) RunSuggestion(r Result) {
	w.T.Helper()
	command := suggested.FindString(r.Out)
	if command == "" {
		w.T.Fatalf("no command in %q", r.Out)
	}
	w.Sh(command).OK()
}

// hookEvent is what Claude Code tells its hook after a call.
type hookEvent struct {
	Name         string        `json:"hook_event_name"`
	Conversation string        `json:"session_id,omitempty"`
	Tool         string        `json:"tool_name"`
	Input        mockapi.Input `json:"tool_input"`
	Dir          string        `json:"cwd"`
	Error        string        `json:"error,omitempty"`
}

// RunWithHook runs a script as a command, and hands its output to the hook as Claude Code would.
func (s *Session) RunWithHook(script string) Result {
	s.T.Helper()
	event, err := json.Marshal(hookEvent{Name: "PostToolUseFailure", Tool: "Bash", Input: mockapi.Input{Command: script}, Dir: s.Project, Error: s.Command(script).Out})
	s.Must(err)
	hook := "printf %s " + shellword.Quote(string(event)) + " | nd7 hook"
	r := s.Floor(hook).OK()
	var answer struct {
		SystemMessage      string
		HookSpecificOutput struct{ AdditionalContext string }
	}
	if r.Out != "" {
		s.Must(json.Unmarshal([]byte(r.Out), &answer))
	}
	r.Out, r.Err = answer.HookSpecificOutput.AdditionalContext, answer.SystemMessage
	return r
}

// RetryAfterSuggestion requires that a script fails with a hint, and succeeds once the suggested line has run.
func (s *Session) RetryAfterSuggestion(script, grant string) Result {
	s.T.Helper()
	s.RunSuggestion(s.RunWithHook(script).Says(grant + " --session"))
	return s.Command(script).OK()
}
