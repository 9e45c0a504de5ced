package checkpoint

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// RefChange is a branch, a tag or the stash that an undo moves. From or To is "" where it does not exist.
type RefChange struct {
	Name, From, To string
}

// RefChanges returns what a plan does to those of the project's repository, whether they are packed or not.
func (s *Store) RefChanges(plan Plan) (changes []RefChange) {
	dir := plan.Target.GitDir
	r := git.Repository{GitDir: dir, CommonDir: dir}
	restored := map[string]bool{}
	for _, step := range plan.Steps {
		if name, ok := strings.CutPrefix(step.Path, dir+"/"); ok && (name == "packed-refs" || strings.HasPrefix(name, "refs/")) {
			restored[name] = true
		}
	}
	if len(restored) == 0 {
		return nil
	}
	source := func(name string) *Checkpoint {
		if restored[name] {
			return plan.Target
		}
		return plan.Now
	}
	now, packed := s.refs(plan.Now, r), s.readPackedRefs(source("packed-refs"), dir)
	names := s.refs(plan.Target, r)
	maps.Copy(names, now)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if name != "refs/stash" && !strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "refs/tags/") {
			continue
		}
		to := cmp.Or(strings.TrimSpace(string(s.finder.read(source(name), dir+"/"+name))), packed[name])
		if to != now[name] {
			changes = append(changes, RefChange{name, now[name], to})
		}
	}
	return changes
}

// readPackedRefs returns the object that each ref in packed-refs names.
func (s *Store) readPackedRefs(c *Checkpoint, gitDir string) map[string]string {
	refs := map[string]string{}
	for _, m := range packedRef().FindAllStringSubmatch(string(s.finder.read(c, gitDir+"/packed-refs")), -1) {
		refs[m[2]] = m[1]
	}
	return refs
}
