package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/selftest"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Guarantees counts the rows of the table that the kernel was asked about.
type Guarantees struct {
	Held  int `json:"held"`
	Total int `json:"total"`
}

const (
	guaranteesCheck = "promises"
	reportFix       = "nd7 doctor --report  # fix any failure above first; otherwise report this, as SECURITY.md says"
)

// noteMissingState returns a function that removes the directories which trial sessions have made in the meantime.
// nd7-exec looks for sessions only in ~/.nd7, so their records pass through there. All else is in the fixture.
func (d Doctor) noteMissingState() (remove func()) {
	missing := slices.DeleteFunc([]string{d.Store.Dir, filepath.Dir(d.Store.Dir)}, func(dir string) bool {
		_, err := os.Lstat(dir)
		return !errors.Is(err, fs.ErrNotExist)
	})
	return func() {
		for _, dir := range missing {
			_ = os.Remove(dir) // It stays if a real session has begun to use it.
		}
	}
}

// checkGuarantees runs the table for real.
func (d Doctor) checkGuarantees(k kernel) (Guarantees, []Check) {
	defer d.noteMissingState()()
	fixture, err := selftest.NewFixture(d.Installation)
	if err != nil {
		return Guarantees{}, []Check{problem(guaranteesCheck, Fail, fmt.Errorf("cannot prepare the trial: %w", err), "df /var/tmp; type -a true")}
	}
	table, mode := selftest.Table(), ""
	if k.reduced {
		table, mode = selftest.Reduced(), ", in the reduced mode"
	}
	onTerminal := make(chan []Check)
	go func() { onTerminal <- terminalChecks(fixture.TryTerminal(k.reduced)) }()
	result := fixture.Run(table)
	checks := []Check{ok(guaranteesCheck, "%d of %d guarantees hold on this machine%s", result.Held, result.Total, mode)}
	if result.Held != result.Total || result.Err != nil {
		checks[0].Status, checks[0].Fix = Fail, reportFix
	}
	for _, broken := range result.Broken {
		checks = append(checks, Check{"promise", Fail, "it is not true that " + broken, reportFix})
	}
	if len(result.Unrefined) > 0 {
		checks = append(checks, Check{"errno", Warn, "the boundary holds, but a refusal gives an error that stops some tools: it is not true that " + result.Unrefined[0], reportFix})
	}
	if result.Err != nil {
		checks = append(checks, problem("trial session", Fail, result.Err, reportFix))
	}
	if built, err := compile.Build(fixture.Machine, compile.Options{}); err == nil && d.System == policy.Darwin {
		checks = slices.Insert(checks, 0, checkProfile(built.Policy, d.Compile))
		checks = append(checks, keychainChecks(d.Tools, fixture.Home, fixture.Script)...)
	}
	checks = append(checks, <-onTerminal...)
	if err := fixture.Close(); err != nil {
		checks = append(checks, problem("scratch files", Warn, err, "rm -rf "+fixture.Home))
	}
	return Guarantees{result.Held, result.Total}, checks
}

// terminalChecks reports on a session that is started as an agent's is. The boundary depends on neither part.
func terminalChecks(relayErr, restartErr error) []Check {
	relay := ok("terminal relay", "keys, output and Ctrl-C pass through a session's own terminal")
	if relayErr != nil {
		relay = problem(relay.Name, Warn, relayErr, "nd7 run --ask=false "+registry.Default().Name)
	}
	restart := ok("restart", "an agent starts again with a grant for its own tools")
	if restartErr != nil {
		restart = problem(restart.Name, Warn, restartErr, reportFix)
	}
	return []Check{relay, restart}
}

// checkProfile reports whether macOS accepts the profile of a policy, and if not, which rules are at fault.
func checkProfile(p policy.Policy, compiler profile.Compiler) Check {
	const name = "profile"
	_, warnings, err := compiler.Fit(p, "nd7-doctor")
	rejected, _ := errors.AsType[profile.RejectedError](err)
	switch {
	case len(rejected.Presets) > 0:
		return problem(name, Fail, err, rejected.Command(nil, []string{registry.Default().Name}))
	case err != nil:
		return problem(name, Fail, err, reportFix)
	case len(warnings) > 0:
		return problem(name, Warn, warnings[0], reportFix)
	}
	return ok(name, "macOS accepts the rules of every default preset")
}
