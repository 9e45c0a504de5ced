// Package doctor checks that nd7 can keep its guarantees on this machine.
package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/sys/tool"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Status is the result of a check.
type Status string

// The statuses. Only Fail makes nd7 doctor exit 1.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Check is one line of the report.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is the command that fixes a problem.
	Fix string `json:"fix"`
}

// Report is `nd7 doctor --json`.
type Report struct {
	Checks     []Check    `json:"checks"`
	Guarantees Guarantees `json:"promises"`
}

// Failed reports whether any check failed.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Fail })
}

// Tools runs the programs from which the checks take their facts.
type Tools interface {
	Output(program string, args ...string) (string, error)
}

// SystemTools is the real Tools.
type SystemTools struct{ Timeout time.Duration }

// Output kills a program that hangs, with all that it started.
func (t SystemTools) Output(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), t.Timeout)
	defer cancel()
	cmd := tool.Command(ctx, os.Environ(), program, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = "/", &syscall.SysProcAttr{Setsid: true}, t.Timeout
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.Output()
	if ctx.Err() != nil {
		err = fmt.Errorf("timed out after %v", t.Timeout)
	}
	return strings.TrimSpace(string(out)), err
}

// Doctor holds the installation and the tools that the checks use.
type Doctor struct {
	install.Installation
	Tools Tools
	// Reduced asks for the checks of the mode without namespaces.
	Reduced bool
}

// kernel describes the features that this Linux kernel has.
type kernel struct {
	checks  []Check
	reduced bool
}

// Examine runs every check concurrently.
func (d Doctor) Examine() Report {
	var report Report
	k := d.kernel()
	// The trial sessions start after ~/.nd7 is checked, so that the check does not see them.
	stateAndGuarantees := func() []Check {
		state := d.state()
		guarantees, checks := d.checkGuarantees(k)
		report.Guarantees = guarantees
		return append(state, checks...)
	}
	groups := []func() []Check{d.layout, func() []Check { return k.checks }, d.agents, stateAndGuarantees}
	if d.System == policy.Darwin {
		groups[1] = d.macOS
		groups = append(groups, d.macFiles)
	}
	results := make([][]Check, len(groups))
	var wg sync.WaitGroup
	for i, group := range groups {
		wg.Go(func() { results[i] = group() })
	}
	wg.Wait()
	report.Checks = slices.Concat(results...)
	return report
}

func ok(name, format string, args ...any) Check {
	return Check{Name: name, Status: OK, Detail: fmt.Sprintf(format, args...)}
}

// problem makes a check of an error. Its hint, if it has one, is a better fix than the given one.
func problem(name string, status Status, err error, fix string) Check {
	note := ui.AsNote(err)
	if len(note.Hints) > 0 {
		fix = note.Hints[0]
	}
	return Check{name, status, note.Text, fix}
}
