package opencode

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// event is what plugin.js sends.
type event struct {
	Event                                   agent.Event
	Dir, Session, Agent, Tool, Call, Output string
	Batch                                   []string
	// Milliseconds is the time since the user has allowed the call, or 0.
	Milliseconds int64
	Failed       bool
	Exit         *int
	Args         struct{ Command, Workdir, FilePath, Path, Pattern, PatchText, URL, Query string }
}

// answer is what plugin.js reads.
type answer struct {
	Model string `json:"model,omitempty"`
	User  string `json:"user,omitempty"`
}

// answerEvent decides nothing, so OpenCode's own permission rules apply.
func answerEvent(e event, o agent.HookOptions) *answer {
	if !slices.Contains([]agent.Event{agent.SessionStart, agent.UserPrompt, agent.BeforeCommand, agent.AfterTool, agent.AfterBatch}, e.Event) {
		return nil
	}
	response := o.Ask(e.request())
	return &answer{Model: response.Model, User: response.User}
}

func (e event) request() agent.Request {
	r := agent.Request{
		Event: e.Event, Tool: agent.OtherTool, Name: e.Tool, Code: e.Exit, Text: cmp.Or(e.Args.Command, e.Args.URL), Dir: e.Dir,
		Output: e.Output, File: e.Args.FilePath, Failed: e.Failed, FetchFailed: e.Tool == "webfetch" && e.Failed,
		Conversation: agent.Conversation{ID: e.Session, Mode: e.Agent},
		CallID:       e.Call, Batch: e.Batch, Took: time.Duration(e.Milliseconds) * time.Millisecond,
	}
	switch e.Tool {
	case "bash":
		r.Tool = agent.ShellTool
		r.Dir = filepath.Join(e.Dir, e.Args.Workdir)
		if filepath.IsAbs(e.Args.Workdir) {
			r.Dir = e.Args.Workdir
		}
	case "webfetch", "websearch":
		r.Web, r.Text = true, cmp.Or(e.Args.URL, e.Args.Query)
	case "read":
		r.Tool = agent.ReadTool
	case "grep":
		r.Tool, r.File = agent.ReadTool, e.Args.Path
	case "glob":
		r.Tool, r.File = agent.ReadTool, agent.SearchedPath(e.Args.Path, e.Args.Pattern)
	case "apply_patch":
		// A patch that fails may have failed at any of its files, and its error says which.
		r.Files, r.Writes = agent.PatchedFiles(e.Args.PatchText), true
		if !e.Failed {
			r.File = cmp.Or(r.Files...)
		}
	case "edit", "write":
		r.Files, r.Writes = []string{r.File}, true
	default: // An MCP server's tool is named SERVER_TOOL.
		r.Writes = strings.Contains(e.Tool, "_") && !strings.HasPrefix(e.Tool, "plan_")
	}
	if r.Tool == agent.ReadTool && r.Event == agent.BeforeCommand {
		r.Event = agent.BeforeRead
	}
	return r
}
