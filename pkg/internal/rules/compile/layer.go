package compile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Layer is what one source asks for, as the user wrote it.
type Layer struct {
	Source policy.Source
	Grants []grant.Grant
	// LimitExec begins an exec allowlist even if no grant names a program.
	LimitExec bool
}

func (l Layer) values(kind grant.Kind) []string { return grant.Values(l.Grants, kind) }

// ruleGrants returns the grants that stand for one widening rule each, in the order of their kinds.
func (l Layer) ruleGrants() (grants []grant.Grant) {
	for _, spec := range grant.Specs {
		if spec.Op != "" {
			grants = append(grants, grant.Of(spec.Kind, l.values(spec.Kind)...)...)
		}
	}
	return grants
}

func (b *builder) layer(l Layer) error {
	for _, value := range l.values(grant.Hide) {
		if err := b.hide(l, value); err != nil {
			return err
		}
	}
	for _, g := range grant.Of(grant.Env, l.values(grant.Env)...) {
		if _, err := g.Rule(); err != nil {
			return err
		}
	}
	rules, err := b.rules(l)
	b.add(rules...)
	return err
}

// warnIfMissing turns a missing path into a warning if a file named
// it, since one file may serve several machines. It reports whether the path can be done without.
// The managed policy gets no warning, since the user could not act on it.
func (b *builder) warnIfMissing(l Layer, err error, outcome string) bool {
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return false
	case l.Source == policy.FromConfig, l.Source == policy.FromProjectFile:
		b.Warnings = append(b.Warnings, ui.Notef("%s: %v; %s", l.Source, err, outcome))
		return true
	}
	return l.Source == policy.FromManaged
}

// rules returns the rules for a layer's grants, but for its presets.
func (b *builder) rules(l Layer) ([]policy.Rule, error) {
	var rules []policy.Rule
	for _, g := range l.ruleGrants() {
		r, err := g.Rule()
		r.Source = l.Source
		if err == nil && r.Path != "" {
			r, err = b.locate(r)
		}
		if err == nil {
			rules = append(rules, b.withShimmed(r)...)
		} else if !b.warnIfMissing(l, err, "it is not granted") {
			return nil, err
		}
	}
	return rules, nil
}

// matcher returns a test for the rules that a grant names. The path may have
// gone, or become a symlink, since it was granted.
func (m Machine) matcher(g grant.Grant) func(policy.Rule) bool {
	if g.Kind == grant.Preset {
		return func(r policy.Rule) bool { return r.Source == policy.FromPreset(g.Value) }
	}
	if g.Kind == grant.Secret {
		spec, err := secret.Parse(g.Value)
		return func(r policy.Rule) bool { return err == nil && secret.IsOf(r, spec.Base) }
	}
	want, err := g.Rule()
	paths := []string{""}
	if want.Kind == policy.Exec {
		want.Path = m.Program(want.Path)
	}
	if want.Path != "" {
		abs := filepath.Clean(m.Abs(want.Path))
		paths = []string{abs, filepath.Join(m.Real(filepath.Dir(abs)), filepath.Base(abs)), m.Real(want.Path)}
	}
	if want.Kind == policy.Exec {
		paths = append(paths, m.BehindShim(m.Real(want.Path))...)
	}
	return func(r policy.Rule) bool {
		return err == nil && r.Kind == want.Kind && r.Host == want.Host && r.Port == want.Port && (want.Outside == 0 || r.Outside == want.Outside) && slices.Contains(paths, r.Path)
	}
}
