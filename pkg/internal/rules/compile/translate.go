package compile

import (
	"cmp"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Translate returns a running session's policy as it would be on m's system,
// so that Linux can show the profile that a Mac would get.
func Translate(m Machine, p policy.Policy) (*policy.Policy, error) {
	if p.System == m.System {
		// The record of an earlier release lacks the ABI.
		p.LandlockABI = cmp.Or(p.LandlockABI, m.landlockABI())
		return &p, nil
	}
	m.Dir, m.Workspace, m.ReadManaged = p.Project, p.Workspace, nil
	presets := Layer{Grants: append(grant.Of(grant.Without, preset.Everything), grant.Of(grant.Preset, p.Presets...)...)}
	r, err := Build(m, Options{Project: p.Project, Network: p.Network, Layers: []Layer{presets}})
	if err != nil {
		return nil, err
	}
	for _, rule := range p.Rules {
		if rule.Source.IsUsers() || rule.Source == policy.FromManaged || rule.Kind == policy.Exec {
			r.Policy.Rules = append(r.Policy.Rules, rule)
		}
	}
	r.Policy.LimitExec = p.LimitExec
	r.Policy.Grants = slices.DeleteFunc(slices.Clone(p.Grants), func(g policy.Rule) bool { return g.Layered })
	return &r.Policy, nil
}
