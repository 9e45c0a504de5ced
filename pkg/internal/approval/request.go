// Package approval keeps a session's requests for grants until the user has answered them.
package approval

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Request is a grant that the user is asked for, some held changes, or an operation at a secret's host. nd7 words all of it.
type Request struct {
	ID   int       `json:"id"`
	Time time.Time `json:"time"`
	// Refused says what was refused and why. It is empty for `nd7 allow` inside the session.
	Refused string        `json:"refused,omitempty"`
	Grants  []grant.Grant `json:"grants"`
	// Server is the port of a server that runs inside, if the request is to open that. Nothing has been refused then.
	Server uint16 `json:"server,omitempty"`
	// Create makes the missing directories among the grants first, and Touch a missing file.
	Create  bool   `json:"create,omitempty"`
	Touch   bool   `json:"touch,omitempty"`
	Warning string `json:"warning,omitempty"`
	// Restart is true if the grants are for the agent's own process.
	Restart bool `json:"restart,omitempty"`
	// RestartLater is true if the box also asks for the restart that the agent's own tools may need for these paths.
	RestartLater bool `json:"-"`
	// ToEdit asks to write the directory that this request asks to read. It is nil unless the box offers that too.
	ToEdit *Request `json:"-"`
	// Held, unless it is nil, is all that the request asks for. These outlast the session, so their own store keeps them.
	Held []held.Entry `json:"-"`
	// Operation, unless it is nil, is all that the request asks for. A yes to it is not in the record: the queue keeps it.
	Operation *proxy.Operation `json:"operation,omitempty"`
}

// Answer is what became of a request.
type Answer string

// The answers.
const (
	// None means that the request is pending.
	None   Answer = "none"
	Yes    Answer = "yes"
	Always Answer = "always"
	// Everywhere is Always for every project.
	Everywhere Answer = "everywhere"
	// Edit is a Yes to the request's ToEdit in its place.
	Edit Answer = "edit"
	No   Answer = "no"
	// Stop is a no, after which the session asks nothing more.
	Stop Answer = "stop"
)

// Granted reports whether an answer gives the grant.
func (a Answer) Granted() bool { return a == Yes || a == Always || a == Everywhere }

