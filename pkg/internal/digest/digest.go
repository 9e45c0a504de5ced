// Package digest sums a session's log up for a reviewer.
package digest

import (
	"cmp"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
)

// Digest is `nd7 report --json`. Reported marks what only the session has said, and could have made up.
type Digest struct {
	Session Session `json:"session"`
	// Changes is nil if the session has no checkpoints.
	Changes  *Changes  `json:"changes"`
	Commands []Command `json:"commands"`
	Tools    []Tool    `json:"tools"`
	Reached  []string  `json:"reached"`
	Grants   []Grant   `json:"grants"`
	Refused  []Refusal `json:"refused"`
	Held     []Held    `json:"held"`
	Secrets  []Secret  `json:"secrets"`
	// Incomplete is true if the log has run out of room.
	Incomplete bool `json:"incomplete"`
}

// Changes are the files that differ between a session's start and its end.
type Changes struct {
	// Git is true if a git directory has changed too.
	Git   bool   `json:"git"`
	Files []File `json:"files"`
}

// File is a changed file. Remark says who else has changed it, or may have.
type File struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	Remark string `json:"remark,omitempty"`
}

// Command is a shell command. It has no Milliseconds unless its end is known.
type Command struct {
	Text         string `json:"text"`
	Code         *int   `json:"code"`
	Failed       bool   `json:"failed"`
	Milliseconds int64  `json:"ms,omitempty"`
	// Reported is about the text, and ExitReported about the rest.
	Reported     bool `json:"reported"`
	ExitReported bool `json:"exit_reported"`
}

// Tool is the calls of one of the agent's tools on one target. All are reported.
type Tool struct {
	Tool   string       `json:"tool"`
	Use    auditlog.Use `json:"use"`
	Target string       `json:"target,omitempty"`
	Failed bool         `json:"failed"`
	Count  int          `json:"count"`
}

// Grant is a live grant, or its end.
type Grant struct {
	Flag    string `json:"flag"`
	Revoked bool   `json:"revoked"`
}

// Refusal is the refusals of one thing.
type Refusal struct {
	Verb     string `json:"verb"`
	Target   string `json:"target"`
	Reason   string `json:"reason"`
	Reported bool   `json:"reported"`
	Count    int    `json:"count"`
}

// Held is a change to a file that runs later. Answer is the user's last, or "".
type Held struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	Answer string `json:"answer,omitempty"`
}

// Secret is the requests of one kind that a secret has signed in. Status is 0 if the server has not answered.
type Secret struct {
	Name   string `json:"name"`
	Method string `json:"method"`
	Target string `json:"target"`
	Status int    `json:"status"`
	Count  int    `json:"count"`
}

// Session is a session and its outcome.
type Session struct {
	PID       int       `json:"pid"`
	Name      string    `json:"name,omitempty"`
	Project   string    `json:"project"`
	Workspace string    `json:"workspace,omitempty"`
	Program   string    `json:"program"`
	Began     time.Time `json:"began"`
	// Ended and Code are missing if it runs or was killed.
	Ended   time.Time `json:"ended,omitzero"`
	Code    *int      `json:"code,omitempty"`
	Outcome Outcome   `json:"outcome"`
	// Refusals counts the things that stayed refused or held.
	Refusals int `json:"refusals"`
}

// Outcome is how a session has ended. It can also be an [auditlog.Ending].
type Outcome string

// The outcomes.
const (
	Running Outcome = "running"
	Exited  Outcome = "exited"
	// Killed means that nd7 could not log the end.
	Killed Outcome = "killed"
)

// SessionOf returns the session of a log's first entry, and of the entry of its end, which may be zero.
func SessionOf(start, end auditlog.Entry, running bool) Session {
	logged := cmp.Or(start.Session, new(auditlog.Session))
	s := Session{
		PID: logged.PID, Name: logged.Name, Project: logged.Workspace.InOrigin(logged.Project), Program: filepath.Base(cmp.Or(logged.Program...)),
		Began: start.Time, Ended: end.Time, Code: end.Code, Refusals: end.Refusals, Outcome: cmp.Or(Outcome(end.Text), Exited),
	}
	if logged.Workspace != nil {
		s.Workspace = logged.Workspace.Name
	}
	if end.Code == nil && running {
		s.Outcome = Running
	} else if end.Code == nil {
		s.Outcome = Killed
	}
	return s
}

