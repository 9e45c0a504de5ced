package checkpoint

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// GitChange is what an undo does to one part of a git directory, or why it leaves that.
type GitChange struct {
	// Root is the git directory's work tree, or "".
	GitDir, Root string
	// Name is a ref's, "index", "objects", or "" for the whole directory. An entry of the stash has the name of that ref.
	Name string
	// From and To are a ref's values, or "" where it does not exist. For what is left, To is what it was to get.
	From, To string
	// Count is that of the entries of the index, or of the files with objects.
	Count int
	// Stays is true if nothing is done. Owner and Why are then as in Left, and both are "" for what the session has made.
	Stays bool
	Owner Owner
	Why   string
}

// planRepositories decides for all that is in git directories.
func (p *planner) planRepositories() {
	repositories := p.findRepositories()
	for _, r := range repositories {
		r.follow()
	}
	// What lies inside a repository is decided first, since it may keep that from being removed.
	going := map[*gitDir]bool{}
	for _, r := range slices.Backward(repositories) {
		for _, d := range slices.Backward(r.dirs) {
			going[d] = r.removesNew(d, going)
		}
	}
	for _, r := range repositories {
		told := len(p.git)
		r.plan(going)
		for i, c := range p.git[told:] {
			p.git[told+i].Root = r.dirs[slices.IndexFunc(r.dirs, func(d *gitDir) bool { return d.path == c.GitDir })].root
		}
	}
}

func (p *planner) findRepositories() (repositories []*repository) {
	dirs := map[string]*gitDir{}
	add := func(path string) *gitDir {
		if dirs[path] == nil {
			dirs[path] = &gitDir{
				path: path, root: p.rootOf(path), first: -1, last: -1, peeled: map[string]string{}, ctimes: map[int]map[string]int64{},
				refEdits: map[string][]edit[string]{}, logEdits: map[logKey][]edit[bool]{},
			}
		}
		return dirs[path]
	}
	for _, path := range p.paths {
		h := p.files[path]
		if h.gitDir == "" {
			continue
		}
		d := add(h.gitDir)
		d.paths = append(d.paths, path)
		for _, e := range h.edits {
			if d.ctimes[e.window] == nil {
				d.ctimes[e.window] = map[string]int64{}
			}
			d.ctimes[e.window][d.name(path)] = e.ctime
		}
	}
	for _, path := range slices.Collect(maps.Keys(dirs)) {
		common := add(p.commonDirOf(path, p.points...)).path
		linked, _ := p.readTree(p.at(p.Now, common+"/worktrees")) // The scan has just stored it.
		for _, e := range linked {
			add(common + "/worktrees/" + e.Name)
		}
	}
	byCommon := map[string]*repository{}
	for _, path := range slices.Sorted(maps.Keys(dirs)) {
		common := p.commonDirOf(path, p.points...)
		if common == path {
			byCommon[path] = &repository{planner: p}
			repositories = append(repositories, byCommon[path])
		}
		byCommon[common].dirs = append(byCommon[common].dirs, dirs[path])
	}
	return repositories
}

func (d *gitDir) name(path string) string { return Change{Path: path, GitDir: d.path}.gitName() }

// rootOf returns the work tree of a git directory, as the latest checkpoint that knows one has it, or "".
func (p *planner) rootOf(gitDir string) string {
	if filepath.Base(gitDir) == dotGit {
		return filepath.Dir(gitDir)
	}
	for _, c := range slices.Backward(p.points) {
		if pointer := p.pointer(c, gitDir+"/gitdir"); pointer != "" {
			return filepath.Dir(pointer)
		}
		if config := p.finder.read(c, gitDir+"/config"); config != nil {
			return git.WorkTreeIn(gitDir, config)
		}
	}
	return ""
}

// under returns the paths at and below a directory that have changed.
func (p *planner) under(dir string) []string {
	from, _ := slices.BinarySearch(p.paths, dir+"/")
	to, _ := slices.BinarySearch(p.paths, dir+"0") // This character follows the slash.
	if p.files[dir] != nil {
		return append([]string{dir}, p.paths[from:to]...)
	}
	return p.paths[from:to]
}

// causeAt returns that of a change to a git directory in a window. One that is taken back counts first.
func (r *repository) causeAt(d *gitDir, window int) (by cause) {
	for _, path := range d.paths {
		for _, e := range r.files[path].edits {
			if e.window == window && affectsRefs(d.name(path)) && !r.takes(by) {
				by = e.cause
			}
		}
	}
	return by
}

// selected reports whether a part of a git directory is to be restored. It is with the work tree.
func (r *repository) selected(d *gitDir, name string) bool {
	return r.selects(filepath.Join(d.path, name), d.root)
}

