package series

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	// longWait is a time between a call's report and its start in which the user may have done something.
	longWait = 250 * time.Millisecond
	// hookDelay is how much later than a call's end its hook may report that.
	hookDelay = time.Second
	// maxTyped is the length above which a command that no hook has reported is taken for a script of the agent's.
	maxTyped = 200
	// maxFormatting is how long the user's own hooks are taken to work on an edited file.
	maxFormatting = 30 * time.Second
	// Whether a command has left anything running is asked again after minPoll, and then ever more rarely.
	minPoll, maxPoll = 2 * time.Millisecond, 250 * time.Millisecond
)

// Subject describes the program of a session.
type Subject struct {
	// Agent is false for any other program. Hooked is true if the agent is set up to report its tool calls.
	Agent, Hooked bool
	// Busy reports whether a process of some command is alive. Blind is true if it can miss one.
	Busy  func() bool
	Blind bool
}

// schedule is told when checkpoints become due.
type schedule interface {
	atRest(checkpoint.Occasion)
	atBegin()
	atEnd(label string, wait time.Duration)
}

// Activity records when and where a session is at work. A nil Activity records nothing. No method waits for a checkpoint.
type Activity struct {
	Subject
	project  string
	real     func(path string) string
	record   func(checkpoint.Span) error
	schedule schedule
	// now is the clock for files.
	now func() time.Time

	mu     sync.Mutex
	lastID int
	// room is how many more bytes can be recorded, and failure the first reason that a span was not.
	room     int
	failure  error
	finished bool
	// heard is when the hook of a hooked agent last reported, and is zero before its first event.
	heard time.Time
	// idleSince is when the last call ended.
	idleSince time.Time
	calls     agent.Calls[*call]
	// commands are those that the broker is running, by its numbers.
	commands map[int]*call
	// edits have ended, but the user's own hooks may still be rewriting their files.
	edits []*call
	// rest is nil, or the open span that covers what no call does. With lasting, only the session's end ends it.
	rest    *checkpoint.Span
	lasting bool
	poll    *time.Timer
}

type call struct {
	checkpoint.Span
	// label is that of the checkpoint after it.
	label string
	// reported is true if it is a hook's, and over once no hook will report more of it.
	reported, over bool
	// started is true once the broker has started its command.
	started bool
}

// begin opens the span that lasts until the program reports what it does, if it ever does.
func (a *Activity) begin() {
	a.commands = map[int]*call{}
	a.lasting, a.idleSince = !a.Hooked, a.now()
	a.rest = &checkpoint.Span{Work: checkpoint.Program, Begin: a.now(), Dir: a.project}
	if a.Agent {
		a.rest.Work = checkpoint.Background
	}
	a.save(a.rest)
}

// locked calls f unless there is nothing to record.
func (a *Activity) locked(f func()) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.commands != nil && !a.finished {
		f()
	}
}

// save records a span. The first for which there is no room becomes one that says nothing, and has no end.
func (a *Activity) save(s *checkpoint.Span) {
	if a.room < 0 {
		return
	}
	if s.ID == 0 {
		a.lastID++
		s.ID = a.lastID
	}
	line, _ := json.Marshal(s) // Recording it reports the same error.
	a.room -= len(line) + 1
	if a.room < 0 {
		s = &checkpoint.Span{ID: a.lastID + 1, Work: checkpoint.Background, Begin: s.Begin}
	}
	a.failure = cmp.Or(a.failure, a.record(*s))
}

func (a *Activity) end(s *checkpoint.Span) {
	s.End = time.Now()
	if s.Work == checkpoint.Call {
		a.idleSince = s.End
	}
	a.save(s)
}

// noteFresh records which of the files that a call names the user has just changed. The call may get to them before a checkpoint does.
func (a *Activity) noteFresh(c *call) {
	c.Fresh = map[string]int64{}
	if !a.Agent || slices.ContainsFunc(a.calls.Values(), func(other *call) bool { return other != c && other.End.IsZero() }) {
		return
	}
	paths := c.Named()
	for i, version := range safefile.Versions(paths...) {
		if version.Changed > a.idleSince.UnixNano() && version.Changed <= c.Begin.UnixNano() && safefile.IsRegular(paths[i]) {
			c.Fresh[paths[i]] = version.Changed
		}
	}
}

