package approval

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Judge says, for one policy, what a session has and what the user may be asked to add.
type Judge struct {
	compile.Machine
	Policy *policy.Policy
}

// Decide is the policy's decision, for the file that the user sees at a path.
// Where the session has its own /tmp or /dev in that place, it cannot reach that file.
func (j Judge) Decide(profile policy.Profile, a policy.Action) policy.Decision {
	d := j.Policy.Decide(profile, a)
	if d.Rule.Kind == policy.Hide && j.HasCopy(j.Policy, a.Path) {
		d.Reason = "the session has a read-only copy of " + a.Path + " without the secrets"
	}
	if d.Rule.Kind != policy.Private || d.Rule.Path == a.Path || d.Rule.Source != policy.FromCore {
		return d
	}
	info, err := os.Lstat(a.Path)
	switch {
	case err != nil:
	case d.Rule.Path != mounts.DevDir:
		d.Allowed = false
	case info.Mode()&os.ModeDevice != 0:
		d.Allowed = slices.Contains(mounts.Devices, strings.TrimPrefix(a.Path, mounts.DevDir+"/"))
	}
	return d
}

// Hidden reports whether the session cannot see a path, and is not to ask for it either.
func (j Judge) Hidden(path string) bool {
	return path != "" && j.Policy.Access(policy.Command, path) == policy.Hidden && !j.Closed(policy.Command, path)
}

// Meets reports whether a policy allows all that a request asks for, its variables aside.
func (j Judge) Meets(r Request) bool {
	profile := policy.Command
	if r.Restart {
		profile = policy.Floor
	}
	return !slices.ContainsFunc(r.Grants, func(g grant.Grant) bool {
		rule, err := g.Rule()
		switch {
		case g.Kind == grant.Env:
			return false
		case g.Kind == grant.Secret:
			return !slices.ContainsFunc(j.Policy.InForce(profile), func(r policy.Rule) bool { return r.Kind == policy.Secret && r.Source == policy.FromSecret(g.Value) })
		case g.Kind == grant.Preset:
			// The floor can have a preset's rules to read, and lack the others.
			rules := func(profile policy.Profile) []policy.Rule {
				return slices.DeleteFunc(j.Policy.InForce(profile), func(r policy.Rule) bool { return r.Source != policy.FromPreset(g.Value) })
			}
			return len(rules(profile)) == 0 || len(rules(profile)) < len(rules(policy.Command))
		case err != nil:
			return true
		case rule.Kind == policy.Connect && rule.Host != "", rule.Kind == policy.Host && strings.HasPrefix(rule.Host, "*"):
			// Another rule may allow the name and still refuse its address.
			return !slices.Contains(grant.FromRules(j.Policy.InForce(profile)...), g)
		}
		return !j.Decide(profile, grant.Action(rule)).Allowed
	})
}

// Nearest returns the nearest path at or above name that exists, and the one just below that.
func Nearest(name string) (existing, missing string) {
	for existing = name; existing != "/"; existing, missing = filepath.Dir(existing), existing {
		if _, err := os.Lstat(existing); err == nil {
			break
		}
	}
	return existing, missing
}
