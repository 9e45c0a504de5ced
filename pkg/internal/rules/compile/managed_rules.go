package compile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// trim takes out the rules that nd7 has derived from the user's settings, or from a preset, and that go beyond the managed policy.
func (b *builder) trim() error {
	if b.managed == nil {
		return nil
	}
	var kept []policy.Rule
	judge := b.judge()
	for _, r := range b.Policy.Rules {
		_, fromSecret := r.Source.Secret()
		switch err := judge(r); {
		case err == nil:
			kept = append(kept, r)
		case fromSecret:
			return fmt.Errorf("the %s: %w", r.Source, err)
		case !slices.Contains(b.stateOwner().OptionalHosts, r.Host): // The user has not asked for such a host.
			b.Warnings = append(b.Warnings, ui.Notef("%s: %v, so that is left out", r.Source, err))
		}
	}
	b.Policy.Rules = kept
	return nil
}

// checkManaged refuses the rules of a live grant if one goes beyond the managed policy.
func (b *builder) checkManaged(asked []policy.Rule) (err error) {
	if b.managed == nil {
		return nil
	}
	judge := b.judge()
	for _, r := range asked {
		err = cmp.Or(err, judge(r))
	}
	return err
}

// judge returns the test for what a grant does not show: the hosts of a secret or a setting, and the paths of a preset.
func (b *builder) judge() func(policy.Rule) error {
	d, owner := b.managed, b.stateOwner()
	named, all := d.hides(&b.Policy), d.hides(&b.Policy, d.presetsAgainst(grant.Preset)...)
	return func(r policy.Rule) error {
		name, fromPreset := r.Source.Preset()
		ownAPI := r.Source == policy.FromCore && slices.Contains(owner.APIHosts, r.Host)
		hides := named
		if p, _ := preset.Get(name); p.Gives != "" && !slices.Contains(d.Layer.values(grant.Preset), name) {
			hides = all
		}
		switch {
		case r.Kind == policy.Read && hides.Access(policy.Command, r.Path) == policy.Hidden:
			return Forbidden{grant.Grant{Kind: grant.Read, Value: r.Path}.String()}
		case r.Kind == policy.Host && (fromPreset || ownAPI):
			return nil
		}
		return d.permitsReach(&b.Policy, r)
	}
}

// presetsAgainst returns the presets in force whose hides no grant of a kind opens. A list of what may be granted says that itself.
func (d *Managed) presetsAgainst(kind grant.Kind) []string {
	if _, listed := d.Allow[kind]; listed {
		return nil
	}
	return d.Layer.values(grant.Preset)
}

// hides returns a policy that hides only what the managed policy and some presets do, also where that has been moved.
func (d *Managed) hides(p *policy.Policy, presets ...string) *policy.Policy {
	hides := &policy.Policy{System: p.System}
	for _, r := range p.Rules {
		name, fromPreset := r.Source.Preset()
		if r.Kind == policy.Hide && (r.Source == policy.FromManaged || (fromPreset && slices.Contains(presets, name))) {
			hides.Rules = append(hides.Rules, r)
		}
	}
	hides.Moves = slices.DeleteFunc(slices.Clone(p.Moves), func(m policy.Move) bool { return hides.Access(policy.Command, m.From) != policy.Hidden })
	return hides
}

// patternsIn returns the rules that apply the managed policy's patterns without a directory, and its preset dotenv, in a directory.
func (d *Managed) patternsIn(dir string) (rules []policy.Rule) {
	for _, g := range d.Layer.Grants {
		if g.Anywhere() {
			r := patternRule(policy.AnyDepth+filepath.Base(g.Value), policy.FromManaged)
			r.Path = dir
			rules = append(rules, r)
		} else if g == (grant.Grant{Kind: grant.Preset, Value: dotenv.Preset}) {
			rules = append(rules, dotenvRule(dir))
		}
	}
	return rules
}

// extendPatterns applies those in the directories that the user has added to a session.
func (b *builder) extendPatterns(grants []policy.Rule, more ...string) error {
	if b.managed == nil {
		return nil
	}
	for _, r := range grants {
		if r.Source.IsUsers() && (r.Kind == policy.Read || r.Kind == policy.Write) && isDir(r.Path) {
			more = append(more, r.Path)
		}
	}
	top, before := b.projectTop(), len(b.unsearched)
	for _, dir := range more {
		for _, r := range b.managed.patternsIn(dir) {
			if !b.System.Within(dir, top) {
				b.addPattern(r, resolved{real: dir})
			}
		}
	}
	if len(b.unsearched) == before {
		return nil
	}
	return b.nameMatches()
}
