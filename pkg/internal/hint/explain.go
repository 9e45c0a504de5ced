// Package hint turns an error or a kernel report into the reason for it, and into a request for
// the narrowest grant that would lift it. It decides nothing: package approval says what may be offered.
package hint

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Attempt is an action, with what is known of its target.
type Attempt struct {
	policy.Action
	// Directory is true if a missing path was to be a directory.
	Directory bool
	// firstOfMany is true if a program stopped at this path, and may go on to others near it.
	firstOfMany bool
}

// Explainer answers for one policy. Its remedies are requests, and one without grants means that nothing would help.
type Explainer struct{ approval.Judge }

// For returns the Explainer of a policy.
func For(m compile.Machine, p *policy.Policy) Explainer {
	return Explainer{approval.Judge{Machine: m, Policy: p}}
}

// Suggest is Remedy for a refusal that the session has brought about. For a
// hidden path it names at most a preset, and does not look whether the path exists.
func (e Explainer) Suggest(a Attempt) approval.Request {
	if e.Harmless(a.Action) {
		return approval.Request{}
	}
	opens := a.Op == policy.OpRead || a.Op == policy.OpConnect
	if p, ok := e.PresetFor(e.Policy, a.Path); ok && opens && !e.has(p.Name) {
		return e.requestOf(grant.Of(grant.Preset, p.Name))
	}
	if e.Hidden(a.Path) {
		return approval.Request{}
	}
	if a.Op == policy.OpListen && a.Port == 0 {
		return e.requestOf(grant.Of(grant.Preset, "loopback"))
	}
	a.firstOfMany = true
	r := e.Remedy(a)
	if a.Port == approval.SSHPort && len(r.Grants) > 0 {
		keys := e.Suggest(e.SSH())
		r.Grants = append(keys.Grants, r.Grants...)
		r.Warning = keys.Warning
	}
	return r
}

// requestOf asks for some grants of one kind, with their warning. If the managed policy forbids them, it has only that reason.
func (e Explainer) requestOf(grants []grant.Grant) approval.Request {
	if err := e.Permits(e.Policy, grants...); err != nil {
		return approval.Request{Warning: err.Error()}
	}
	return approval.Request{Grants: grants, Warning: e.WarnOf(grants[0])}
}

// SSH is what ssh cannot do without.
func (e Explainer) SSH() Attempt {
	return Attempt{Action: policy.Action{Op: policy.OpRead, Path: filepath.Join(e.Seen(e.Policy, "~/.ssh"), "known_hosts")}}
}

func (e Explainer) has(preset string) bool {
	return slices.Contains(e.Policy.Presets, preset) ||
		slices.ContainsFunc(e.Policy.Grants, func(g policy.Rule) bool { return g.Source == policy.FromPreset(preset) })
}

// Remedy returns the narrowest grant that lets a command do what it is refused.
func (e Explainer) Remedy(a Attempt) approval.Request {
	if d := e.Policy.Decide(policy.Command, a.Action); d.Rule.Kind == policy.Seal || d.Rule.Kind == policy.Freeze {
		return approval.Request{}
	}
	if e.isWorktreeConfig(a.Action) {
		return approval.Request{Warning: "git changes this file to turn sparse checkout on or off; run that command outside nd7"}
	}
	if a.Op == policy.OpWrite && e.Policy.Decide(policy.Command, a.Action).Rule.Kind == "" {
		if _, p := e.CacheFor(e.Policy, a.Path); e.CanLayer(e.Policy, p) {
			return approval.Request{Grants: grant.Of(grant.Preset, p.Name)}
		}
	}
	var why string
	for _, g := range e.candidates(a) {
		r, err := e.try(g, a.Action)
		if err == nil {
			return r
		}
		why = cmp.Or(why, err.Error())
	}
	return approval.Request{Warning: why}
}

// candidate is a grant that may help.
type candidate struct {
	policy.Rule
	create, touch bool
}

func pathCandidate(kind policy.Kind, path string) candidate {
	return candidate{Rule: policy.Rule{Kind: kind, Path: path}}
}

// candidates returns the narrowest first.
func (e Explainer) candidates(a Attempt) []candidate {
	limit := e.Policy.Decide(policy.Command, a.Action).Rule
	switch {
	case limit.Kind == policy.Protect && limit.Source == compile.FromAgentSandbox:
		return []candidate{pathCandidate(policy.Write, limit.Path)}
	case a.Op == policy.OpRemove:
		return []candidate{pathCandidate(policy.Write, filepath.Dir(a.Path)), pathCandidate(policy.Write, a.Path)}
	case a.Op == policy.OpWrite:
		return append(e.toWriteTree(a), e.toWrite(a)...)
	case a.Op == policy.OpRead && a.firstOfMany && e.Closed(policy.Command, a.Path):
		return []candidate{pathCandidate(policy.Read, e.ToRead(a.Path)), pathCandidate(policy.Read, a.Path)}
	case a.Op == policy.OpConnect && a.Path == "":
		return []candidate{{Rule: hostname.RuleFor(e.Policy.Network, a.Host, a.Port)}}
	case a.Op == policy.OpExec && !e.Policy.LimitExec:
		return []candidate{pathCandidate(policy.Read, a.Path)}
	case a.Op == policy.OpExec:
		return []candidate{pathCandidate(policy.Exec, e.ToRun(a.Path).Value)}
	default:
		return []candidate{{Rule: policy.Rule{Kind: policy.Kind(grant.ForOp(a.Op)), Path: a.Path, Port: a.Port}}}
	}
}

