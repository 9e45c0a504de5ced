// Package grant holds the one type for what a user asks of a session, whether
// by a flag, in the config or with nd7 allow, and the table of its kinds.
package grant

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Grant is one value of one flag, as the user would type it. The log stores it under these JSON keys.
type Grant struct {
	Kind  Kind   `json:"flag"`
	Value string `json:"value"`
}

// Of returns a grant of one kind for each value.
func Of(kind Kind, values ...string) (grants []Grant) {
	for _, value := range values {
		grants = append(grants, Grant{kind, value})
	}
	return grants
}

// Values returns the values of the grants of one kind.
func Values(grants []Grant, kind Kind) (values []string) {
	for _, g := range grants {
		if g.Kind == kind {
			values = append(values, g.Value)
		}
	}
	return values
}

func (g Grant) String() string { return shellword.Join(Flags(g)...) }

// Rule checks the value and returns the rule that it asks for, with any path
// still as written. Presets, secrets and variables give a rule with no target.
func (g Grant) Rule() (r policy.Rule, err error) {
	spec := g.Kind.Spec()
	switch {
	case spec.Kind == "":
		return r, fmt.Errorf("there is no flag --%s", g.Kind)
	case g.Value == "":
		return r, fmt.Errorf("--%s has an empty value", g.Kind)
	case spec.parse != nil:
		r, err = spec.parse(g.Value)
	}
	r.Kind = policy.Kind(g.Kind)
	return r, err
}

// FromRules returns the grants that stand for some rules. The rules of a preset or a secret become its name.
func FromRules(rules ...policy.Rule) (grants []Grant) {
	for _, r := range rules {
		g := Grant{Kind(r.Kind), r.Target()}
		if name, ok := r.Source.Preset(); ok {
			g = Grant{Preset, name}
		}
		if name, ok := r.Source.Secret(); ok {
			g = Grant{Secret, name}
		}
		grants = append(grants, g)
	}
	return slices.Compact(grants)
}

// Action returns what a rule is meant to allow.
func Action(r policy.Rule) policy.Action {
	a := policy.Action{Op: Kind(r.Kind).Spec().Op, Path: r.Path, Host: r.Host, Port: r.Port}
	if r.Kind == policy.Host {
		a.Port = policy.HTTPSPort
	}
	return a
}

// ForOp returns the first kind that allows an operation, or "".
func ForOp(op policy.Op) Kind {
	for _, s := range Specs {
		if s.Op == op && op != "" {
			return s.Kind
		}
	}
	return ""
}

// CommandsOnly reports whether any of some live rules applies only to commands that go through nd7-exec.
func CommandsOnly(p *policy.Policy, rules []policy.Rule) bool {
	return slices.ContainsFunc(rules, func(r policy.Rule) bool { return Kind(r.Kind).Spec().Reach != Session || !p.SessionWide(r) })
}

// Flags returns grants as arguments of nd7.
func Flags(grants ...Grant) (flags []string) {
	for _, g := range grants {
		flags = append(flags, "--"+string(g.Kind), g.Value)
	}
	return flags
}

// AllowCommand returns the shell line that runs nd7 allow with some flags. A session of 0 is left out.
func AllowCommand(session int, flags ...string) string {
	words := append([]string{"nd7", "allow"}, flags...)
	if session != 0 {
		words = append(words, "--session", strconv.Itoa(session))
	}
	return shellword.Join(words...)
}

// InOrigin returns grants with each path in a workspace replaced by the origin's.
func InOrigin(w *policy.Workspace, grants []Grant) (moved []Grant) {
	for _, g := range grants {
		g.Value = w.InOrigin(g.Value)
		moved = append(moved, g)
	}
	return moved
}
