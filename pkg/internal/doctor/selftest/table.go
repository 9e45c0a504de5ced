// Package selftest is the table of what nd7 guarantees, and the means to check it against
// the real kernel. The tests also check it against the policy's decision function and
// an evaluator of the macOS profiles.
package selftest

import (
	"fmt"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Case is the rows for one way of starting a session.
type Case struct {
	Name string
	// Flags are those of nd7 run. They and the rows name things on the [Fixture].
	Flags   string
	Reduced bool
	Rows    []Row
}

// Row is one guarantee.
type Row struct {
	Op     policy.Op
	Target string
	// Profile is empty for both.
	Profile policy.Profile
	// Grants are the live grants in force, as flags of nd7 allow.
	Grants  string
	Allowed bool
	// Only is empty for both systems.
	Only policy.System
	// ModelOnly rows are checked only against the policy and the evaluator, not the kernel: that would take an outside host, or cgo.
	ModelOnly bool
	// Since is the Landlock ABI below which the guarantee is not made.
	Since landlock.ABI
	// Needs is a feature that a session may have to run without. The row makes
	// no claim about such a session.
	Needs policy.FeatureName
}

// AppliesTo reports whether the row makes a claim about a session with the policy.
func (r Row) AppliesTo(p *policy.Policy) bool {
	return r.Needs == "" || p.Has(r.Profile, r.Needs)
}

func (r Row) String() string {
	verb, where := "refuses", "a command"
	if r.Allowed {
		verb = "allows"
	}
	if r.Profile == policy.Floor {
		where = "the floor"
	}
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s %s", where, verb, r.Op, r.Target))
	if r.Grants != "" {
		text += " after nd7 allow " + r.Grants
	}
	return text
}

// For returns the case's rows for a system, one for each profile.
func (s Case) For(system policy.System) []Row {
	var rows []Row
	for _, r := range s.Rows {
		for _, profile := range []policy.Profile{policy.Floor, policy.Command} {
			if (r.Only == "" || r.Only == system) && (r.Profile == "" || r.Profile == profile) {
				one := r
				one.Profile = profile
				rows = append(rows, one)
			}
		}
	}
	return rows
}

// rows is the notation in which the table is written.
type rows []Row

func expect(allowed bool, op policy.Op, targets []string) (rs rows) {
	if len(targets) == 0 {
		targets = []string{""}
	}
	for _, target := range targets {
		rs = append(rs, Row{Op: op, Target: target, Allowed: allowed})
	}
	return rs
}

func allows(op policy.Op, targets ...string) rows  { return expect(true, op, targets) }
func refuses(op policy.Op, targets ...string) rows { return expect(false, op, targets) }

// where returns a function that joins groups of rows and changes each.
func where(change func(*Row)) func(...rows) rows {
	return func(groups ...rows) (all rows) {
		for _, group := range groups {
			for _, r := range group {
				change(&r)
				all = append(all, r)
			}
		}
		return all
	}
}

var (
	all       = where(func(*Row) {})
	onFloor   = where(func(r *Row) { r.Profile = policy.Floor })
	inCommand = where(func(r *Row) { r.Profile = policy.Command })
	onMac     = where(func(r *Row) { r.Only = policy.Darwin })
	onLinux   = where(func(r *Row) { r.Only = policy.Linux })
	modelOnly = where(func(r *Row) { r.ModelOnly = true })
)

func after(grants string, groups ...rows) rows {
	return where(func(r *Row) { r.Grants = grants })(groups...)
}

func needing(feature policy.FeatureName, groups ...rows) rows {
	return where(func(r *Row) { r.Needs = feature })(groups...)
}

// live says that a grant reaches commands, and not the floor.
func live(op policy.Op, targets ...string) rows {
	return all(inCommand(allows(op, targets...)), onFloor(refuses(op, targets...)))
}

// readable says that a grant lets commands read, and where a mount can do that, the floor too.
func readable(targets ...string) rows {
	return all(onMac(live(read, targets...)), onLinux(allows(read, targets...)))
}

const (
	read    = policy.OpRead
	exists  = policy.OpExists
	write   = policy.OpWrite
	link    = policy.OpLink
	remove  = policy.OpRemove
	execute = policy.OpExec
	exit    = policy.OpExit
	connect = policy.OpConnect
	listen  = policy.OpListen
	lookup  = policy.OpLookup
	loosen  = probe.OpLoosen
	preload = probe.OpPreload
)

// Table is every guarantee. A refusal has an allowed control beside it, so that
// a probe which can do nothing at all does not pass.
func Table() []Case {
	return []Case{coreCase(), presetCase(), ownDirsCase(), filterCase(), httpsCase(), offCase(), patternCase(), execCase()}
}