// removesNew reports whether a clone, submodule or linked worktree that the session has made goes again.
// It goes whole, with its work tree, or if anyone else has used it, it stays whole.
func (r *repository) removesNew(d *gitDir, going map[*gitDir]bool) bool {
	if d.first <= 0 {
		return false
	}
	birth := r.causeAt(d, d.first-1)
	root := cmp.Or(d.root, d.path)
	had, _ := r.readTree(r.at(r.Target, root)) // The comparison has read it already.
	unit := []string{d.path, root + "/" + dotGit}
	if len(had) == 0 && root != r.Now.Project() {
		unit[1] = root
	}
	var user Owner
	unheld := false
	for _, path := range slices.Concat(r.under(unit[0]), r.under(unit[1])) {
		for _, e := range r.files[path].edits {
			c := Change{Path: path, Old: e.before, New: e.after, GitDir: r.files[path].gitDir}
			if !r.takes(e.cause) && c.OfFile() && (c.GitDir == "" || !r.sameToGit(c)) {
				user = e.owner
			}
		}
		now := r.at(r.Now, path)
		unheld = unheld || (r.files[path].gitDir != "" && now.skipped() && now.Kind != Special)
	}
	stays := !r.takes(birth) || !r.selected(d, "") || user != "" || unheld || r.isBusy(root)
	if birth.owner != ByUndo {
		stays = stays || within(r.Now.Project(), root) || d.outsideRoot(r.Now) != ""
	}
	for inner, goes := range going {
		stays = stays || (inner.whole && !goes && within(inner.path, d.path))
	}
	if !stays {
		r.going = append(r.going, unit...)
		return true
	}
	if d.whole {
		r.frozen[root+"/"+dotGit] = r.frozen[root+"/"+dotGit] || root+"/"+dotGit != d.path
	}
	if d.whole && r.takes(birth) && birth.owner != ByUndo && (unit[1] == root || d.outsideRoot(r.Now) != "") {
		r.frozen[root], r.frozen[d.path] = true, true
		if r.selected(d, "") {
			why := "it is a new work tree, and was used"
			if unheld {
				user, why = "", "it is a new work tree, and no checkpoint can hold all of its git directory"
			} else if user == "" {
				why = "it is a new work tree, and is not the project's alone"
			}
			r.left = append(r.left, Left{Change{Path: root, New: &Entry{Kind: Directory}}, user, why})
		}
	} else {
		r.leaveGit(GitChange{GitDir: d.path, Root: d.root}, d.whole && birth.owner == BySession && r.selected(d, ""))
	}
	return false
}

// plan decides for one repository.
func (r *repository) plan(going map[*gitDir]bool) {
	steps := len(r.want)
	var usable []*gitDir
	for _, d := range r.dirs {
		switch {
		case r.isFrozen(d.path):
		case going[d]:
			r.makeAsAt(d, 0, func(Change) bool { return true })
		case d.first < 0 && !r.snapshot(d, 0).isGitDir() && !r.snapshot(d, len(r.points)-1).isGitDir(): // It only has the name of one.
			for _, path := range d.paths {
				if r.selects(path) {
					r.planFile(path, r.files[path].edits, r.at(r.Now, path))
				}
			}
		case d.first < 0 || d.unheld:
			r.leaveGit(GitChange{GitDir: d.path, Why: "nd7 cannot read its refs"}, len(d.paths) > 0 && r.selected(d, ""))
		case d.whole || r.bringsBack(d):
			usable = append(usable, d)
		}
	}
	if len(usable) == 0 || usable[0] != r.common() {
		return
	}
	told := len(r.git)
	cuts := r.planRefs(usable, going)
	for _, d := range usable {
		r.planGitFiles(d, cuts[d])
	}
	needed := len(r.want) > steps || slices.ContainsFunc(r.git[told:], func(c GitChange) bool { return c.Why != "" })
	for _, d := range usable {
		r.planObjects(d, needed)
	}
}

func (p *planner) leaveGit(c GitChange, tell bool) {
	if c.Stays = true; tell {
		p.git = append(p.git, c)
	}
}

// makeAsAt makes some of the files of a git directory as they are at a point.
func (r *repository) makeAsAt(d *gitDir, point int, test func(Change) bool) {
	for _, path := range d.paths {
		c := Change{Path: path, Old: r.at(r.points[point], path), New: r.at(r.Now, path), GitDir: d.path}
		if !same(c.Old, c.New) && !c.Old.skipped() && test(c) {
			r.set(path, c.Old, r.common().path)
		}
	}
}

// bringsBack restores a git directory that the session has removed or broken, as it last was whole. The rest of the plan begins from there.
func (r *repository) bringsBack(d *gitDir) bool {
	by := r.causeAt(d, d.last)
	if !r.selected(d, "") {
		return false
	}
	if pointer := d.root + "/" + dotGit; d != r.common() && !r.at(r.Now, pointer).is(File) && git.Pointer(pointer) != d.path {
		// A worktree that someone has removed for good needs no directory here.
		if h := r.files[pointer]; h == nil || !r.takes(h.edits[len(h.edits)-1].cause) {
			return false
		}
	}
	if !r.takes(by) {
		r.leaveGit(GitChange{GitDir: d.path, Owner: by.owner}, by.owner == Uncertain)
		return false
	}
	if r.lacksObjects() {
		r.leaveGit(GitChange{GitDir: d.path, Why: "it would be broken, because " + errLacksObjects.Error()}, true)
		return false
	}
	r.git = append(r.git, GitChange{GitDir: d.path})
	r.makeAsAt(d, d.last, func(c Change) bool { return !c.IsObject() || c.Old.is(Directory) })
	return true
}

