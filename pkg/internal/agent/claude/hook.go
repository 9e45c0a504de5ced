package claude

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// writingTools matches the tools other than the shell's that can change files.
const writingTools = "Write|Edit|NotebookEdit|EnterWorktree|ExitWorktree|mcp__.*"

var writingTool = lazy.Regexp("^(" + writingTools + ")$")

// resourceTools read from an MCP server.
const resourceTools = "ListMcpResourcesTool|ReadMcpResourceTool"

// subscriptions are the events that the hook answers. Claude Code lets a hook take ten minutes, which covers agent.HookTimeout.
var subscriptions = []hook.Subscription{
	{Event: hook.SessionStart},
	{Event: hook.UserPromptSubmit},
	{Event: hook.PreToolUse, Matcher: hook.ShellTools + "|Read|Grep|Glob|WebFetch|" + writingTools},
	{Event: hook.PostToolUse, Matcher: hook.ShellTools + "|WebFetch|WebSearch|" + resourceTools + "|" + writingTools},
	{Event: hook.PostToolUseFailure},
	{Event: hook.PostToolBatch},
}

// answerEvent may return no answer, and a command then runs under the floor.
func answerEvent(e hook.Event, o agent.HookOptions) *hook.Answer {
	if e.Name == hook.PostToolBatch {
		return answerBatch(e, o)
	}
	router := hook.Router{Exit: o.Exit, Form: hook.Form(o.Rewrite)}
	r := request(e, router)
	r.Unrouted = marker(o.Marker).missed(e)
	response := o.Ask(r)
	if response.ReportUnrouted {
		response.Model = strings.TrimSpace("nd7: " + unrouted + "\n" + response.Model)
		response.User = strings.TrimSpace("nd7: " + unrouted + "\n" + response.User)
	}
	routed := router.Answer(e)
	switch {
	case routed != nil && response.Approve && asksAPerson(e):
		return routed
	case routed != nil && response.Grants && router.Form == hook.Quoted: // A rewritten command always prompts, so it is rewritten only for a gain.
		routed.Output.Decision = ""
		routed.Output.Reason = ""
		return routed
	case response.Model != "" || response.User != "":
		return &hook.Answer{Message: response.User, Output: hook.Output{Event: e.Name, Context: response.Model}}
	}
	return nil
}

// answerBatch reports the end of a batch, and the first edit that Claude Code has turned down because it cannot see the file. Such a call has no event of its own.
func answerBatch(e hook.Event, o agent.HookOptions) *hook.Answer {
	batch := agent.Request{Event: agent.AfterBatch, Tool: agent.OtherTool}
	for _, call := range e.Calls {
		batch.Batch = append(batch.Batch, call.CallID)
	}
	o.Ask(batch)
	for _, call := range e.Calls {
		var result string
		_ = json.Unmarshal(call.Response, &result) // A response of another shape is no such error.
		if (call.Tool != "Edit" && call.Tool != "NotebookEdit") || !strings.HasPrefix(result, "<tool_use_error>") {
			continue
		}
		call.Name, call.Error = hook.PostToolUseFailure, result
		call.Dir, call.SessionID, call.PermissionMode = e.Dir, e.SessionID, e.PermissionMode
		r := request(call, hook.Router{})
		r.MustExist, r.Writes = true, false
		if response := o.Ask(r); response.Model != "" {
			return &hook.Answer{Message: response.User, Output: hook.Output{Event: e.Name, Context: response.Model}}
		}
	}
	return nil
}

// exitCode returns that of an event's command, or nil. Claude Code reports some other codes than 0 as a success, as grep's 1, and does not name them.
func exitCode(e hook.Event) *int {
	var result struct {
		ReturnCodeInterpretation string
		Interrupted              bool
	}
	_ = json.Unmarshal(e.Response, &result) // A response of another shape says neither.
	code := 0
	if _, err := fmt.Sscanf(e.Error, "Exit code %d", &code); err != nil && (e.Name != hook.PostToolUse || result.ReturnCodeInterpretation != "" || result.Interrupted) {
		return nil
	}
	return &code
}

func request(e hook.Event, router hook.Router) agent.Request {
	var result struct {
		Stdout, Stderr   string
		Code             int
		BackgroundTaskID string
	}
	_ = json.Unmarshal(e.Response, &result) // A response of another shape has no output.
	r := agent.Request{
		Event: agent.Event(e.Name), Tool: agent.OtherTool, Name: e.Tool, Web: e.Tool == "WebFetch" || e.Tool == "WebSearch", Text: e.Field("url"), Dir: e.Dir,
		Output:       strings.Join([]string{e.Error, result.Stdout, result.Stderr}, "\n"),
		File:         e.Field("file_path") + e.Field("notebook_path"),
		FetchFailed:  e.Tool == "WebFetch" && (e.Error != "" || result.Code == 403),
		Failed:       e.Name == hook.PostToolUseFailure,
		Conversation: agent.Conversation{ID: e.SessionID, Mode: e.PermissionMode},
		CallID:       e.CallID, Writes: writingTool().MatchString(e.Tool), Batched: true, Took: time.Duration(e.Milliseconds * float64(time.Millisecond)),
		Background: result.BackgroundTaskID != "" || (e.Tool == "Monitor" && e.Name == hook.PostToolUse),
	}
	if r.Writes && r.File != "" && !strings.HasPrefix(e.Tool, "mcp__") {
		r.Files = []string{r.File}
	}
	if r.Failed {
		r.Event = agent.AfterTool
	}
	if command, ok := e.Command(); ok {
		r.Tool = agent.ShellTool
		r.Text, _ = router.Original(command)
		r.Code = exitCode(e)
	}
	switch e.Tool {
	case "ListMcpResourcesTool", "ReadMcpResourceTool":
		r.MCP = true
	case "WebSearch":
		r.Text = e.Field("query")
	case "Read":
		r.Tool = agent.ReadTool
	case "Grep":
		r.Tool, r.File = agent.ReadTool, e.Field("path")
	case "Glob":
		r.Tool, r.File = agent.ReadTool, agent.SearchedPath(e.Field("path"), e.Field("pattern"))
	}
	if r.Tool == agent.ReadTool && e.Name == hook.PreToolUse {
		r.Event = agent.BeforeRead
	}
	return r
}
