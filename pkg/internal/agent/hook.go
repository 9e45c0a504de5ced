package agent

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// HookTimeout is how long a hook waits for nd7 run, which may be asking the user.
const HookTimeout = 150 * time.Second

// SocketVariable holds the path of the hook's socket, in a session where that is not fixed.
const SocketVariable = "ND7_SOCKET"

// HookSocket is the name, in the shared directory, of the socket on which nd7 run answers hooks.
const HookSocket = "desk"

// HookOptions are the flags of `nd7 hook`.
type HookOptions struct {
	// Exit is the path of nd7-exec.
	Exit string
	// Rewrite names the way in which a command is routed.
	Rewrite string
	// Marker is the directory in which routed shells leave their mark, or "".
	Marker string
	// Ask sends a request to nd7 run. A server that does not answer gives the zero Response.
	Ask func(Request) Response
}

// HookCommand returns the command that the agent runs as its hook.
func (i *Invocation) HookCommand(s Session) []string {
	return []string{s.Self, "hook", "--agent", i.Spec.Name, "--desk", filepath.Join(s.Shared.Inside, HookSocket)}
}

// JSONHook returns Spec.Hook for an agent whose events and answers are JSON. A nil answer is not written.
// It bounds the text in each request.
func JSONHook[E, A any](answer func(E, HookOptions) *A) func(io.Reader, io.Writer, HookOptions) {
	return func(in io.Reader, out io.Writer, o HookOptions) {
		var event E
		if json.NewDecoder(io.LimitReader(in, hook.MaxEventSize)).Decode(&event) != nil {
			return
		}
		ask := o.Ask
		o.Ask = func(r Request) Response {
			r.Text = r.Text[:min(len(r.Text), MaxText)]
			r.Output = ClipOutput(r.Output)
			r.Files = r.Files[:min(len(r.Files), MaxFiles+1)]
			return ask(r)
		}
		if a := answer(event, o); a != nil {
			_ = json.NewEncoder(out).Encode(a)
		}
	}
}

// Event is the moment at which a hook runs.
type Event string

// The events have the names that Claude Code and Codex give them.
const (
	SessionStart  = Event(hook.SessionStart)
	UserPrompt    = Event(hook.UserPromptSubmit)
	BeforeCommand = Event(hook.PreToolUse)
	AfterTool     = Event(hook.PostToolUse)
	// BeforeRead comes before one of the agent's own tools reads or searches a path.
	BeforeRead Event = "before-read"
	// AfterBatch comes when all the calls that the model has made at once are over, with their hooks.
	AfterBatch = Event(hook.PostToolBatch)
	// AfterTurn comes when the agent has ended its turn, or the user has interrupted it.
	AfterTurn Event = "after-turn"
	// Allow is no hook's: it is `nd7 allow`, run inside the session.
	Allow Event = "allow"
)

// Tool is a class of an agent's tools.
type Tool string

// The classes. Only shell commands get all the live grants; the others run inside the agent's own process.
const (
	ShellTool Tool = ""
	ReadTool  Tool = "read"
	OtherTool Tool = "other"
)

// Limits on the text in a Request.
const (
	MaxText   = 8 << 10
	MaxOutput = 128 << 10
	// A call that names more than MaxFiles counts as one that names none.
	MaxFiles = 1000
)

// Request is what a hook sends to nd7 run. It comes from inside the session, so none of it is trusted.
type Request struct {
	Event Event
	Tool  Tool
	// Name is the agent's own for the tool. Web is true if that fetches a page or searches the web,
	// and MCP if it only reads from an MCP server.
	Name     string
	Web, MCP bool
	// CallID is the same in all the events of one call, or "" if the agent has none. Batch has those of an AfterBatch event.
	CallID string
	Batch  []string
	// Writes is true for an OtherTool that can change files. Files are all of those, if that is known.
	Writes bool
	Files  []string
	// Batched is true if the agent reports another event as soon as the user's own hooks have ended too.
	Batched bool
	// Background is true if the agent says that the call's work goes on.
	Background bool
	// Supersedes is true if the agent may have stopped waiting for an earlier call, and does not report that.
	Supersedes bool
	// Interrupted is true if the user has ended the turn of an AfterTurn event.
	Interrupted bool
	// Took is how long the tool has run, without any wait for permission. It is 0 if that is not known.
	Took time.Duration
	// Text is the command, the URL, or what is searched for on the web.
	Text string
	Dir  string
	// Output is what the tool printed, and File the file that it was given.
	Output, File string
	// MustExist is true if the tool changes that file, and cannot create it.
	MustExist bool
	// FetchFailed is true if a tool could not fetch the URL.
	FetchFailed bool
	// Unrouted is true if the command ran without going through nd7-exec.
	Unrouted bool
	// Failed is true if the tool reported a failure.
	Failed bool
	// Code is a command's exit status, or nil if the agent does not say.
	Code         *int
	Conversation Conversation
	// Grants, Create and Restart are the flags of an Allow event.
	Grants          []grant.Grant
	Create, Restart bool
}

// Response is the answer of nd7 run.
type Response struct {
	// Model and User are what each is told.
	Model, User string
	// Grants is true if a command would gain anything from going through nd7-exec.
	Grants bool
	// Approve is true if nd7 may answer the agent's question about a command.
	Approve bool
	// ReportUnrouted is true for the first unrouted command of a session.
	ReportUnrouted bool
	// Granted is true if the user has granted what an Allow event asked for.
	Granted bool
}

// SearchedPath returns the path, with wildcards, in which a tool looks for the names that match a pattern.
func SearchedPath(dir, pattern string) string {
	if filepath.IsAbs(pattern) || strings.HasPrefix(pattern, "~/") {
		return pattern
	}
	return filepath.Join(dir, pattern)
}

var patchFile = lazy.Regexp(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)`)

// PatchedFiles returns the files that the input of an apply_patch tool names, with those that it moves a file to.
func PatchedFiles(patch string) (files []string) {
	for _, match := range patchFile().FindAllStringSubmatch(patch, -1) {
		files = append(files, match[1])
	}
	return files
}

// ClipOutput keeps the beginning and the end of output that is longer than MaxOutput.
func ClipOutput(output string) string {
	if len(output) <= MaxOutput {
		return output
	}
	return output[:MaxOutput/2-1] + "\n" + output[len(output)-MaxOutput/2:]
}