// planGitFiles decides for the files that are no refs, index or objects. Those of the checkout stay as they are before the window cut.
func (r *repository) planGitFiles(d *gitDir, cut int) {
	for _, path := range d.paths {
		c := Change{Path: path, New: r.at(r.points[d.last], path), GitDir: d.path}
		name := c.gitName()
		stray := slices.Contains(d.refs.Broken, name) && r.want[path] == nil
		if !r.selected(d, name) {
			continue
		}
		if name == indexName || c.IsObject() || (git.IsRefFile(name) && !stray) {
			r.planMode(c)
			continue
		}
		edits := since(r.files[path].edits, d.first)
		if name != "" && ofCheckout(name) {
			edits = since(edits, cut)
		}
		edits = edits[:len(edits)-len(since(edits, d.last))]
		if stray && len(edits) > 0 {
			edits = []edit[*Entry]{{nil, c.New, edits[len(edits)-1].cause}}
		}
		r.planFile(path, edits, c.New)
		if s := r.want[path]; s != nil && c.New.holds(File) && !r.Target.ofUndo() {
			s.Old = r.keepStorage(c, s.Old)
		}
	}
}

// planMode takes back a change to the mode of one of the files or directories whose content is git's business.
func (r *repository) planMode(c Change) {
	var edits []edit[uint32]
	for _, e := range r.files[c.Path].edits {
		if e.before != nil && e.after != nil && e.before.Mode != e.after.Mode && e.before.Inode == e.after.Inode {
			edits = append(edits, edit[uint32]{e.before.Mode, e.after.Mode, e.cause})
		}
	}
	if now := r.result(c.Path); len(edits) > 0 && now != nil && !now.skipped() {
		if mode := reversalOf(r.planner, equal[uint32]).reverse(edits, now.Mode).want; mode != now.Mode {
			want := *now
			want.Mode = mode
			r.want[c.Path] = cmp.Or(r.want[c.Path], &Step{})
			r.want[c.Path].Old = &want
		}
	}
}

// keepStorage returns a file with what the present one says about the refs and objects that stay.
func (r *repository) keepStorage(c Change, want *Entry) *Entry {
	if name := c.gitName(); name != "shallow" && name != "config" {
		return want
	}
	if !want.holds(File) {
		return c.New
	}
	old, err1 := r.Content(want)
	now, err2 := r.Content(c.New)
	r.err = cmp.Or(r.err, err1, err2)
	data := git.KeepStorage(old, now)
	if c.gitName() == "shallow" { // Each line names a commit whose parents may be missing.
		data = bytes.Join(slices.CompactFunc(slices.SortedFunc(bytes.Lines(slices.Concat(old, now)), bytes.Compare), bytes.Equal), nil)
	}
	return r.AddContent(*want, data)
}

// planObjects puts back the objects that the session has removed or damaged. If anything else needs them, it puts back all that have gone. It removes none.
func (r *repository) planObjects(d *gitDir, needed bool) {
	left := GitChange{GitDir: d.path, Name: "objects", Owner: Uncertain}
	for _, path := range d.paths {
		c := Change{Path: path, New: r.at(r.Now, path), GitDir: d.path}
		if !c.IsObject() || !git.HoldsObjects(c.gitName()) {
			continue
		}
		edits := r.files[path].edits
		v := reversalOf(r.planner, same).reverse(edits, c.New)
		if r.selected(d, c.gitName()) {
			c.Old = v.want
		}
		for _, e := range edits {
			if needed && c.Old == nil && c.New == nil && e.before.holds(File) {
				c.Old = e.before
			}
		}
		if c.Old.holds(File) && !c.New.skipped() && !same(c.Old, c.New) {
			r.set(path, c.Old, r.common().path)
		} else if v.stays == Uncertain && edits[0].before.holds(File) && !same(edits[0].before, c.New) && r.selected(d, c.gitName()) {
			left.Count++
		}
	}
	r.leaveGit(left, left.Count > 0)
}

// lacksObjects reports whether objects have gone that no checkpoint holds, so that an earlier ref may lead nowhere.
func (r *repository) lacksObjects() bool {
	d := r.common()
	return r.at(r.Target, d.path+"/objects").skipped() || slices.ContainsFunc(d.paths, func(path string) bool {
		edits := r.files[path].edits
		return within(path, d.path+"/objects") && edits[len(edits)-1].after == nil && edits[len(edits)-1].before.skipped() &&
			(git.HoldsObjects(d.name(path)) || edits[len(edits)-1].before.Kind == Directory) &&
			!slices.ContainsFunc(edits, func(e edit[*Entry]) bool { return e.before.holds(File) })
	})
}
