// Package journal logs a session's commands, with their outcomes, and its agent's other tool calls.
// It takes an exit status from the broker where that has run the command, and otherwise from the agent's report.
package journal

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
)

// maxAwaited bounds the commands that an agent has sent to the background, and that the broker has yet to start.
const maxAwaited = 16

// Journal is safe for concurrent use.
type Journal struct {
	Log *auditlog.Writer
	// Brokered is true if a broker runs the agent's commands.
	Brokered bool

	mu     sync.Mutex
	lastID int
	// calls are the commands that the agent waits for, and awaited those in the background that have not started.
	calls   agent.Calls[*command]
	awaited []*command
	// running has the commands by the broker's numbers.
	running map[int]*command
}

// command is one that has been logged, and whose end has not.
type command struct {
	id    int
	text  string
	began time.Time
	// started is true once the broker has run a script for it, and exit is nil until that has ended.
	started bool
	exit    *auditlog.Entry
	// over is true once the agent will report nothing more of it.
	over bool
}

func (j *Journal) begin(by auditlog.Source, text string) *command {
	j.lastID++
	j.Log.Add(auditlog.Entry{Event: auditlog.Command, Source: by, ID: j.lastID, Text: text})
	return &command{id: j.lastID, text: text, began: time.Now()}
}

func (c *command) ended(by auditlog.Source, code *int, took time.Duration) *auditlog.Entry {
	return &auditlog.Entry{Event: auditlog.Exited, Source: by, ID: c.id, Code: code, Failed: code != nil && *code != 0, Milliseconds: max(took.Milliseconds(), 1)}
}

// settle logs the ends that the broker has seen of some commands, of which the agent will report nothing more.
func (j *Journal) settle(commands ...*command) {
	for _, c := range commands {
		c.over = true
		if c.exit != nil {
			j.Log.Add(*c.exit)
		}
	}
}

// OnHook is told of each event of the agent's hook.
func (j *Journal) OnHook(r agent.Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.settle(j.calls.Lapse(r)...)
	switch shell := r.Tool == agent.ShellTool; {
	case shell && r.Event == agent.BeforeCommand:
		j.settle(j.calls.Begin(r, j.begin(auditlog.Inside, r.Text))...)
	case shell && r.Event == agent.AfterTool:
		j.endCall(r)
	case r.Event == agent.BeforeRead, r.Event == agent.AfterTool && r.Tool == agent.OtherTool:
		j.logTool(r)
	}
}

func (j *Journal) endCall(r agent.Request) {
	c, found := j.calls.End(r)
	if !found {
		return
	}
	switch {
	case c.started:
	case r.Background && j.Brokered:
		j.awaited = append(j.awaited[max(len(j.awaited)-maxAwaited+1, 0):], c)
	case !r.Background:
		c.exit = c.ended(auditlog.Inside, r.Code, cmp.Or(r.Took, time.Since(c.began)))
		c.exit.Failed = c.exit.Failed || r.Failed
	}
	j.settle(c)
}

// logTool leaves out a call's other arguments and its result, which can hold anything.
func (j *Journal) logTool(r agent.Request) {
	use, targets := auditlog.UseOther, []string{""}
	switch {
	case r.Tool == agent.ReadTool:
		use, targets = auditlog.UseRead, []string{r.File}
	case len(r.Files) > 0:
		use, targets = auditlog.UseWrite, r.Files
	case r.Web:
		use, targets = auditlog.UseWeb, []string{r.Text}
	case !r.Writes && !r.MCP: // It is a tool that acts on nothing outside the agent.
		return
	}
	for _, target := range targets {
		if (use == auditlog.UseRead || use == auditlog.UseWrite) && !filepath.IsAbs(target) && !strings.HasPrefix(target, "~/") {
			target = filepath.Join(r.Dir, target)
		}
		j.Log.Add(auditlog.Entry{Event: auditlog.ToolUsed, Source: auditlog.Inside, Tool: r.Name, Use: use, Target: target, Failed: r.Failed})
	}
}

// Began is told that the broker starts a script. One that the agent has not reported is logged as it is.
func (j *Journal) Began(number int, script string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	c := j.reported(script)
	if c == nil {
		c = j.begin(auditlog.ND7, script)
		c.over = true
	}
	c.started, c.exit, c.began = true, nil, time.Now()
	if j.running == nil {
		j.running = map[int]*command{}
	}
	j.running[number] = c
}

// reported returns the command that a script runs, or nil. A script with which the agent prepares its shell
// can pass for a short command's, so a later script takes the place of one that has ended while the agent still waits.
func (j *Journal) reported(script string) (found *command) {
	candidates := slices.DeleteFunc(slices.Concat(j.awaited, j.calls.Values()), func(c *command) bool {
		return (c.started && c.exit == nil) || !agent.Runs(script, c.text)
	})
	for _, c := range candidates {
		// Of commands that begin alike, the script has more of its own.
		if found == nil || cmp.Or(agent.Overlap(script, c.text)-agent.Overlap(script, found.text), order(found)-order(c)) > 0 {
			found = c
		}
	}
	j.awaited = slices.DeleteFunc(j.awaited, func(c *command) bool { return c == found })
	return found
}

// order puts a command that has had a script after one that has not.
func order(c *command) int {
	if c.started {
		return 1
	}
	return 0
}

// Ended is told of a script's exit status.
func (j *Journal) Ended(number, code int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	c := j.running[number]
	if c == nil {
		return
	}
	delete(j.running, number)
	c.exit = c.ended(auditlog.ND7, &code, time.Since(c.began))
	if c.over {
		j.settle(c)
	}
}

// Close logs the ends that are known.
func (j *Journal) Close() { j.OnHook(agent.Request{Event: agent.AfterTurn}) }
