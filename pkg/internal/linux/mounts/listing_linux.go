package mounts

import (
	"io/fs"
	"path"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ListedDirs returns the read-only directories, at or below one of the roots,
// that lie above a mask. A mask on the host's own file would fall off when that
// file is replaced, so each of these is shown as a list of its permitted entries.
// So is each closed directory that lies above a mount.
func (p Plan) ListedDirs(pol *policy.Policy, profile policy.Profile, roots []string) []string {
	listed := map[string]bool{}
	var dirs []string
	for _, m := range p {
		dir := path.Dir(m.Path)
		if m.Kind == Listing {
			dir = m.Path
		}
		for ; !listed[dir] && (pol.Closed(profile, dir) || (m.Kind == Mask && Listable(pol, profile, roots, dir))); dir = path.Dir(dir) {
			listed[dir] = true
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// WithListings returns the plan with each of the directories replaced by a list
// of the entries that it has now. It leaves out one that a pattern hides and
// that is too new to have a mask.
func (p Plan) WithListings(pol *policy.Policy, profile policy.Profile, dirs []string) Plan {
	patterns := pol.Patterns(profile)
	plan := slices.Clone(p)
	index := make(map[string]int, len(plan))
	for i, m := range plan {
		index[m.Path] = i
	}
	add := func(m Mount) {
		index[m.Path] = len(plan)
		plan = append(plan, m)
	}
	listed := map[string]bool{}
	for _, dir := range dirs {
		var entries []fs.DirEntry
		if !pol.Closed(profile, dir) {
			var err error
			if entries, err = safefile.ReadDir(dir); err != nil {
				continue
			}
		}
		listed[dir] = true
		if _, planned := index[dir]; !planned {
			add(Mount{Path: dir, Source: dir})
		}
		plan[index[dir]].Kind = Listing
		in := patterns.In(dir)
		for _, e := range entries {
			entry := path.Join(dir, e.Name())
			if _, planned := index[entry]; planned {
				continue
			}
			if in.Match(e.Name(), e.Type()) == nil || pol.Access(profile, entry) != policy.Hidden {
				add(Mount{Kind: ReadOnly, Path: entry, Source: entry})
			}
		}
	}
	for i, m := range plan {
		if listed[path.Dir(m.Path)] {
			plan[i].Listed = true
			plan[i].Synthetic = true
		}
	}
	return plan.With()
}
