package hint

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// optionalWrites are files that programs try to write in passing, and do without.
var optionalWrites = lazy.Regexp(`^/dev/(dtracehelper|autofs_nowait)$|/__pycache__(/|$)|/\.DS_Store$|/\.zcompdump[^/]*$|/mise/tracked-configs(/|$)`)

// Harmless reports whether programs are known to try an action and carry on
// when it is refused. nd7 suggests no grant for it.
func (e Explainer) Harmless(a policy.Action) bool {
	for _, known := range registry.All {
		if slices.ContainsFunc(known.Harmless, func(prefix string) bool { return strings.HasPrefix(a.Path, prefix) }) {
			return true
		}
	}
	return a.Op == policy.OpWrite && optionalWrites().MatchString(a.Path)
}
