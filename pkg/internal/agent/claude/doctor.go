package claude

import (
	"fmt"
	"os/exec"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// The releases of Claude Code that nd7 is known to work with are 2.1.278 and later 2.1s.
const knownMajor, knownMinor, firstKnownPatch = 2, 1, 278

// Checks implements [agent.Agent].
func (Agent) Checks(h agent.Host, tools agent.Tools) []agent.Check {
	p := locate(h)
	settings := p.load(h.Dir, nil)
	hooks := agent.Check{Name: "hooks", Detail: "no setting switches nd7's hook off"}
	if blockers := settings.hookBlockers(nil, h.Env.Get); len(blockers) > 0 {
		hooks.Detail = fmt.Sprintf("switched off by %s, so %s; live grants reach commands only with claude.rewrite at its default, none", blockers, withoutHooks)
		hooks.Fix = "unset " + blockers[0].name
		if blockers[0].file != "" {
			hooks.Fix = ui.EditCommand(blockers[0].file)
		}
	}
	signIn := agent.Check{Name: "sign-in", Detail: "Claude Code looks signed in"}
	if !p.signedIn(settings, h.Env.Get) {
		signIn.Detail = "Claude Code looks signed out: sign in, and run `claude update`, outside nd7"
		signIn.Fix = "claude"
	}
	return []agent.Check{checkVersion(h, tools), hooks, signIn}
}

func checkVersion(h agent.Host, tools agent.Tools) agent.Check {
	reinstall := func(format string, args ...any) agent.Check {
		return agent.Check{Name: info.Title, Detail: fmt.Sprintf(format, args...), Fix: "npm install -g @anthropic-ai/claude-code@2.1"}
	}
	program, err := exec.LookPath(info.Name)
	if err != nil {
		return reinstall("claude is not on PATH")
	}
	// It would run unconfined, and a session may have written it.
	if !h.System.Within(h.Home, h.Dir) && (h.System.Within(program, h.Dir) || h.System.Within(h.Resolve(program), h.Dir)) {
		return agent.Check{Name: info.Title, Detail: program + " lies in this project, so nd7 does not run it to ask its version", Fix: "nd7 run claude --version"}
	}
	out, err := tools.Output(program, "--version")
	if err != nil {
		return reinstall("`claude --version`: %v", err)
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(out, "%d.%d.%d", &major, &minor, &patch)
	if major != knownMajor || minor != knownMinor || patch < firstKnownPatch {
		return reinstall("%.60q; nd7 is known to work with %d.%d.%d to %[2]d.%[3]d.x", out, knownMajor, knownMinor, firstKnownPatch)
	}
	return agent.Check{Name: info.Title, Detail: fmt.Sprintf("%d.%d.%d at %s", major, minor, patch, ui.Tilde(program, h.Home))}
}
