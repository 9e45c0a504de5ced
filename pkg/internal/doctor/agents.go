package doctor

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// agents returns the checks of the default agent, and of each other that is on PATH.
func (d Doctor) agents() (checks []Check) {
	for _, a := range registry.All {
		if a != registry.Default() && d.Program(a.Name) == a.Name {
			continue
		}
		checks = append(checks, d.version(a))
		if a.Checks == nil {
			continue
		}
		for _, c := range a.Checks(d.AgentHost(), a.Files(d.AgentHost())) {
			status := OK
			if c.Fix != "" {
				status = Warn
			}
			checks = append(checks, Check{c.Name, status, c.Detail, c.Fix})
		}
	}
	return checks
}

// version says where an agent is, and which version it has.
func (d Doctor) version(a *agent.Spec) Check {
	reinstall := "npm install -g " + a.Package
	program, err := exec.LookPath(a.Name)
	if err != nil {
		return Check{a.Title, Warn, a.Name + " is not on PATH", reinstall}
	}
	// It would run unconfined, and a session may have written it.
	if !d.System.Within(d.Home, d.Dir) && (d.System.Within(program, d.Dir) || d.System.Within(d.Real(program), d.Dir)) {
		return Check{a.Title, Warn, program + " lies in this project, so nd7 does not run it to ask its version", "nd7 run " + a.Name + " --version"}
	}
	out, err := d.Tools.Output(program, "--version")
	if err != nil {
		return Check{a.Title, Warn, fmt.Sprintf("`%s --version`: %v", a.Name, err), reinstall}
	}
	version, _, _ := strings.Cut(out, "\n")
	check := ok(a.Title, "%.60q at %s; nd7 is tested with %s", version, ui.Tilde(program, d.Home), a.Tested)
	if a.Supports != nil && !a.Supports(version) {
		return Check{a.Title, Warn, check.Detail, reinstall}
	}
	return check
}
