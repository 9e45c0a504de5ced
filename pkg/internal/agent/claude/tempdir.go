package claude

import (
	"cmp"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// sessionTemp is a writable directory that is removed with the session.
func sessionTemp(s agent.Session) string { return cmp.Or(s.Scratch, s.Temp) }

// moveTempDir replaces a temporary directory that Claude Code cannot write,
// without which it does not start. Where /tmp is the machine's, it also keeps
// Claude Code from listening in /tmp/cc-socks, beside the user's unconfined sessions.
// If settings name the directory, it adds to the variables that override them.
func (i *invocation) moveTempDir(s agent.Session, l *agent.Launch, overrides map[string]string) {
	usable := func(dir string) bool {
		if dir == "" {
			return s.Scratch == ""
		}
		dir = i.host.Resolve(dir)
		access := s.Policy.Access(policy.Floor, dir)
		return access == policy.Writable || (access == policy.Own && i.host.System.Within(dir, s.Temp))
	}
	if !usable(s.Env.Get(tempDirVar)) {
		l.Env = l.Env.With(tempDirVar, sessionTemp(s))
	}
	chosen := i.sources.getenv(tempDirVar, s.Env.Get)
	if usable(chosen) {
		return
	}
	overrides[tempDirVar] = sessionTemp(s)
	if chosen != "" {
		l.Warnings = append(l.Warnings, ui.Notef("%s names %s, which the session cannot write, so Claude Code uses %s", tempDirVar, chosen, sessionTemp(s)))
	}
}