// Result words the outcome.
func (s Session) Result() string {
	switch s.Outcome {
	case Running:
		return "still running"
	case Killed:
		return "killed"
	case Outcome(auditlog.TimedOut):
		return "timed out"
	case Outcome(auditlog.Stopped):
		return "stopped"
	case Outcome(auditlog.FailedRefusal):
		return "failed on a refusal"
	}
	return "exit " + strconv.Itoa(*s.Code)
}

// Read sums up the entries of a log. Each text in the result has been through clean.
func Read(entries iter.Seq2[auditlog.Entry, error], clean func(string) string) (*Digest, error) {
	r := reader{clean: clean, commands: map[int]int{}, Digest: Digest{
		Commands: []Command{}, Tools: []Tool{}, Reached: []string{}, Grants: []Grant{}, Refused: []Refusal{}, Held: []Held{}, Secrets: []Secret{},
	}}
	r.tools, r.refused, r.secrets = map[Tool]int{}, map[Refusal]int{}, map[Secret]int{}
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		r.add(e)
	}
	return &r.Digest, nil
}

type reader struct {
	Digest
	clean func(string) string
	// These hold indexes into the digest's lists: of a command by its ID, and of the others by their value without a count.
	commands map[int]int
	tools    map[Tool]int
	refused  map[Refusal]int
	secrets  map[Secret]int
}

// entryFor returns a list's entry for a value, which it adds if that is new.
func entryFor[T comparable](list *[]T, indexes map[T]int, value T) *T {
	i, known := indexes[value]
	if !known {
		i, indexes[value] = len(*list), len(*list)
		*list = append(*list, value)
	}
	return &(*list)[i]
}

func (r *reader) add(e auditlog.Entry) {
	reported := e.Source == auditlog.Inside
	text, target := r.clean(e.Text), r.clean(e.Target)
	switch e.Event {
	case auditlog.Command:
		r.commands[e.ID] = len(r.Commands)
		r.Commands = append(r.Commands, Command{Text: text, Reported: reported})
	case auditlog.Exited:
		if i, known := r.commands[e.ID]; known {
			c := &r.Commands[i]
			c.Code, c.Failed, c.Milliseconds, c.ExitReported = e.Code, e.Failed, e.Milliseconds, reported
		}
	case auditlog.ToolUsed:
		entryFor(&r.Tools, r.tools, Tool{Tool: r.clean(e.Tool), Use: e.Use, Target: target, Failed: e.Failed}).Count++
	case auditlog.Reached:
		if !slices.Contains(r.Reached, target) {
			r.Reached = append(r.Reached, target)
		}
	case auditlog.Granted, auditlog.Revoked:
		for _, g := range e.Grants {
			r.Grants = append(r.Grants, Grant{r.clean(fmt.Sprintf("--%s %s", g.Kind, g.Value)), e.Event == auditlog.Revoked})
		}
	case auditlog.Refused:
		if !e.Harmless {
			entryFor(&r.Refused, r.refused, Refusal{Verb: hint.Verb(e.Op), Target: target, Reason: text, Reported: reported}).Count++
		}
	case auditlog.Changed:
		r.Held = append(slices.DeleteFunc(r.Held, func(h Held) bool { return h.Path == target }), Held{Path: target, Change: text})
	case auditlog.Answered:
		if i := slices.IndexFunc(r.Held, func(h Held) bool { return h.Path == target }); i >= 0 {
			r.Held[i].Answer = text
		}
	case auditlog.SecretUsed:
		for _, g := range e.Grants {
			entryFor(&r.Secrets, r.secrets, Secret{Name: g.Value, Method: r.clean(e.Method), Target: target, Status: e.Status}).Count++
		}
	case auditlog.Note:
		r.Incomplete = r.Incomplete || (!reported && strings.HasPrefix(e.Text, auditlog.Full))
	}
}
