package agent

import (
	"time"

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

// Event is the moment at which a hook runs.
type Event string

// The events.
const (
	SessionStart  Event = "SessionStart"
	UserPrompt    Event = "UserPromptSubmit"
	BeforeCommand Event = "PreToolUse"
	AfterTool     Event = "PostToolUse"
	// Allow is no hook's: it is `nd7 allow`, run inside the session.
	Allow Event = "allow"
)

// Tool is a class of an agent's tools.
type Tool string

// The classes. Only shell commands get the live grants; the others run inside the agent's own process.
const (
	ShellTool Tool = ""
	ReadTool  Tool = "read"
	OtherTool Tool = "other"
)

// Limits on the text in a Request.
const (
	MaxText   = 8 << 10
	MaxOutput = 128 << 10
)

// Request is what a hook sends to nd7 run. It comes from inside the session, so none of it is trusted.
type Request struct {
	Event Event
	Tool  Tool
	// Text is the command, or the URL.
	Text string
	Dir  string
	// Output is what the tool printed, and File the file that it was given.
	Output, File string
	// FetchFailed is true if a tool could not fetch the URL.
	FetchFailed bool
	// Unrouted is true if the command ran without going through nd7-exec.
	Unrouted bool
	// Failed is true if the tool reported a failure.
	Failed       bool
	Conversation Conversation
	// Grants, Create and Restart are the flags of an Allow event.
	Grants          []grant.Grant
	Create, Restart bool
}

// Conversation is what an agent needs in order to carry on after a restart.
type Conversation struct {
	ID string
	// Mode is its permission mode, or "".
	Mode string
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

var (
	uuid      = lazy.Regexp(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	patchFile = lazy.Regexp(`(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$`)
)

// IsUUID checks a conversation's ID. That comes from the session and goes on a command line, so it must not pass for an option.
func IsUUID(id string) bool { return uuid().MatchString(id) }

// PatchedFile returns the first file that the input of an apply_patch tool names, or "".
func PatchedFile(patch string) string {
	if match := patchFile().FindStringSubmatch(patch); match != nil {
		return match[1]
	}
	return ""
}

// ClipText keeps the first MaxText bytes of a command or a URL.
func ClipText(text string) string { return text[:min(len(text), MaxText)] }

// ClipOutput keeps the beginning and the end of output that is longer than MaxOutput.
func ClipOutput(output string) string {
	if len(output) <= MaxOutput {
		return output
	}
	return output[:MaxOutput/2-1] + "\n" + output[len(output)-MaxOutput/2:]
}
