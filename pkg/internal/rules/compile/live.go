package compile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Grant returns a running session's policy with live grants added, and the
// rules that the layer stands for. A rule that is already there is not added again.
func Grant(m Machine, p policy.Policy, layer Layer) (*Result, []policy.Rule, error) {
	managed, err := m.ManagedPolicy()
	if err == nil {
		err = managed.permitsAll(m, &p, layer.Grants)
	}
	if err != nil {
		return nil, nil, err
	}
	// The checks treat earlier grants as ordinary rules, and new grants are appended after them.
	b := &builder{Machine: m, managed: managed, Result: Result{Policy: p}}
	b.Policy.Rules, b.Policy.Grants = p.InForce(policy.Command), nil
	b.Policy.FloorGrants, b.Policy.Moves = nil, nil
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Unreadable || r.Kind == policy.Close })
	asked, err := b.rules(layer)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range layer.values(grant.Preset) {
		rules, err := b.livePreset(name)
		if err != nil {
			return nil, nil, err
		}
		asked = append(asked, rules...)
	}
	secrets, err := b.secretRules(layer)
	if err != nil {
		return nil, nil, err
	}
	asked = slices.Concat(asked, b.readsFor(asked), b.readsOfSettings(asked), secrets)
	for _, r := range asked {
		if r.Kind == policy.Write && r.Path == linuxTemp && b.backend().Mounts {
			return nil, nil, errors.New("the session has its own /tmp, and granting yours would hide it: name a directory inside")
		}
		if r.Kind == policy.Exec && !p.LimitExec {
			return nil, nil, errNoAllowlist
		}
	}
	b.add(asked...)
	b.checkScripts(asked)
	b.warnOfClosedKeychain(layer.values(grant.Preset))
	if err := cmp.Or(b.checkManaged(asked), b.checkLinks(), b.checkNetwork(asked)); err != nil {
		return nil, nil, err
	}
	for _, r := range asked {
		if err := b.checkRevealed(r); err != nil {
			return nil, nil, err
		}
	}
	b.Policy = p
	b.Policy.Grants = slices.Clone(p.Grants)
	for _, r := range asked {
		if !slices.Contains(b.Policy.Grants, r) {
			b.Policy.Grants = append(b.Policy.Grants, r)
		}
	}
	b.Policy.Rules = slices.Clone(p.Rules)
	dropReplaced(&b.Policy, asked)
	b.showRevealed()
	if err := cmp.Or(b.hideInOtherRepositories(asked, &p), b.extendPatterns(asked)); err != nil {
		return nil, nil, err
	}
	if GuardsGit(&p) {
		b.guardBelow(asked)
		b.Policy.Rules = LiveGitRules(&p, b.Policy)
	}
	m.guardTracked(&b.Policy) // Its warnings were shown at the start.
	return &b.Result, asked, b.Policy.Validate()
}

// Revoke returns a policy less the live grants that the layer names, and those grants.
func Revoke(m Machine, p policy.Policy, layer Layer) (policy.Policy, []policy.Rule, error) {
	var revoked []policy.Rule
	for _, named := range layer.Grants {
		names := m.matcher(named)
		found := false
		for _, g := range p.Grants {
			if names(g) {
				revoked, found = append(revoked, g), true
			}
		}
		// Only the proxy enforces a secret, so one from the start can be taken back too.
		for _, r := range p.Rules {
			if r.Kind == policy.Secret && names(r) {
				revoked, found = append(revoked, r), true
			}
		}
		if !found && slices.ContainsFunc(p.Rules, names) {
			return p, nil, fmt.Errorf("%s was granted at the start, and stays until the session ends", named)
		} else if !found {
			return p, nil, fmt.Errorf("the session has no live grant %s; `nd7 status` lists those it has", named)
		}
	}
	withdraw(&p, func(r policy.Rule) bool { return slices.Contains(revoked, r) })
	p.Rules = LiveGitRules(&p, p)
	m.guardTracked(&p)
	return p, revoked, nil
}

// withdraw takes some rules out of a policy. Of those from the start it takes only the ones that bind a secret, so the floor keeps its way to the hosts.
func withdraw(p *policy.Policy, gone func(policy.Rule) bool) {
	p.Grants = slices.DeleteFunc(slices.Clone(p.Grants), gone)
	p.FloorGrants = slices.DeleteFunc(slices.Clone(p.FloorGrants), gone)
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Kind == policy.Secret && gone(r) })
}
