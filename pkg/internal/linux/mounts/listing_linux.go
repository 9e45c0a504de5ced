package mounts

import (
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// AboveMasks returns the directories above each mask, up to the first that is not listable. A mask on the host's
// own file would fall off when that file is replaced, so each of these is shown as a list of its permitted entries.
func (p Plan) AboveMasks(listable func(dir string) bool) (dirs []string) {
	seen := map[string]bool{"/": true}
	for _, m := range p {
		for dir := path.Dir(m.Path); m.Kind == Mask && !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if !listable(dir) {
				break
			}
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// ways maps each mount that lies in a hidden or closed directory to the directories above it, up to and with the outermost of those.
func (p Plan) ways() map[string][]string {
	kinds := make(map[string]Kind, len(p))
	ways := map[string][]string{}
	for _, m := range p {
		kinds[m.Path] = m.Kind
		var way []string
		for dir := m.Path; dir != "/"; {
			dir = path.Dir(dir)
			way = append(way, dir)
			kind, planned := kinds[dir]
			if planned && (kind == Mask || kind == Listing) {
				ways[m.Path] = way
			}
			if planned {
				break
			}
		}
	}
	return ways
}

// Outlined returns the hidden and closed directories that are listings of their planned entries alone, or will be once such an entry exists.
func (p Plan) Outlined() (dirs []string) {
	for _, way := range p.ways() {
		dirs = append(dirs, way...)
	}
	for _, m := range p {
		if m.Kind == Listing {
			dirs = append(dirs, m.Path)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// WithListings returns the plan with a listing for each hidden or closed directory that leads to a mount,
// and with each of some visible directories replaced by a list of the entries that it has now. It leaves out
// one that a pattern hides and that is too new to have a mask.
func (p Plan) WithListings(pol *policy.Policy, profile policy.Profile, visible []string) Plan {
	l := lister{plan: slices.Clone(p), index: make(map[string]int, len(p)), policy: pol, profile: profile, patterns: pol.Patterns(profile), in: map[string]policy.Patterns{}}
	for i, m := range p {
		l.index[m.Path] = i
	}
	ways := p.ways()
	for _, m := range p {
		if way := ways[m.Path]; way != nil {
			l.addWay(m, way)
		}
	}
	for _, dir := range visible {
		l.addEntries(dir)
	}
	for i, m := range l.plan {
		if at, planned := l.index[path.Dir(m.Path)]; ways[m.Path] != nil || (planned && l.plan[at].Kind == Listing && at != i) {
			l.plan[i].Listed = true
			l.plan[i].Synthetic = true
		}
	}
	return l.plan.With()
}

// lister is one call of WithListings.
type lister struct {
	plan     Plan
	index    map[string]int
	policy   *policy.Policy
	profile  policy.Profile
	patterns policy.Patterns
	// in has the patterns that apply in each directory.
	in map[string]policy.Patterns
}

// add returns a path's mount, which is a read-only one if there was none.
func (l *lister) add(name string) *Mount {
	if _, planned := l.index[name]; !planned {
		l.index[name] = len(l.plan)
		l.plan = append(l.plan, Mount{Kind: ReadOnly, Path: name, Source: name})
	}
	return &l.plan[l.index[name]]
}

func (l *lister) matched(name string, kind fs.FileMode) bool {
	dir := path.Dir(name)
	if _, known := l.in[dir]; !known {
		l.in[dir] = l.patterns.In(dir)
	}
	return l.in[dir].Match(path.Base(name), kind) != nil && l.policy.Access(l.profile, name) == policy.Hidden
}

func (l *lister) addEntries(dir string) {
	entries, err := safefile.ReadDir(dir)
	if err != nil {
		return
	}
	l.add(dir).Kind = Listing
	for _, e := range entries {
		if entry := path.Join(dir, e.Name()); !l.matched(entry, e.Type()) {
			l.add(entry)
		}
	}
}

// addWay adds the listings above a mount. Those below the outermost are there only if the mount's source is.
func (l *lister) addWay(m Mount, way []string) {
	if outermost := l.add(way[len(way)-1]); outermost.Kind == Mask && typeOf(outermost.Source).IsDir() {
		outermost.Kind = Listing
	}
	kind := typeOf(m.Source)
	if m.Kind == ReadOnly && l.matched(m.Path, kind) {
		l.add(m.Path).Kind = Mask
	}
	if kind == missing {
		return
	}
	for _, dir := range way[:len(way)-1] {
		listing := l.add(dir)
		listing.Kind = Listing
		if m.Source != m.Path && kind.IsDir() && !isRealDir(dir) { // A private or layered directory needs no counterpart.
			listing.Source = m.Source
		}
	}
}

func isRealDir(name string) bool {
	dir, err := safefile.OpenRealDir(name)
	if err == nil {
		dir.Close()
	}
	return err == nil
}

// missing is the type of a file that does not exist.
const missing = fs.ModeIrregular

func typeOf(name string) fs.FileMode {
	info, err := os.Lstat(name)
	if err != nil {
		return missing
	}
	return info.Mode().Type()
}
