package policy

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Access is a session's level of access to a path.
type Access int

// The levels of access. The zero value is the least.
const (
	Hidden Access = iota
	ReadOnly
	Writable
	// Own is a path in a Private directory: writable, but not the user's file of that name.
	Own
)

// Region is a path that a rule names, with the access that applies from there
// down to the next region.
type Region struct {
	Path   string
	Access Access
	// Outer is the access of the directory that contains Path.
	Outer Access
	// Closed is true if Path lies in a closed directory and no rule shows it, so that not even a mask is there.
	// OuterClosed is the same for the directory that contains Path.
	Closed, OuterClosed bool
	// Layered is the path of the Layered rule that makes Path writable, or "". OuterLayered is the same for the directory that contains Path.
	Layered, OuterLayered string
	// Guarded is true at and below a narrowing rule, even where a grant has opened it.
	Guarded bool
	// Make is true if a rule on Path has Make set.
	Make bool
	// Unreadable is true if Path is hidden, and a rule on it has Unreadable set.
	Unreadable bool
}

// Regions returns a profile's regions, each after all that enclose it. What [Policy.Patterns] hides comes on top of them.
func (p *Policy) Regions(profile Profile) []Region {
	return p.tree(profile).regions()
}

func (t tree) regions() []Region {
	regions := make([]Region, 0, len(t.nodes))
	for _, key := range slices.Sorted(maps.Keys(t.nodes)) {
		rules, s := t.nodes[key], t.at(key)
		r := Region{
			Path:    rules[0].Path,
			Outer:   ReadOnly,
			Closed:  s.closed != nil,
			Layered: s.layered(),
			Guarded: s.guard != nil || s.seal != nil || s.freeze != nil,
			Make:    slices.ContainsFunc(rules, func(r *Rule) bool { return r.Make }),
		}
		r.Access, _ = s.access()
		r.Unreadable = r.Access == Hidden && slices.ContainsFunc(rules, func(r *Rule) bool { return r.Unreadable })
		if key != "/" {
			outer := t.at(path.Dir(key))
			r.Outer, _ = outer.access()
			r.OuterClosed = outer.closed != nil
			r.OuterLayered = outer.layered()
		}
		regions = append(regions, r)
	}
	return regions
}

// HiddenPaths returns the outermost paths that a profile's Hide and Seal rules name and hide, and those that are
// Unreadable. They count in a closed directory too, since such a file must stay hidden when it is moved out of it.
func (p *Policy) HiddenPaths(profile Profile) (paths []string) {
	stated := *p
	stated.Moves = nil
	t := stated.tree(profile)
	hidden := func(name string) bool {
		access, by := t.at(name).access()
		return access == Hidden && by.Kind != Close
	}
	for key, rules := range t.nodes {
		if hidden(key) && (!hidden(path.Dir(key)) || slices.ContainsFunc(rules, func(r *Rule) bool { return r.Unreadable })) {
			paths = append(paths, rules[0].Path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Access returns a profile's access to a path. Where that matters to a pattern, it takes the path for a file's.
func (p *Policy) Access(profile Profile, path string) Access {
	access, _ := p.at(profile, Action{Path: path}).access()
	return access
}

// Shares reports whether a profile's writes to a path change the user's own file.
func (p *Policy) Shares(profile Profile, path string) bool {
	access, r := p.at(profile, Action{Path: path}).access()
	return access == Writable && !r.Layered
}

// Closed reports whether a path lies in a closed directory and no rule shows it. It may be hidden as well.
func (p *Policy) Closed(profile Profile, path string) bool {
	return p.at(profile, Action{Path: path}).closed != nil
}

// Anchors returns, sorted, the paths that cannot be removed or renamed even
// where they can be written. Renaming a directory above a hidden or protected path would move
// that path out from under its rule, and the project or an outermost writable
// directory could be swapped for a symlink.
func (p *Policy) Anchors(profile Profile) []string {
	anchors := map[string]string{}
	add := func(dir string) { anchors[p.System.fold(dir)] = dir }
	add(p.Project)
	above := map[string]bool{}
	for _, r := range p.Rules {
		if (r.Kind == Write && r.Make) || r.Pattern != "" {
			add(r.Path)
		}
		if r.Path != "" && !r.Widens() {
			for dir := path.Dir(r.Path); len(dir) > 1 && !above[dir]; dir = path.Dir(dir) {
				above[dir] = true
				add(dir)
			}
		}
	}
	floor := p.tree(Floor)
	t := floor
	if profile != Floor {
		t = p.tree(profile)
	}
	for key, rules := range t.nodes {
		// What the floor can remove, a command must be able to remove too.
		if t.access(key) == Writable && (floor.isRoot(key) || (t.isRoot(key) && floor.access(key) != Writable)) {
			add(rules[0].Path)
		}
	}
	return slices.SortedFunc(maps.Values(anchors), strings.Compare)
}

func (t tree) isRoot(dir string) bool {
	return len(t.nodes[t.system.fold(dir)]) > 0 && t.access(dir) == Writable && (dir == "/" || t.access(path.Dir(dir)) != Writable)
}
