package mounts

import (
	"os"
	"path"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ListedDirs returns the read-only directories, at or below one of the roots,
// that lie above a mask. A mask on the host's own file would fall off when that
// file is replaced, so each of these is shown as a list of its permitted entries.
func (p Plan) ListedDirs(pol *policy.Policy, profile policy.Profile, roots []string) []string {
	listed := map[string]bool{}
	var dirs []string
	for _, m := range p {
		if m.Kind != Mask {
			continue
		}
		for dir := path.Dir(m.Path); !listed[dir] && Listable(pol, profile, roots, dir); dir = path.Dir(dir) {
			listed[dir] = true
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// WithListings returns the plan with each of the directories replaced by a list
// of the entries that it has now. The backup files of a masked entry are left
// out, unless granted says that the user has named them.
func (p Plan) WithListings(dirs []string, granted func(path string) bool) Plan {
	plan := slices.Clone(p)
	index := make(map[string]int, len(plan))
	for i, m := range plan {
		index[m.Path] = i
	}
	masked := func(name string) bool {
		i, planned := index[name]
		return planned && plan[i].Kind == Mask
	}
	add := func(m Mount) {
		index[m.Path] = len(plan)
		plan = append(plan, m)
	}
	listed := map[string]bool{}
	for _, dir := range dirs {
		names, ok := entryNames(dir)
		if !ok {
			continue
		}
		listed[dir] = true
		if _, planned := index[dir]; !planned {
			add(Mount{Path: dir, Source: dir})
		}
		plan[index[dir]].Kind = Listing
		for _, name := range names {
			entry := path.Join(dir, name)
			if _, planned := index[entry]; planned {
				continue
			}
			backup := slices.ContainsFunc(backupfile.Originals(name), func(original string) bool { return masked(path.Join(dir, original)) })
			if !backup || granted(entry) {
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

// entryNames is false for what is not a directory that can be read through no symlink.
func entryNames(dir string) ([]string, bool) {
	fd, err := safefile.OpenPath(dir)
	if err != nil {
		return nil, false
	}
	location := os.NewFile(uintptr(fd), dir)
	defer location.Close()
	if id, _, err := inspect(fd); err != nil || !id.isDir() {
		return nil, false
	}
	f, err := os.Open(safefile.FDPath(fd))
	if err != nil {
		return nil, false
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	return names, err == nil
}