// OnHook is told of an event of the agent's hook. nd7 does its own work on the event in between, as a part of the call.
func (a *Activity) OnHook(r agent.Request, between func()) {
	arrived := time.Now()
	a.locked(func() { a.before(r) })
	between()
	a.locked(func() { a.after(r, arrived) })
}

func (a *Activity) before(r agent.Request) {
	if r.Event == agent.BeforeCommand || r.Event == agent.BeforeRead || r.Event == agent.AfterBatch {
		a.endEdits()
	}
	a.lapse(a.calls.Lapse(r), r.Interrupted)
	switch {
	case r.Event == agent.UserPrompt:
		a.edits = nil
		a.schedule.atRest(checkpoint.Prompt)
	case r.Event == agent.BeforeRead:
		a.schedule.atRest(checkpoint.Idle)
	case r.Event == agent.BeforeCommand && r.MayWrite():
		a.schedule.atBegin()
		for _, earlier := range a.calls.Values() {
			if r.Supersedes && time.Since(earlier.Begin) > hookDelay {
				earlier.Work = checkpoint.Background
			}
		}
		c := a.newCall(r, a.now())
		a.noteFresh(c)
		a.save(&c.Span)
		a.lapse(a.calls.Begin(r, c), false)
	}
}

func (a *Activity) after(r agent.Request, arrived time.Time) {
	if r.Event == agent.Allow {
		return
	}
	ends := r.Event == agent.AfterTool && r.MayWrite()
	first := a.Hooked && a.heard.IsZero()
	if ends {
		a.endCall(r, arrived)
	}
	if a.Hooked {
		a.heard = a.now()
	}
	if ends || first || a.rest != nil {
		a.settle(minPoll)
	}
}

func (a *Activity) endCall(r agent.Request, arrived time.Time) {
	c, found := a.calls.End(r)
	if !found { // It has lapsed, or its begin was not reported. It can have run at any time since the last event.
		c = a.newCall(r, cmp.Or(a.heard, a.now()))
		c.Work = checkpoint.Background
	}
	// The rest of its time was spent at the agent's own question.
	if began := arrived.Add(-r.Took - hookDelay); r.Took > 0 && !c.started && (began.After(c.Begin) || !found) {
		c.Begin = began
	}
	if r.Failed && r.Took == 0 && !a.mayHaveStarted(c) { // The user may have refused it, after any time.
		c.Work = checkpoint.Background
	}
	c.over = true
	a.lasting = a.lasting || (r.Background && a.Blind)
	if r.Background {
		a.openRest()
	}
	a.end(&c.Span)
	a.schedule.atEnd(c.label, pause)
	if r.Batched && len(c.Files) > 0 && len(a.edits) < agent.MaxFiles {
		a.edits = append(a.edits, c)
	}
}

// endEdits comes when the agent goes on, which it does only after all the hooks of its last call.
func (a *Activity) endEdits() {
	for _, c := range a.edits {
		if time.Since(c.End) < maxFormatting {
			a.end(&c.Span)
			a.schedule.atEnd(c.label, pause)
		}
	}
	a.edits = nil
}

// mayHaveStarted is false for a command that the broker has not seen, and for any other tool.
func (a *Activity) mayHaveStarted(c *call) bool { return c.started || (a.Blind && c.Command != "") }

// lapse ends calls whose end no hook has reported. Such a one stays a Call only if the broker has seen it end, or it was interrupted just now.
func (a *Activity) lapse(calls []*call, interrupted bool) {
	for _, c := range calls {
		c.over = true
		if !c.End.IsZero() {
			continue
		}
		if interrupted && a.mayHaveStarted(c) {
			a.schedule.atEnd(c.label, pause)
		} else {
			c.Work = checkpoint.Background
		}
		a.end(&c.Span)
	}
	if len(calls) > 0 {
		a.settle(minPoll)
	}
}

func (a *Activity) realDir(dir string) string {
	if !filepath.IsAbs(dir) || len(dir) > policy.MaxPathLen {
		return a.project
	}
	return a.real(dir)
}

