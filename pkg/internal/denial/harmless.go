package denial

import (
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// sessionSockets is where every Claude Code of the user's listens for messages, unconfined ones too.
var sessionSockets = lazy.Regexp(`^(/private)?/tmp/cc-socks(-\d+)?(/|$)`)

// optionalWrites are files that programs try to write in passing, and do without.
var optionalWrites = lazy.Regexp(`^/dev/(dtracehelper|autofs_nowait)$|/__pycache__(/|$)|/\.DS_Store$|/\.zcompdump[^/]*$`)

// Harmless reports whether programs are known to try an action and carry on
// when it is refused. nd7 suggests no grant for it.
func (e Explainer) Harmless(a policy.Action) bool {
	return sessionSockets().MatchString(a.Path) || (a.Op == policy.OpWrite && optionalWrites().MatchString(a.Path))
}
