package series

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
)

// play is a session in the project /p, on a clock that moves only when the test says so.
type play struct {
	*Activity
	start time.Time
	alive atomic.Bool
	spans []checkpoint.Span
	size  int
	due   []string
}

func newPlay(s Subject) *play {
	p := &play{start: time.Now()}
	s.Busy = p.alive.Load
	p.Activity = &Activity{Subject: s, project: "/p", record: p.keep, schedule: p, now: time.Now, room: checkpoint.MaxActivitySize}
	p.real = strings.NewReplacer("/link", "/real").Replace
	p.begin()
	return p
}

func (p *play) keep(span checkpoint.Span) error {
	line, err := json.Marshal(span)
	p.size += len(line)
	if i := slices.IndexFunc(p.spans, func(s checkpoint.Span) bool { return s.ID == span.ID }); i >= 0 {
		p.spans[i] = span
	} else {
		p.spans = append(p.spans, span)
	}
	return err
}

func (p *play) second(t time.Time) int { return int(t.Sub(p.start) / time.Second) }

func (p *play) note(what string) { p.due = append(p.due, fmt.Sprint(p.second(time.Now()), " ", what)) }

func (p *play) atRest(occasion checkpoint.Occasion) { p.note(string(occasion)) }
func (p *play) atBegin()                            { p.note("begin") }
func (p *play) atEnd(label string, _ time.Duration) { p.note(label) }

// at waits until a second of the session.
func (p *play) at(second int) *play {
	time.Sleep(time.Until(p.start.Add(time.Duration(second) * time.Second)))
	return p
}

func (p *play) hook(event agent.Event, r agent.Request) {
	r.Event = event
	p.OnHook(r, func() {})
}

func (p *play) pre(r agent.Request)           { p.hook(agent.BeforeCommand, r) }
func (p *play) post(r agent.Request)          { p.hook(agent.AfterTool, r) }
func (p *play) run(number int, script string) { p.CommandBegan(number, script, "/p", time.Now()) }

// String leaves out the spans that took no time.
func (p *play) String() string {
	var words []string
	for _, s := range p.spans {
		if s.End.Sub(s.Begin) >= time.Second {
			words = append(words, strings.TrimSpace(fmt.Sprintf("%s %d-%d %s", s.Work, p.second(s.Begin), p.second(s.End), s.Command+strings.Join(s.Files, "+"))))
		}
	}
	return strings.Join(words, ", ")
}

func command(id, text string) agent.Request { return agent.Request{CallID: id, Text: text} }

func edit(files ...string) agent.Request {
	return agent.Request{CallID: "edit", Tool: agent.OtherTool, Writes: true, Files: files, Dir: "/p"}
}