// ToRun returns what an allowlist needs for a program. A binary that the
// session can write is usually built anew, so that is its directory.
func (e Explainer) ToRun(program string) auditlog.Grant {
	entry := auditlog.Grant{Grant: grant.Grant{Kind: grant.Exec, Value: program}}
	d := e.Policy.Decide(policy.Command, policy.Action{Op: policy.OpWrite, Path: program})
	entry.Writable = d.Allowed
	switch {
	case !d.Allowed, d.Rule.Prefix, d.Rule.Kind == policy.Write && compile.IsScript(program):
	case d.Rule.Path == e.Policy.Project:
		entry.Value = filepath.Dir(program)
	default:
		entry.Value = d.Rule.Path
	}
	return entry
}

func (e Explainer) toWrite(a Attempt) []candidate {
	existing, missing := approval.Nearest(a.Path)
	if missing == "" {
		return []candidate{pathCandidate(policy.Write, a.Path)}
	}
	made := pathCandidate(policy.Write, a.Path)
	made.create = a.Directory || missing != a.Path
	if made.create && !a.Directory {
		made.Path = filepath.Dir(a.Path)
	}
	made.touch = !made.create
	if made.create || e.TooWide(existing) {
		return []candidate{made}
	}
	return []candidate{pathCandidate(policy.Write, existing), made}
}

// AccountCanWrite reports whether the user could write a path outside any session.
func AccountCanWrite(path string) bool {
	existing, _ := approval.Nearest(path)
	return unix.Access(existing, unix.W_OK) == nil
}

// try makes sure that nd7 allow would take a grant, and that it would help.
func (e Explainer) try(g candidate, a policy.Action) (approval.Request, error) {
	rules := []policy.Rule{g.Rule}
	if d := e.Policy.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: g.Path}); g.Kind != policy.Read && g.Path != "" && !d.Allowed && (d.Rule.Kind != policy.Close || g.Kind == policy.Exec) {
		rules = append(rules, policy.Rule{Kind: policy.Read, Path: g.Path})
	}
	if access := e.Policy.Access(policy.Command, a.Path); g.Kind == policy.Exec && access != policy.Hidden && access != policy.Own {
		rules = append(rules, e.unlistedHelpers(a.Path)...)
	}
	r := approval.Request{Grants: grant.FromRules(rules...), Create: g.create, Touch: g.touch}
	layer := compile.Layer{Source: policy.FromAllow, Grants: r.Grants}
	granted, _, err := compile.Grant(e.Machine, *e.Policy, layer)
	_, missing := errors.AsType[compile.MissingError](err)
	if err != nil && !missing {
		return r, err
	}
	with := *e.Policy
	with.Grants = slices.Concat(with.Grants, rules)
	before := e.Policy.Decide(policy.Command, a)
	switch d := with.Decide(policy.Command, a); {
	case !d.Allowed:
		return r, fmt.Errorf("even with a grant, %s", d.Reason)
	case g.Kind == policy.Write && !AccountCanWrite(g.Path):
		return r, errors.New("the account cannot write there outside the sandbox either")
	case missing && !g.create && !g.touch:
		r.Warning = "it has to exist before it can be granted"
	case compile.Restores(e.Policy, g.Path):
		r.Warning = "the agent's own sandbox would keep it read-only"
	case before.Rule.Kind == policy.Protect:
		r.Warning = "what is written there can run later, outside the sandbox"
	case before.Rule.Kind == policy.Hide && g.Kind == policy.Write && e.RunsLater(g.Path):
		r.Warning = approval.JoinWarnings(revealWarning, approval.RunsLaterWarning)
	case before.Rule.Kind == policy.Hide:
		r.Warning = revealWarning
	case g.Kind == policy.Write && e.RunsLater(g.Path):
		r.Warning = approval.RunsLaterWarning
	case granted != nil && len(granted.Warnings) > 0:
		r.Warning = granted.Warnings[0].Text
	}
	r.Warning = approval.JoinWarnings(r.Warning, e.RevealWarning(g.Rule))
	return r, nil
}

const revealWarning = "the agent can then read it, and send it on"

// unlistedHelpers returns the grants that a program's interpreters still entry.
func (e Explainer) unlistedHelpers(program string) (rules []policy.Rule) {
	for _, helper := range e.Helpers(program) {
		helper = e.Seen(e.Policy, helper)
		if !e.Hidden(helper) && !e.Policy.Decide(policy.Command, policy.Action{Op: policy.OpExec, Path: helper}).Allowed {
			rules = append(rules, policy.Rule{Kind: policy.Exec, Path: helper})
		}
	}
	return rules
}
