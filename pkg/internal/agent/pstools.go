package agent

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/pslist"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// AddProcessTools puts a ps and a pgrep first on the PATH, where the system's own cannot run.
// Without them an agent finds no descendants of a command, and its stop misses the jobs in other process groups.
func (l *Launch) AddProcessTools() {
	if l.session.Policy.System == policy.Darwin {
		l.addProgram("tools/ps", processTool(l.session.Self, "/bin/ps"))
		l.PutOnPath(l.addProgram("tools/pgrep", processTool(l.session.Self, "/usr/bin/pgrep")))
	}
}

// processTool returns a script that sends the forms that nd7 knows to `nd7 ps`, and any other to the system's program.
func processTool(self, program string) string {
	var patterns []string
	for _, form := range pslist.Forms {
		if form.Program != filepath.Base(program) {
			continue
		}
		count, rest := len(strings.Fields(form.Options)), ""
		if form.TakesPIDs {
			count++
			rest = "' '[0-9]*"
		}
		patterns = append(patterns, shellword.Quote(fmt.Sprint(count, " ", form.Options))+rest)
	}
	const script = `#!/bin/sh
case "$# $*" in
%s) exec %s ps "$@" ;;
esac
exec %s "$@"
`
	return fmt.Sprintf(script, strings.Join(patterns, " | "), shellword.Quote(self), program)
}