func TestSpans(t *testing.T) {
	linux, mac := Subject{Agent: true, Hooked: true}, Subject{Agent: true, Hooked: true, Blind: true}
	a, b := command("a", "make 'all' | tee"), command("b", "ls")
	const scriptOfA = `eval 'make '\''all'\'' < /dev/null | tee'`
	for name, c := range map[string]struct {
		Subject
		play      func(*play)
		want, due string
	}{
		"a program": {Subject{}, func(p *play) {
			p.at(1).run(1, "ls")
			p.at(2).CommandEnded(1)
		}, "program 0-60, call 1-2 ls", "1 begin, 2 ls"},
		"an agent with no hook": {Subject{Agent: true}, func(p *play) {
			p.at(1).run(1, "ls")
		}, "background 0-60, call 1-60 ls", "1 begin"},
		"nd7's own work belongs to the call": {mac, func(p *play) {
			r := b
			r.Event = agent.BeforeCommand
			p.at(1).OnHook(r, func() { p.at(2) })
			r.Event = agent.AfterTool
			p.at(3).OnHook(r, func() { p.at(4) })
		}, "call 1-4 ls", "1 begin, 4 ls"},
		"parallel calls": {mac, func(p *play) {
			p.at(1).pre(b)
			p.at(2).pre(command("c", "ls"))
			p.at(3).post(command("c", "ls"))
			p.at(4).post(b)
		}, "call 1-4 ls, call 2-3 ls", "1 begin, 2 begin, 3 ls, 4 ls"},
		"parallel calls with no ids": {mac, func(p *play) {
			p.at(1).pre(command("", "one"))
			p.at(2).pre(command("", "two"))
			p.at(3).post(command("", "two"))
			p.at(4).post(command("", "one, as another hook has rewritten it"))
		}, "call 1-4 one, call 2-3 two", "1 begin, 2 begin, 3 two, 4 one"},
		"the broker tells the start": {linux, func(p *play) {
			p.at(1).pre(a)
			p.at(5).run(1, scriptOfA)
			p.at(6).CommandEnded(1)
			p.at(7).post(a)
		}, "call 5-7 " + a.Text, "1 begin, 5 begin, 6 " + a.Text + ", 7 " + a.Text},
		"the duration tells the start": {mac, func(p *play) {
			p.at(1).pre(b)
			r := b
			r.Took = 2 * time.Second
			p.at(10).post(r)
		}, "call 7-10 ls", "1 begin, 10 ls"},
		"the broker tells of Esc": {linux, func(p *play) {
			p.at(1).pre(b)
			p.run(1, "prepare the tools")
			p.CommandEnded(1)
			p.run(2, "eval ls")
			p.at(2).CommandEnded(2)
			p.at(5).run(3, "ls typed")
			p.at(6).CommandEnded(3)
			p.at(9).hook(agent.UserPrompt, agent.Request{})
		}, "call 1-2 ls, background 5-6 ls typed", "1 begin, 1 ls, 2 ls, 5 begin, 6 ls typed, 9 prompt"},
		"the agent tells of Esc": {mac, func(p *play) {
			p.at(1).pre(b)
			p.at(2).hook(agent.AfterTurn, agent.Request{Interrupted: true})
		}, "call 1-2 ls", "1 begin, 2 ls"},
		"calls with no end": {linux, func(p *play) {
			p.at(1).pre(a)
			p.pre(b)
			p.at(2).hook(agent.AfterBatch, agent.Request{Batch: []string{"b"}})
			p.at(3).hook(agent.UserPrompt, agent.Request{})
			p.at(4).pre(b)
		}, "background 1-3 " + a.Text + ", background 1-2 ls, background 4-60 ls", "1 begin, 1 begin, 3 prompt, 4 begin"},
		"a refusal that is reported as a failure": {linux, func(p *play) {
			r := b
			p.at(1).pre(r)
			r.Failed = true
			p.at(9).post(r)
		}, "background 1-9 ls", "1 begin, 9 ls"},
		"an end with no begin": {mac, func(p *play) {
			p.at(1).hook(agent.BeforeRead, agent.Request{Tool: agent.ReadTool})
			p.at(3).post(b)
		}, "background 1-3 ls", "1 idle, 3 ls"},
		"a call that the agent has stopped waiting for": {mac, func(p *play) {
			p.at(1).pre(b)
			r := edit("f")
			r.Supersedes = true
			p.at(5).pre(r)
			p.post(r)
			p.at(9).post(b)
		}, "background 1-9 ls", "1 begin, 5 begin, 5 (an edit of f), 9 ls"},
		"a command leaves a process": {linux, func(p *play) {
			p.at(1).pre(b)
			p.alive.Store(true)
			p.at(2).post(b)
			p.at(8).alive.Store(false)
		}, "call 1-2 ls, background 2-8", "1 begin, 2 ls, 8 idle"},
		"a Mac cannot tell when that ends": {mac, func(p *play) {
			r := b
			r.Background = true
			p.at(1).pre(r)
			p.at(2).post(r)
			p.at(3).hook(agent.UserPrompt, agent.Request{})
		}, "call 1-2 ls, background 2-60", "1 begin, 2 ls, 3 prompt"},
		"an edit lasts until the user's hooks have ended": {linux, func(p *play) {
			r := edit("link", "/link/new")
			r.Batched = true
			p.at(1).pre(r)
			p.at(2).post(r)
			p.at(4).hook(agent.AfterBatch, agent.Request{Batch: []string{"edit"}})
			p.at(9).hook(agent.AfterBatch, agent.Request{})
		}, "call 1-4 /p/link+/p/real+/real/new", "1 begin, 2 (an edit of link), 4 (an edit of link)"},
		"a tool that cannot write": {linux, func(p *play) {
			p.at(1).pre(agent.Request{Tool: agent.OtherTool})
			p.at(2).post(agent.Request{Tool: agent.OtherTool})
		}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPlay(c.Subject)
				p.hook(agent.SessionStart, agent.Request{})
				c.play(p)
				p.at(60).Finish()
				if due := strings.Join(p.due, ", "); p.String() != c.want || due != c.due {
					t.Errorf("the spans are %q, and checkpoints were due at %q", p, due)
				}
			})
		})
	}
}

func TestAnAgentIsInTheBackgroundUntilItsHookReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlay(Subject{Agent: true, Hooked: true})
		p.at(1).hook(agent.Allow, agent.Request{})
		p.at(3).hook(agent.SessionStart, agent.Request{})
		p.at(9).Finish()
		if p.String() != "background 0-3" {
			t.Error(p)
		}
	})
}

func TestASessionCannotFillTheDiskWithSpans(t *testing.T) {
	p := newPlay(Subject{Agent: true, Hooked: true})
	const room = 4 << 20
	p.room = room
	for i := range 1000 {
		p.pre(command(fmt.Sprint(i), strings.Repeat("x", 2*agent.MaxText)))
	}
	p.Finish()
	last := p.spans[len(p.spans)-1]
	if p.size > room+1000 || last.Work != checkpoint.Background || !last.End.IsZero() || p.calls.Len() == 1000 {
		t.Errorf("%d bytes and %d calls, and at last %+v", p.size, p.calls.Len(), last)
	}
}

func TestWhichCheckpointIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*Series)
		want string
	}{
		"a begin":                  {func(c *Series) { c.atBegin() }, "idle overlapped"},
		"a read keeps a label":     {func(c *Series) { c.atEnd("a", pause); c.atRest(checkpoint.Idle) }, "command a"},
		"a prompt takes its place": {func(c *Series) { c.atEnd("a", pause); c.atRest(checkpoint.Prompt) }, "prompt"},
		"one end reported twice":   {func(c *Series) { c.atEnd("a", longWait); c.atEnd("a", pause) }, "command a"},
		"a begin at once":          {func(c *Series) { c.atEnd("a", pause); c.atBegin() }, "none"},
		"and its end":              {func(c *Series) { c.atEnd("a", pause); c.atBegin(); c.atEnd("b", pause) }, "command b"},
		"a begin after the pause":  {func(c *Series) { c.atEnd("a", pause); time.Sleep(pause); c.atBegin() }, "command a overlapped"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Series{due: time.NewTimer(time.Hour)}
				c.play(s)
				got := "none"
				select {
				case <-s.due.C:
					got = strings.TrimSpace(string(s.next.Occasion) + " " + s.next.Command)
					got += map[bool]string{true: " overlapped"}[s.next.Overlapped]
				case <-time.After(time.Second):
				}
				if got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}
