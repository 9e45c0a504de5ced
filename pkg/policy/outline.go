package policy

import (
	"maps"
	"path"
	"slices"
)

// Outline is what a profile leaves of its closed directories: the ways to the paths that it opens.
// With it nobody has to read a closed directory, however large that is.
type Outline struct {
	tree tree
	// ways has, for each closed directory above something that is not closed, the entries that lead there.
	ways map[string][]string
}

// Outline returns a profile's outline.
func (p *Policy) Outline(profile Profile) *Outline {
	o := &Outline{tree: p.tree(profile), ways: map[string][]string{}}
	for _, key := range slices.Sorted(maps.Keys(o.tree.nodes)) {
		if !o.Closed(key) {
			o.addWay(o.tree.nodes[key][0].Path)
		}
	}
	for _, r := range o.tree.prefixes {
		if !o.Closed(r.Path) {
			o.addWay(r.Path)
		}
	}
	return o
}

func (o *Outline) addWay(name string) {
	for dir := path.Dir(name); name != "/" && o.Closed(dir); name, dir = dir, path.Dir(dir) {
		key := o.tree.system.fold(dir)
		if slices.Contains(o.ways[key], name) {
			return
		}
		o.ways[key] = append(o.ways[key], name)
	}
}

// Closed is like [Policy.Closed].
func (o *Outline) Closed(name string) bool { return o.tree.at(name).closed != nil }

// Entries returns the paths of those entries of a closed directory that are open, or lead to something that is. They need not exist.
func (o *Outline) Entries(dir string) []string { return o.ways[o.tree.system.fold(dir)] }

// Dirs returns, sorted, the closed directories that have such entries.
func (o *Outline) Dirs() (dirs []string) {
	for _, entries := range o.ways {
		dirs = append(dirs, path.Dir(entries[0]))
	}
	slices.Sort(dirs)
	return dirs
}
