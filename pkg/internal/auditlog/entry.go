// Package auditlog keeps one log of JSON lines for each session, under ~/.nd7/logs.
package auditlog

import (
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Version is the format of the logs that this package writes.
const Version = 1

// Event is what an entry is about.
type Event string

// The events, with the fields of an [Entry] that each one has.
const (
	Start      Event = "start"   // Session
	End        Event = "end"     // Code, Refusals; Text, which is an Ending, if nd7 has ended the session
	Command    Event = "command" // ID, Text
	Exited     Event = "exit"    // the ID of its command, Milliseconds, Failed; Code, if it is known
	ToolUsed   Event = "tool"    // Tool, Use, Target, Failed
	Exec       Event = "exec"    // Target; Grants, unless every allowlist has it
	Granted    Event = "grant"   // Grants
	Revoked    Event = "revoke"  // Grants
	Reached    Event = "reached" // Target; Grants, if a filter would need one
	Refused    Event = "refused" // Op, Target, Text; Grants and Fix, if a grant may be suggested
	Asked      Event = "request" // Text, which is what was refused; Grants
	Answered   Event = "answer"  // Text, which is yes, always, no, stop or none; Grants
	SecretUsed Event = "secret"  // Grants, Method, Target, and Status or else Text
	Changed    Event = "changed" // Target, Text
	Note       Event = "note"    // Text
)

// Ending is why nd7 has ended a session, or has failed it.
type Ending string

// The endings.
const (
	Stopped       Ending = "stopped"
	TimedOut      Ending = "timeout"
	FailedRefusal Ending = "refused"
)

// Use is what a tool call of the agent's does.
type Use string

// The uses.
const (
	UseRead  Use = "read"
	UseWrite Use = "write"
	UseWeb   Use = "web"
	// UseOther is a call of an MCP server's tool, or of another that can act outside the agent.
	UseOther Use = "call"
)

// Source says which component observed an event.
type Source string

// The sources. A session can make up all that comes from Inside.
const (
	ND7    Source = "nd7"
	Kernel Source = "kernel"
	Proxy  Source = "proxy"
	Inside Source = "inside"
)

// Entry is one line of a log.
type Entry struct {
	Time    time.Time `json:"time"`
	Event   Event     `json:"event"`
	Source  Source    `json:"source"`
	Session *Session  `json:"session,omitempty"`
	Op      policy.Op `json:"op,omitempty"`
	Method  string    `json:"method,omitempty"`
	Status  int       `json:"status,omitempty"`
	Target  string    `json:"target,omitempty"`
	Text    string    `json:"text,omitempty"`
	Grants  []Grant   `json:"needs,omitempty"`
	Fix     string    `json:"fix,omitempty"`
	Code    *int      `json:"code,omitempty"`

	ID           int    `json:"id,omitempty"`
	Milliseconds int64  `json:"ms,omitempty"`
	Failed       bool   `json:"failed,omitempty"`
	Tool         string `json:"tool,omitempty"`
	Use          Use    `json:"use,omitempty"`
	// Harmless marks a refusal of something that programs try unasked, and do without.
	Harmless bool `json:"harmless,omitempty"`
	// Refusals counts the things that stayed refused or held.
	Refusals int `json:"refusals,omitempty"`
}

// Session is what a log's first entry says of its session.
type Session struct {
	Version int    `json:"version"`
	PID     int    `json:"pid"`
	Name    string `json:"name,omitempty"`
	Project string `json:"project"`
	// Workspace is the one in which Project lies, if any.
	Workspace *policy.Workspace `json:"workspace,omitempty"`
	Program   []string          `json:"program"`
	Network   policy.Network    `json:"network"`
	Record    bool              `json:"record"`
}

// Grant is a grant in an entry.
type Grant struct {
	grant.Grant
	// Writable marks a place on the exec allowlist that the session could write.
	Writable bool `json:"writable,omitempty"`
}

// Grants returns grants as an entry holds them.
func Grants(grants ...grant.Grant) (logged []Grant) {
	for _, g := range grants {
		logged = append(logged, Grant{Grant: g})
	}
	return logged
}