// YesIf returns Yes or No.
func YesIf(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// HeldAnswer is the answer about a held change, as the log has it.
func HeldAnswer(e held.Entry, answer Answer) auditlog.Entry {
	return auditlog.Entry{Event: auditlog.Answered, Source: auditlog.ND7, Target: e.Path, Text: string(answer)}
}

// FitsEveryProject reports whether Everywhere is an answer to a request. That is so for what is the same
// whatever the project: another machine, and a file to read. A local port, a secret or a path to write is one project's.
func (r Request) FitsEveryProject() bool {
	return !slices.ContainsFunc(r.Grants, func(g grant.Grant) bool {
		rule, _ := g.Rule() // A grant that is wrong has no host.
		return rule.Host == "" && g.Kind != grant.Read
	})
}

// YesLabel says what a yes to an operation covers.
func (r Request) YesLabel() string {
	if r.Operation.Lasts {
		return "this session"
	}
	return "this once"
}

// Subject is what a request without grants is about, or "".
func (r Request) Subject() string {
	if r.Operation == nil {
		return ""
	}
	return r.Operation.Does
}

// Flags returns the request as flags of `nd7 allow`.
func (r Request) Flags() []string {
	flags := grant.Flags(r.Grants...)
	if r.Create {
		flags = slices.Insert(flags, 0, "--create")
	}
	if r.Restart {
		flags = slices.Insert(flags, 0, "--restart")
	}
	return flags
}

// Command returns the shell line that gives the grants, or "" if there are none. A session of 0 is left out.
func (r Request) Command(session int) string { return r.command(session, r.Flags()) }

// SaveCommand is Command for the later sessions of the project.
func (r Request) SaveCommand() string {
	r.Restart = false
	return r.command(0, slices.Insert(r.Flags(), 0, "--save"))
}

func (r Request) command(session int, flags []string) string {
	switch {
	case len(r.Grants) == 0:
		return ""
	case r.Touch:
		return shellword.Join("touch", r.Grants[0].Value) + " && " + grant.AllowCommand(session, flags...)
	}
	return grant.AllowCommand(session, flags...)
}

// RequestFor returns the request that adds a rule, which may be the zero Rule.
func RequestFor(r policy.Rule) Request {
	if r.Kind == "" {
		return Request{}
	}
	return Request{Grants: grant.FromRules(r)}
}

// paths returns those that a request asks to read or write.
func (r Request) paths() []string {
	return append(grant.Values(r.Grants, grant.Read), grant.Values(r.Grants, grant.Write)...)
}

// key is the same for the repeats of a request.
func (r Request) key() string {
	words := grant.Flags(r.Grants...)
	for _, e := range r.Held {
		words = append(words, string(e.ID))
	}
	if r.Operation != nil {
		words = append(words, r.Operation.Does, r.Operation.Digest)
	}
	return fmt.Sprint(r.Restart, shellword.Join(words...))
}

// Lines describes the request for the user. agent is the name of what a restart starts again.
func (r Request) Lines(home, agent string) []string {
	if r.Held != nil {
		return append([]string{"This would run later, outside the sandbox, so it is held."}, held.Describe(r.Held, home)...)
	}
	if r.Operation != nil {
		return append([]string{"The session wants to " + r.Operation.Does + "."}, r.Operation.Details...)
	}
	lines := []string{"Refused: " + r.Refused}
	if r.Server != 0 {
		lines = []string{fmt.Sprintf("A server in the session listens on port %[1]d. Open http://localhost:%[1]d, or another port if that is not free?", r.Server)}
	} else if r.Refused == "" {
		lines = []string{"`nd7 allow` was run inside the session, by you or by its program."}
	}
	for _, g := range r.Grants {
		value := shellword.Join(g.Value)
		if value == g.Value {
			value = ui.Tilde(value, home)
		}
		lines = append(lines, fmt.Sprintf("Grant:   --%s %s", g.Kind, value))
	}
	if r.Create || r.Touch {
		lines = append(lines, "It does not exist yet, so nd7 creates it.")
	}
	if r.Warning != "" {
		lines = append(lines, "Warning: "+r.Warning)
	}
	const cost = " and resumes the conversation. Its running and background commands, subagents and MCP servers stop."
	if r.ToEdit != nil {
		line := "With w it can also write there, and read any .env there."
		if r.ToEdit.RestartLater {
			line += " Its first edit then restarts " + agent + cost
		}
		lines = append(lines, line)
	}
	if r.Restart {
		lines = append(lines, "Yes restarts "+agent+cost)
	} else if r.RestartLater {
		lines = append(lines, "If its own file tools need this too, nd7 then restarts "+agent+cost)
	}
	return lines
}

// Dir holds a file for each of a session's pending requests. Whoever answers one removes its file.
type Dir string

// In returns the directory for the session whose own is given.
func In(sessionDir string) Dir { return Dir(filepath.Join(sessionDir, "requests")) }

func (d Dir) path(id int) string { return filepath.Join(string(d), strconv.Itoa(id)+".json") }

func (d Dir) add(r Request) error {
	if r.Held != nil {
		return nil
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return safefile.Write(d.path(r.ID), data, 0o600)
}

// Has reports whether a request is still pending.
func (d Dir) Has(id int) bool {
	_, err := os.Lstat(d.path(id))
	return !errors.Is(err, fs.ErrNotExist)
}

// Approve marks the request for an operation as answered with a yes.
func (d Dir) Approve(id int) error { return os.Rename(d.path(id), d.approvedPath(id)) }

func (d Dir) approvedPath(id int) string { return d.path(id) + ".yes" }

// Remove marks a request as answered. Unless its grants are in the session's record by then, the answer is no.
func (d Dir) Remove(id int) error {
	if err := os.Remove(d.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List returns the pending requests, the oldest first.
func (d Dir) List() []Request {
	const maxSize = 1 << 20
	requests := []Request{}
	entries, _ := os.ReadDir(string(d)) // A session without requests has no directory.
	for _, e := range entries {
		var r Request
		// A file that cannot be read has just been answered, or is being written under another name.
		data, err := safefile.Read(filepath.Join(string(d), e.Name()), maxSize)
		if err == nil && json.Unmarshal(data, &r) == nil && e.Name() == filepath.Base(d.path(r.ID)) {
			requests = append(requests, r)
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return a.ID - b.ID })
	return requests
}
