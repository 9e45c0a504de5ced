package run

import (
	"os"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// watchConversation returns a function that reports, after the loop has stopped, whether the user has had a conversation with an
// agent on the terminal. That is so if the agent has read single keys, and has since come to have a conversation to resume.
func (r *run) watchConversation() (talked func() bool) {
	if r.program.agent == nil || r.Quiet || r.program.launch.WatchesKeys || !terminal.Foreground(os.Stdout) {
		return func() bool { return false }
	}
	atStart := r.program.agent.ResumeArgs(agent.Conversation{})
	began := time.Now()
	r.loop.Add(func(t *loop.Task) {
		if !r.hasReadKeys() {
			t.After(backOff(began))
		}
	})
	return func() bool {
		return r.program.readsKeys.Load() && !slices.Equal(atStart, r.program.agent.ResumeArgs(r.program.current()))
	}
}

// hasReadKeys looks at the terminal, and reports whether the program has read single keys by now.
func (r *run) hasReadKeys() bool {
	if r.console.programReadsKeys() {
		r.program.readsKeys.Store(true)
	}
	return r.program.readsKeys.Load()
}

// backOff is the time until the next look for something that mostly happens soon after a start.
func backOff(began time.Time) time.Duration { return time.Since(began) / 2 }

func (c *console) programReadsKeys() bool {
	if c.relay != nil {
		return terminal.ReadsKeys(c.relay.PTY)
	}
	// While nd7 is in the background, the modes are the shell's.
	return terminal.Foreground(os.Stdout) && terminal.ReadsKeys(os.Stdout)
}

// printResumeCommand shows how to go on under nd7, with the session's flags and live grants.
// It is nd7's last line, because an agent's own line of that kind would run outside nd7.
func (r *run) printResumeCommand(talked, restartFailed bool) {
	record, err := r.session.Record()
	if err != nil {
		return
	}
	rules := slices.DeleteFunc(slices.Clone(record.Policy.Grants), func(g policy.Rule) bool {
		_, err := os.Lstat(g.Path)
		return g.Path != "" && err != nil
	})
	grants := append(grant.FromRules(rules...), grant.Of(grant.Env, record.Released...)...)
	conversation := r.program.current()
	var note ui.Note
	switch {
	case restartFailed:
		note = ui.Notef("%s failed after its restart; to resume the conversation with the session's grants, run", control.AgentTitle(record))
	case talked:
		note = ui.Notef("to resume this conversation under nd7, run")
	case len(grants) > 0:
		note = ui.Notef("the session ended with %s; to go on with them from the start, for Write and Edit too, run", ui.Count(len(grants), "live grant"))
		conversation = agent.Conversation{}
	default:
		return
	}
	program := r.Args
	if r.program.agent != nil {
		program = r.program.agent.ResumeArgs(conversation)
	}
	r.report.Print(note.Hint(shellword.Join(slices.Concat([]string{"nd7", "run"}, r.Flags, grant.Flags(grants...), program)...)))
}
