package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/internal/assemble"
	"github.com/nd7-dev/nd7/internal/promise"
	"github.com/nd7-dev/nd7/internal/run"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

// Promises counts the rows of the table that the kernel was asked about.
type Promises struct {
	Held  int `json:"held"`
	Total int `json:"total"`
}

const (
	promisesCheck = "promises"
	reportFix     = "nd7 doctor --json  # mend any failure above first; otherwise report this, as SECURITY.md says"
)

// prove runs the table for real. nd7-exec looks for sessions only in ~/.nd7,
// so their records pass through there. All else is on the stage.
func (d Doctor) prove(k kernel) (Promises, []Check) {
	for _, dir := range []string{filepath.Dir(d.Store.Dir), d.Store.Dir} {
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			defer func() { _ = os.Remove(dir) }() // it stays if a real session has begun to use it
		}
	}
	stage, err := promise.NewStage(d.Machine)
	if err != nil {
		return Promises{}, []Check{problem(promisesCheck, Fail, fmt.Errorf("cannot make scratch files: %w", err), "df /var/tmp")}
	}
	table, mode := promise.Table(), ""
	if stage.ABI = k.abi; k.reduced {
		table, mode = promise.Reduced(), ", of those that --reduced makes"
	}
	result := stage.Prove(table)
	checks := []Check{ok(promisesCheck, "%d of %d promises hold on this machine%s", result.Held, result.Total, mode)}
	if result.Held != result.Total || result.Err != nil {
		checks[0].Status, checks[0].Fix = Fail, reportFix
	}
	for _, broken := range result.Broken {
		checks = append(checks, Check{"promise", Fail, "it is not true that " + broken, reportFix})
	}
	if result.Err != nil {
		checks = append(checks, problem("trial session", Fail, result.Err, reportFix))
	}
	if result.Err != nil && d.System == policy.Darwin {
		if built, err := assemble.Build(stage.Machine, assemble.Options{}); err == nil {
			checks = append(checks, blame(built.Policy, func(profile string) error { return run.TryProfile(d.Self, stage.Home, profile) })...)
		}
	}
	if err := stage.Close(); err != nil {
		checks = append(checks, problem("scratch files", Warn, err, "rm -rf "+stage.Home))
	}
	return Promises{result.Held, result.Total}, checks
}

// blame finds the presets whose rules macOS rejects, by trying the core rules with one preset at a time.
func blame(p policy.Policy, apply func(profile string) error) []Check {
	try := func(preset string) error {
		some := p
		some.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool {
			name, fromPreset := r.Source.Preset()
			return fromPreset && name != preset
		})
		profile, err := seatbelt.Render(&some, policy.Floor, "")
		if err != nil {
			return err
		}
		return apply(profile)
	}
	if err := try(""); err != nil {
		return []Check{problem("profile", Fail, fmt.Errorf("macOS rejects even the core rules: %w", err), reportFix)}
	}
	var checks []Check
	var tried, without []string
	for _, r := range p.Rules {
		if name, fromPreset := r.Source.Preset(); fromPreset && !slices.Contains(tried, name) {
			tried = append(tried, name)
			if err := try(name); err != nil {
				without = append(without, "--without "+name)
				checks = append(checks, problem("profile", Fail, fmt.Errorf("macOS rejects a rule of the preset %s: %w", name, err), ""))
			}
		}
	}
	for i := range checks {
		checks[i].Fix = "nd7 run " + strings.Join(without, " ") + " claude"
	}
	return checks
}
