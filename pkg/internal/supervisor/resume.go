package supervisor

import (
	"os"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// watchConversation returns a function that reports, once, whether the user has had a conversation with an
// agent on the terminal. That is so if the agent has read single keys, and has since come to have a conversation to resume.
func (r *run) watchConversation() (talked func() bool) {
	if r.agent == nil || r.Quiet || r.launch.WatchesKeys || !terminal.Foreground(os.Stdout) {
		return func() bool { return false }
	}
	atStart := r.agent.ResumeArgs(agent.Conversation{})
	interactive := false
	stop := every(pollInterval, func() { interactive = interactive || r.programReadsKeys() })
	return func() bool {
		stop()
		return interactive && !slices.Equal(atStart, r.agent.ResumeArgs(r.restarter.current()))
	}
}

func (r *run) programReadsKeys() bool {
	if r.relay != nil {
		return terminal.ReadsKeys(r.relay.PTY)
	}
	// While nd7 is in the background, the modes are the shell's.
	return terminal.Foreground(os.Stdout) && terminal.ReadsKeys(os.Stdout)
}

// printResumeCommand shows how to go on under nd7, with the session's flags and live grants.
// It is nd7's last line, because an agent's own line of that kind would run outside nd7.
func (r *run) printResumeCommand(talked, restartFailed bool) {
	record, err := r.Host.Store.Read(r.record.PID)
	if err != nil {
		return
	}
	rules := slices.DeleteFunc(record.Policy.Grants, func(g policy.Rule) bool {
		_, err := os.Lstat(g.Path)
		return g.Path != "" && err != nil
	})
	grants := append(grant.FromRules(rules...), grant.Of(grant.Env, record.Released...)...)
	conversation := r.restarter.current()
	var note ui.Note
	switch {
	case restartFailed:
		note = ui.Notef("%s failed after its restart; to resume the conversation with the session's grants, run", AgentTitle(record))
	case talked:
		note = ui.Notef("to resume this conversation under nd7, run")
	case len(grants) > 0:
		note = ui.Notef("the session ended with %s; to go on with them from the start, for Write and Edit too, run", ui.Count(len(grants), "live grant"))
		conversation = agent.Conversation{}
	default:
		return
	}
	program := r.Args
	if r.agent != nil {
		program = r.agent.ResumeArgs(conversation)
	}
	r.Out.Print(note.Hint(shellword.Join(slices.Concat([]string{"nd7", "run"}, r.Flags, grant.Flags(grants...), program)...)))
}
