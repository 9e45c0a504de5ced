package hook

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
)

// EventName is a moment at which Claude Code runs hooks.
type EventName string

// The events that nd7 uses.
const (
	PreToolUse         EventName = "PreToolUse"
	PostToolUse        EventName = "PostToolUse"
	PostToolUseFailure EventName = "PostToolUseFailure"
	PostToolBatch      EventName = "PostToolBatch"
	SessionStart       EventName = "SessionStart"
	UserPromptSubmit   EventName = "UserPromptSubmit"
)

// MaxEventSize bounds what ReadEvent reads.
const MaxEventSize = 16 << 20

// Event is a hook's input.
type Event struct {
	Name           EventName `json:"hook_event_name"`
	SessionID      string    `json:"session_id"`
	Dir            string    `json:"cwd"`
	PermissionMode string    `json:"permission_mode"`
	Tool           string    `json:"tool_name"`
	// CallID is the same in all the events of one tool call.
	CallID string `json:"tool_use_id"`
	// Input keeps every field unparsed, because an answer must repeat them all.
	Input    map[string]json.RawMessage `json:"tool_input"`
	Response json.RawMessage            `json:"tool_response"`
	Error    string                     `json:"error"`
	// Milliseconds is how long the tool has run, without any wait for permission.
	Milliseconds float64 `json:"duration_ms"`
	// Calls are those of a PostToolBatch event.
	Calls []Event `json:"tool_calls"`
}

// ReadEvent decodes a hook's standard input.
func ReadEvent(r io.Reader) (Event, error) {
	var e Event
	data, err := io.ReadAll(io.LimitReader(r, MaxEventSize))
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err != nil {
		return Event{}, fmt.Errorf("cannot read the hook's input: %w", err)
	}
	return e, nil
}

// Field returns a field of the tool's input, or "" if it is not text.
func (e Event) Field(name string) string {
	var text string
	_ = json.Unmarshal(e.Input[name], &text)
	return text
}

// ShellTools matches the tools that run a shell command.
const ShellTools = "Bash|Monitor"

// Command returns the shell command of the event's tool, if it has one.
func (e Event) Command() (string, bool) {
	command := e.Field("command")
	return command, command != "" && (e.Tool == "Bash" || e.Tool == "Monitor")
}

// Answer is a hook's output.
type Answer struct {
	// Message is shown to the user.
	Message string `json:"systemMessage,omitempty"`
	Output  Output `json:"hookSpecificOutput"`
}

// Output is the part of an Answer that depends on the event.
type Output struct {
	Event    EventName                  `json:"hookEventName"`
	Decision string                     `json:"permissionDecision,omitempty"`
	Reason   string                     `json:"permissionDecisionReason,omitempty"`
	Input    map[string]json.RawMessage `json:"updatedInput,omitempty"`
	// Context is shown to the model.
	Context string `json:"additionalContext,omitempty"`
}

// Answer allows the command of a PreToolUse event, rewritten in the router's
// form. It returns nil for any other event, and in plan mode. A command
// that needs no rewrite also gets nil in the modes dontAsk and auto: they show
// no prompt to be spared, and an allow would override their denials.
//
// An allow also overrides a headless run's refusal, and whatever else answers
// permission requests. Clear the decision unless a person would have been asked.
func (r Router) Answer(e Event) *Answer {
	command, ok := e.Command()
	if !ok || e.Name != PreToolUse || e.PermissionMode == "plan" {
		return nil
	}
	if r.Form != Quoted && (e.PermissionMode == "dontAsk" || e.PermissionMode == "auto") {
		return nil
	}
	var input map[string]json.RawMessage
	if r.Form == Quoted {
		input = maps.Clone(e.Input)
		input["command"], _ = json.Marshal(r.Route(command)) // Encoding a string cannot fail.
	}
	return &Answer{Output: Output{
		Event: PreToolUse, Input: input,
		Decision: "allow", Reason: "nd7: the command runs under this session's sandbox policy",
	}}
}
