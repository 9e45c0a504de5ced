package compile

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Reach is where a session can write the user's own directories: the project, its git directory and what the user has granted.
// That leaves out its own directories, and the caches and state that presets grant. Each entry holds from its path down to the next.
type Reach map[string]bool

// Add adds what a policy lets a session write. Nothing leaves, since a running process keeps a grant that is revoked.
func (r Reach) Add(p *policy.Policy) {
	b := backend.For(p)
	granted := map[string]bool{}
	for _, rule := range p.InForce(policy.Command) {
		if rule.Kind == policy.Write {
			granted[rule.Path] = granted[rule.Path] || grantedByUser(rule) || rule.Source == fromGit || rule.Path == p.Project
		}
	}
	before := maps.Clone(r)
	for _, region := range p.Regions(policy.Command) {
		_, known := before[region.Path]
		isUsers, isGrant := granted[region.Path]
		switch inside := r.Has(filepath.Dir(region.Path)); {
		case before.Has(region.Path):
		case region.Access == policy.Writable && isGrant:
			r[region.Path] = isUsers || (inside && p.System.Within(region.Path, p.Project))
		case known || !inside:
		case region.Access == policy.Writable:
		case b.ProtectsMissing || region.Make || exists(region.Path): // No mount can cover a name that is missing.
			r[region.Path] = false
		}
	}
}

func grantedByUser(r policy.Rule) bool {
	_, fromPreset := r.Source.Preset()
	return r.Kind == policy.Write && !fromPreset && r.Source != policy.FromCore
}

// Has reports whether a real path is in reach.
func (r Reach) Has(path string) bool {
	for {
		if inside, known := r[path]; known || path == filepath.Dir(path) {
			return inside
		}
		path = filepath.Dir(path)
	}
}

// Roots returns the outermost paths that are in reach.
func (r Reach) Roots() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(path string) bool { return !r[path] || (path != "/" && r.Has(filepath.Dir(path))) })
}

// Find returns the repositories that are in reach below some roots.
func (r Reach) Find(s *git.Search, roots []string) git.Found {
	return s.Below(roots, func(dir string) bool {
		inside, known := r[dir]
		return known && !inside
	})
}
