// Package auditlog keeps one log of JSON lines for each session, under ~/.nd7/logs.
package auditlog

import (
	"time"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Version is the format of the logs that this package writes.
const Version = 1

// Event is what an entry is about.
type Event string

// The events, with the fields of an [Entry] that each one has.
const (
	Start   Event = "start"   // Session
	End     Event = "end"     // Code
	Command Event = "command" // Text
	Exec    Event = "exec"    // Target; Needs, unless every allowlist has it
	Grant   Event = "grant"   // Needs
	Revoke  Event = "revoke"  // Needs
	Reached Event = "reached" // Target; Needs, if a filter would
	Refused Event = "refused" // Op, Target, Text; Needs and Fix, if a grant may be suggested
	Changed Event = "changed" // Target, Text
	Note    Event = "note"    // Text
)

// Source is who saw it.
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
	Target  string    `json:"target,omitempty"`
	Text    string    `json:"text,omitempty"`
	Needs   []Need    `json:"needs,omitempty"`
	Fix     string    `json:"fix,omitempty"`
	Code    *int      `json:"code,omitempty"`
}

// Session is what a log's first entry says of its session.
type Session struct {
	Version int            `json:"version"`
	PID     int            `json:"pid"`
	Project string         `json:"project"`
	Program []string       `json:"program"`
	Network policy.Network `json:"network"`
	Record  bool           `json:"record"`
}

// Need is a grant, as a flag or a key of the config file has it.
type Need struct {
	Flag  string `json:"flag"`
	Value string `json:"value"`
	// Writable marks a place on the exec allowlist that the session could write.
	Writable bool `json:"writable,omitempty"`
}

// Needs returns the grants that stand for some rules.
func Needs(rules ...policy.Rule) (needs []Need) {
	for _, r := range rules {
		need := Need{Flag: string(r.Kind), Value: r.Target()}
		if name, ok := r.Source.Preset(); ok {
			need = Need{Flag: "preset", Value: name}
		}
		if len(needs) == 0 || needs[len(needs)-1] != need {
			needs = append(needs, need)
		}
	}
	return needs
}

// Flags returns grants as arguments of nd7.
func Flags(needs []Need) (flags []string) {
	for _, n := range needs {
		flags = append(flags, "--"+n.Flag, n.Value)
	}
	return flags
}
