package denial

import (
	"encoding/json"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
)

// SocketName is the desk's socket, in the directory that a session shares with nd7 run.
const SocketName = "desk"

// Subscriptions are the events that the hook answers.
var Subscriptions = []hook.Subscription{
	{Event: hook.SessionStart},
	{Event: hook.PreToolUse, Matcher: hook.ShellTools},
	{Event: hook.PostToolUse, Matcher: hook.ShellTools + "|WebFetch"},
	{Event: hook.PostToolUseFailure},
}

// Question is what the hook sends. None of it is trusted.
type Question struct {
	Event hook.EventName
	// Tool is empty for a shell command. Any other tool runs under the floor.
	Tool string
	// Text is the command, or the URL.
	Text    string
	Dir     string
	Matches []ErrorMatch
}

// Answer is the desk's.
type Answer struct {
	// Model and User are what each is told.
	Model, User string
	// Grants is true if a command would gain anything from the exit.
	Grants bool
}

// Hook answers Claude Code's events.
type Hook struct {
	hook.Router
	// Desk is the path of the socket.
	Desk string
	// Prompts leaves the decision to Claude Code.
	Prompts bool
}

// maxText bounds the command in a question.
const maxText = 8 << 10

// Answer returns nil if there is nothing to say. A desk that does not answer has nothing to say.
func (h Hook) Answer(e hook.Event) *hook.Answer {
	q := Question{Event: e.Name, Tool: e.Tool, Text: e.Field("url"), Dir: e.Dir}
	if command, ok := e.Command(); ok {
		q.Tool = ""
		q.Text, _ = h.Original(command)
	}
	q.Text = q.Text[:min(len(q.Text), maxText)]
	if e.Name == hook.PostToolUse || e.Name == hook.PostToolUseFailure {
		q.Matches = clues(e)
		if len(q.Matches) == 0 {
			return nil
		}
	}
	told, _ := channel.Ask[Answer](h.Desk, q)
	switch routed := h.Router.Answer(e); {
	case routed != nil && !h.Prompts:
		return routed
	case routed != nil && told.Grants: // a rewritten command always prompts, so it is rewritten only for a gain
		routed.Output.Decision, routed.Output.Reason = "", ""
		return routed
	case told.Model != "":
		return &hook.Answer{Message: told.User, Output: hook.Output{Event: e.Name, Context: told.Model}}
	}
	return nil
}

func clues(e hook.Event) []ErrorMatch {
	var response struct {
		Stdout, Stderr string
		Code           int
	}
	_ = json.Unmarshal(e.Response, &response) // a response of another shape has no output
	found := findErrors(strings.Join([]string{e.Error, response.Stdout, response.Stderr}, "\n"))
	if e.Tool == "WebFetch" && (e.Error != "" || response.Code == 403) {
		return append(found, ErrorMatch{Kind: Network})
	}
	// Write's error names a temporary file, by way of a descriptor.
	if file := e.Field("file_path") + e.Field("notebook_path"); file != "" {
		for i := range found {
			found[i] = ErrorMatch{Kind: found[i].Kind, Paths: []string{file}}
		}
	}
	return found
}
