package run

import (
	"cmp"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/session"
)

// note remembers what a hook has reported. Some events have no mode.
func (p *program) note(c agent.Conversation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conversation.ID = cmp.Or(c.ID, p.conversation.ID)
	p.conversation.Mode = cmp.Or(c.Mode, p.conversation.Mode)
}

func (p *program) current() agent.Conversation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conversation
}

// recordChanged has the supervisor look whether a restart is due.
func (p *program) recordChanged() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// restartDue reports whether a record asks for a restart, and whether that takes something from the running program.
func (p *program) restartDue(record *session.Record) (due, narrows bool) {
	if record.Restarts == p.started.Restarts {
		return false, false
	}
	return true, control.Narrows(p.started, record)
}

// prepareRestart sets the arguments and the environment with which the agent resumes its conversation. outside is the environment of nd7 run.
func (p *program) prepareRestart(record *session.Record, outside environ.Env) {
	before, now := control.FloorGrants(p.started), control.FloorGrants(record)
	message := "nd7, the sandbox, has restarted you."
	if gained := control.Without(now, before); len(gained) > 0 {
		message += " The user has granted " + shellword.Join(grant.Flags(gained...)...) + ", for all of your tools."
	}
	if lost := control.Without(before, now); len(lost) > 0 {
		message += " The user has taken back " + shellword.Join(grant.Flags(lost...)...) + "."
	}
	message += " If you were in the middle of something, carry on, and repeat the call that was refused or interrupted."
	p.Args = p.launch.Restart(p.current(), message)
	p.Env = p.Env.Without(record.Withheld...).WithAll(p.inPlaceOfWithheld)
	for _, name := range record.Released {
		p.Env = p.Env.With(name, outside.Get(name))
	}
	p.Env = p.Env.WithAll(record.Env)
	p.started = record
	p.restarted = time.Now()
}

// failedSoon reports whether the program has ended so soon after a restart that the restart has probably failed.
func (p *program) failedSoon(code int) bool {
	return code != 0 && !p.restarted.IsZero() && time.Since(p.restarted) < time.Minute
}
