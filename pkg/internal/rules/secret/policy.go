package secret

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Logins holds the logins of some secrets, by the name of each secret.
type Logins map[string][]Login

// Names returns the names of the secrets that some rules bind.
func Names(rules []policy.Rule) (names []string) {
	for _, r := range rules {
		if name, ok := r.Source.Secret(); ok && r.Kind == policy.Secret && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// IsOf reports whether a rule is one of a secret's, whatever its access and header.
func IsOf(r policy.Rule, base string) bool {
	name, ok := r.Source.Secret()
	if !ok {
		return false
	}
	spec, err := Parse(name)
	return err == nil && spec.Base == base
}

// RevealingPresets warns of each preset that lets the session read what a secret is to keep from it.
func RevealingPresets(p *policy.Policy) (warnings []ui.Note) {
	rules := p.InForce(policy.Command)
	for _, name := range Names(rules) {
		spec, _ := Parse(name) // It was checked when it was granted.
		for _, preset := range spec.RevealedBy() {
			if slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Source == policy.FromPreset(preset) }) {
				warnings = append(warnings, ui.Notef("the preset %s lets the session read a stored login, which may be the secret %s itself; leave the preset out", preset, name))
			}
		}
	}
	return warnings
}
