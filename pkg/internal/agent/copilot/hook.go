package copilot

import (
	"cmp"
	"encoding/json"
	"os"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// eventVar holds the name of the event that a hook runs for.
const eventVar = "ND7_HOOK_EVENT"

var events = map[string]agent.Event{
	"sessionStart":        agent.SessionStart,
	"userPromptSubmitted": agent.UserPrompt,
	"preToolUse":          agent.BeforeCommand,
	"postToolUse":         agent.AfterTool,
	"postToolUseFailure":  agent.AfterTool,
	"agentStop":           agent.AfterTurn,
}

// event is what Copilot CLI sends to a hook.
type event struct {
	SessionID, Cwd, ToolName, Error string
	// ToolArgs is an object, or the text of a patch.
	ToolArgs   json.RawMessage
	ToolResult struct{ TextResultForLlm string }
}

// answer decides nothing, so Copilot CLI's own permission rules apply.
type answer struct {
	Context string `json:"additionalContext"`
}

func answerEvent(e event, o agent.HookOptions) *answer {
	if request, ok := e.request(events[os.Getenv(eventVar)]); ok {
		if response := o.Ask(request); response.Model != "" {
			return &answer{Context: response.Model}
		}
	}
	return nil
}

// firstPath takes one path or a list of them.
func firstPath(paths json.RawMessage) (path string) {
	var list []string
	if json.Unmarshal(paths, &path) != nil && json.Unmarshal(paths, &list) == nil {
		return cmp.Or(list...)
	}
	return path
}

var finishedShell = lazy.Regexp(`completed with exit code (\d{1,3})>\s*$`)

var runningShell = lazy.Regexp(`<command [^<>]*is still running[^<>]*>\s*$`)

// request returns what nd7 run is told of an event, and false if that is nothing.
func (e event) request(kind agent.Event) (agent.Request, bool) {
	var args struct {
		Command, Path, Pattern, URL, Mode string
		Detach                            bool
		Paths                             json.RawMessage
	}
	_ = json.Unmarshal(e.ToolArgs, &args) // Arguments of another shape name none of these.
	r := agent.Request{Event: kind, Tool: agent.OtherTool, Name: e.ToolName, Text: cmp.Or(args.Command, args.URL), Dir: e.Cwd, Output: e.Error, Failed: e.Error != ""}
	switch e.ToolName {
	case "":
		r.Conversation.ID = e.SessionID
		return r, kind == agent.SessionStart || kind == agent.UserPrompt || kind == agent.AfterTurn
	case "bash", "read_bash":
		r.Tool = agent.ShellTool
		r.Output = strings.TrimSpace(e.Error + "\n" + e.ToolResult.TextResultForLlm)
		if match := finishedShell().FindStringSubmatch(agent.ClipOutput(r.Output)); match != nil {
			code, _ := strconv.Atoi(match[1]) // It is a few digits.
			r.Code, r.Failed = &code, r.Failed || code != 0
		}
		r.Background = args.Mode == "async" || args.Detach || runningShell().MatchString(agent.ClipOutput(r.Output))
		return r, kind == agent.AfterTool || (kind == agent.BeforeCommand && e.ToolName == "bash")
	case "view", "grep", "glob":
		r.Tool = agent.ReadTool
		r.File = cmp.Or(args.Path, firstPath(args.Paths))
		if e.ToolName == "glob" {
			r.File = agent.SearchedPath(r.File, args.Pattern)
		}
		if kind == agent.BeforeCommand {
			r.Event = agent.BeforeRead
		}
		return r, r.Event == agent.BeforeRead || (kind == agent.AfterTool && r.Failed)
	case "create", "edit":
		r.File, r.Files, r.Writes = args.Path, []string{args.Path}, true
		r.MustExist = e.ToolName == "edit"
	case "apply_patch":
		// A patch that fails may have failed at any of its files, and its error says which.
		var patch string
		_ = json.Unmarshal(e.ToolArgs, &patch) // Arguments of another shape name no file.
		r.Files, r.Writes = agent.PatchedFiles(patch), true
		if !r.Failed {
			r.File = cmp.Or(r.Files...)
		}
	case "web_fetch":
		r.Web, r.FetchFailed = true, r.Failed
	default: // An MCP server's tool is named SERVER-TOOL.
		r.Writes = strings.Contains(e.ToolName, "-")
	}
	return r, r.Writes || (kind == agent.AfterTool && (r.Failed || r.Web))
}
