package doctor

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// The releases of Claude Code that nd7 is known to work with are 2.1.278 and later 2.1s.
const knownMajor, knownMinor, firstKnownPatch = 2, 1, 278

func (d Doctor) claude() []Check {
	paths := d.Claude()
	sources := paths.Load(d.Dir, nil)
	hooks := ok("hooks", "no setting switches nd7's hook off")
	if blockers := sources.HookBlockers(nil, d.Env.Get); len(blockers) > 0 {
		hooks = Check{hooks.Name, Warn, "switched off by " + strings.Join(blockers, " and ") + ", so live grants will not reach Claude Code", "unset " + blockers[0]}
		if _, file, inFile := strings.Cut(blockers[0], " in "); inFile {
			hooks.Fix = edit(file)
		}
	}
	signIn := ok("sign-in", "Claude Code looks signed in")
	if !paths.SignedIn(sources, d.Env.Get) {
		signIn = Check{signIn.Name, Warn, "Claude Code looks signed out: sign in, and run `claude update`, outside nd7", "claude"}
	}
	return []Check{d.claudeVersion(), hooks, signIn}
}

func (d Doctor) claudeVersion() Check {
	const name, fix = "Claude Code", "npm install -g @anthropic-ai/claude-code@2.1"
	program, err := exec.LookPath("claude")
	if err != nil {
		return Check{name, Warn, "claude is not on PATH", fix}
	}
	// It would run unconfined, and a session may have written it.
	if !d.HoldsHome(d.Dir) && (d.System.Within(program, d.Dir) || d.System.Within(d.Real(program), d.Dir)) {
		return Check{name, Warn, program + " lies in this project, so nd7 does not run it to ask its version", "nd7 run claude --version"}
	}
	out, err := d.Tools.Output(program, "--version")
	if err != nil {
		return problem(name, Warn, fmt.Errorf("`claude --version`: %w", err), fix)
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(out, "%d.%d.%d", &major, &minor, &patch)
	if major != knownMajor || minor != knownMinor || patch < firstKnownPatch {
		return Check{name, Warn, fmt.Sprintf("%.60q; nd7 is known to work with %d.%d.%d to %[2]d.%[3]d.x", out, knownMajor, knownMinor, firstKnownPatch), fix}
	}
	return ok(name, "%d.%d.%d at %s", major, minor, patch, ui.Tilde(program, d.Home))
}