func (a *Activity) newCall(r agent.Request, begin time.Time) *call {
	c := &call{Span: checkpoint.Span{Work: checkpoint.Call, Begin: begin, Dir: a.realDir(r.Dir)}, reported: true, label: "(a tool call)"}
	if r.Tool == agent.ShellTool {
		c.Command = r.Text[:min(len(r.Text), agent.MaxText)]
		c.label = c.Command
		return c
	}
	if len(r.Files) == 0 || len(r.Files) > agent.MaxFiles || slices.ContainsFunc(r.Files, func(path string) bool { return len(path) > policy.MaxPathLen }) {
		return c
	}
	for _, path := range r.Files {
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
			path = c.Dir + "/" + path
		}
		// A tool may write through a symlink, or replace it.
		c.Files = append(c.Files, filepath.Join(a.real(filepath.Dir(path)), filepath.Base(path)), a.real(path))
	}
	c.Files = slices.Compact(c.Files)
	c.label = "(an edit of " + strings.TrimPrefix(c.Files[0], a.project+"/") + ")"
	return c
}

// CommandBegan is told that the broker has started a command of nd7-exec's.
func (a *Activity) CommandBegan(number int, text, dir string, began time.Time) {
	a.locked(func() {
		c := a.awaited(text, began)
		if c == nil || (!c.started && began.Sub(c.Begin) > longWait) {
			a.schedule.atBegin()
		}
		if c == nil {
			c = a.newCall(agent.Request{Text: text}, began)
			c.reported = false
			if a.Hooked && len(text) > maxTyped {
				c.label = "(a command of the agent's own)"
			}
		}
		if !c.reported && !a.heard.IsZero() { // The agent does not wait for it, or the user has typed it.
			c.Work = checkpoint.Background
		}
		if !c.started {
			c.Begin = began
		}
		c.Dir = a.realDir(dir)
		if !c.started {
			a.noteFresh(c)
		}
		c.End, c.started = time.Time{}, true
		a.commands[number] = c
		a.save(&c.Span)
	})
}

// awaited returns the call that a command is run for, or nil. The script that an agent wraps a command in has its
// first words. So may those with which the agent prepares its shell, and a call can therefore have several in a row.
func (a *Activity) awaited(script string, began time.Time) (found *call) {
	for _, c := range a.calls.Values() {
		switch {
		case c.Command == "" || began.Before(c.Begin) || !agent.Runs(script, c.Command):
		case !c.started:
			return c
		case c.End.IsZero() || began.Sub(c.End) < hookDelay:
			found = c
		}
	}
	return found
}

// CommandEnded is told that such a command has ended. That ends its call, since no hook may report one that the user has interrupted.
func (a *Activity) CommandEnded(number int) {
	a.locked(func() {
		c := a.commands[number]
		delete(a.commands, number)
		switch {
		case c == nil || c.over || slices.Contains(slices.Collect(maps.Values(a.commands)), c):
		case c.reported:
			a.end(&c.Span)
			a.schedule.atEnd(c.label, longWait) // The hook's report takes its place, if it comes.
		default:
			a.end(&c.Span)
			a.schedule.atEnd(c.label, pause)
		}
		a.settle(minPoll)
	})
}

func (a *Activity) openRest() {
	if a.rest == nil {
		a.rest = &checkpoint.Span{Work: checkpoint.Background, Begin: a.now()}
		a.save(a.rest)
	}
}

// settle keeps a Background span open while anything that a command has started is alive, and looks again after a wait.
// The processes of a command that is just exiting therefore leave a span of a few milliseconds.
func (a *Activity) settle(wait time.Duration) {
	if a.poll != nil {
		a.poll.Stop()
	}
	switch {
	case a.lasting || a.heard.IsZero():
	case len(a.commands) > 0 || a.Busy():
		a.openRest()
		a.poll = time.AfterFunc(wait, func() { a.locked(func() { a.settle(min(2*wait, maxPoll)) }) })
	case a.rest != nil:
		a.end(a.rest)
		if time.Since(a.rest.Begin) > longWait {
			a.schedule.atRest(checkpoint.Idle)
		}
		a.rest = nil
	}
}

// Finish ends the spans that are open. The session's processes have ended.
func (a *Activity) Finish() {
	a.locked(func() {
		for _, c := range a.commands {
			if c.End.IsZero() {
				a.end(&c.Span)
			}
		}
		a.lasting = true
		a.lapse(a.calls.Values(), false)
		if a.rest != nil {
			a.end(a.rest)
		}
		a.finished = true
	})
}
