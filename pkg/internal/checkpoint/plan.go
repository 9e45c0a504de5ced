package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// PlanOptions describes an undo.
type PlanOptions struct {
	Review
	// Target is the checkpoint to go back to, and Now the present state.
	Target, Now *Checkpoint
	// Paths, if there are any, are all that is restored. For them an uncertain change is taken back too.
	Paths []string
	// All takes back every change from before the session ended. With Paths it takes back the later ones too.
	All bool
	// only is nil, or says which paths are looked at.
	only func(path string) bool
}

// Step makes Path, which now has New, as Old has it.
type Step struct {
	Change
	// KeepAs is the name that the present entry is moved to, because no checkpoint holds it. It is "" if one does.
	KeepAs string
	// Keeps is "", or the owner of a change that Old still has.
	Keeps Owner
	// Interim is true if Old draws on a version from the middle of the session, which the session may have written.
	Interim bool
	// unit is the database or the repository of which the step is a part, or "". None of its steps follows one that has failed.
	unit string
	// order is 0, or the step's place among those that change git's refs and index.
	order int
}

// Left is a change that an undo leaves as it is.
type Left struct {
	Change
	// Owner has made a change that stays. It may be "".
	Owner Owner
	// Why is "" unless a change of the session's stays too. With an Owner, it is worded so that "by you" can follow.
	Why string
}

const whyAgain = "it was changed again"

// Plan is what an undo would do.
type Plan struct {
	Target, Now *Checkpoint
	// Steps and Left are in the order of their paths.
	Steps []Step
	Left  []Left
	// Git says what the steps in git directories come to.
	Git []GitChange
	// store has the content of the steps.
	store *Store
}

// planner decides what each path is to become.
type planner struct {
	*timeline
	PlanOptions
	ctx context.Context
	// start is the session's first checkpoint.
	start *Checkpoint
	git   []GitChange
	left  []Left
	// files has the history of each path that has changed, and paths are its keys in order.
	files map[string]*history
	paths []string
	// want has the steps so far. Only Old is filled in.
	want map[string]*Step
	// frozen has the paths at and below which nothing changes.
	frozen map[string]bool
	// busy has the worktrees in which only other sessions, which still run, have worked.
	busy map[string]bool
	// unheld has the path of each entry that no checkpoint holds, and that has left its place.
	unheld map[identity]string
	// going are the new clones and worktrees that are removed.
	going []string
	// leftWhole has who made each new directory that stays.
	leftWhole map[string]Owner
	// staged has the blob that someone else has staged for each file.
	staged map[string]stagedBlob
	// orders counts the steps that have one.
	orders int
	err    error
}

// history is what has happened at one path.
type history struct {
	edits                         []edit[*Entry]
	gitDir, database, rebuildable string
}

// errDiskFull means that the present state could not be saved, so an undo could not be undone.
var errDiskFull = errors.New("nothing was changed, because the disk has no room to save what the undo would replace; free some space, or name the paths to restore")

// Plan returns the steps that take back what a session has done since a checkpoint.
func (s *Store) Plan(ctx context.Context, o PlanOptions) (Plan, error) {
	t, err := s.timeline(o.Review, o.Target, o.Now)
	if err != nil {
		return Plan{}, err
	}
	return t.plan(ctx, o)
}

// plan is [Store.Plan] for a timeline that leads from the target to the present state.
func (t *timeline) plan(ctx context.Context, o PlanOptions) (Plan, error) {
	o.Target = t.points[0]
	p := &planner{
		ctx: ctx, start: o.Session.Widen(o.Session[0], o.Now), timeline: t, PlanOptions: o, files: map[string]*history{},
		want: map[string]*Step{}, frozen: map[string]bool{}, busy: map[string]bool{}, unheld: map[identity]string{},
		leftWhole: map[string]Owner{}, staged: map[string]stagedBlob{},
	}
	if err := t.walk(o.only, p.note); err != nil {
		return Plan{}, err
	}
	p.paths = slices.Sorted(maps.Keys(p.files))
	p.findBusy()
	p.planRepositories()
	inDatabase := p.planDatabases()
	for _, path := range p.paths {
		if h := p.files[path]; h.gitDir == "" && !inDatabase[path] {
			p.planFile(path, h.edits, p.at(p.Now, path))
		}
	}
	steps := p.steps()
	p.nameStaged(steps)
	slices.SortStableFunc(p.left, func(a, b Left) int { return strings.Compare(a.Path, b.Path) })
	return Plan{Target: o.Target, Now: o.Now, Steps: steps, Left: p.left, Git: p.git, store: t.Store}, cmp.Or(p.err, ctx.Err())
}

func (p *planner) note(_ *window, c Change, by cause) {
	// If the session has renamed such an entry, then to remove the new name would be to remove the only copy.
	if c.Old.skipped() && c.Old.Kind != Special && (c.New == nil || c.New.Inode != c.Old.Inode) {
		p.unheld[c.Old.identity()] = c.Path
	}
	if c.hidden() {
		p.frozen[c.Path] = true
		return
	}
	h := p.files[c.Path]
	if h == nil {
		h = &history{rebuildable: c.Rebuildable}
		p.files[c.Path] = h
	}
	h.gitDir, h.database = max(h.gitDir, c.GitDir), cmp.Or(h.database, c.database)
	h.edits = append(h.edits, edit[*Entry]{c.Old, c.New, by})
}

// at returns the entry at a path, or the skipped directory above it.
func (p *planner) at(c *Checkpoint, path string) *Entry {
	e, err := p.finder.find(c, path)
	p.err = cmp.Or(p.err, err)
	return e
}

func (p *planner) present() *window { return p.windows[len(p.windows)-1] }

// findBusy finds what other sessions are working in.
func (p *planner) findBusy() {
	worked := func(a activity) map[string]bool {
		roots := map[string]bool{}
		for _, span := range a.spans {
			for _, path := range append([]string{span.Dir}, span.Files...) {
				if span.Work == Call && path != "" {
					roots[cmp.Or(p.present().worktreeOf(path), a.scope.Repository)] = true
				}
			}
		}
		if len(roots) == 0 || a.isProgram {
			roots[a.scope.Repository] = true
		}
		return roots
	}
	own := worked(p.own)
	for _, other := range p.others {
		for root := range worked(other) {
			// One that works around the project shares it.
			around := root == "" || (root != p.Now.Repository && within(p.Now.Project(), root))
			p.busy[root] = p.busy[root] || (other.running && !around && !own[root])
		}
	}
	for _, other := range p.Running {
		if other.Project != p.Now.Project() && (within(other.Project, p.Now.Project()) || !within(p.Now.Project(), other.Project)) && !own[other.Project] {
			p.busy[other.Project] = true
		}
	}
}

// isBusy reports whether a directory is where another session works.
func (p *planner) isBusy(dir string) bool {
	root := p.present().worktreeOf(dir)
	for ; dir != root && dir != "/"; dir = filepath.Dir(dir) {
		if p.busy[dir] {
			return true
		}
	}
	return root != "" && p.busy[root]
}

// selects reports whether any of some paths is to be restored.
func (p *planner) selects(paths ...string) bool {
	return len(p.Paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return withinAny(path, p.Paths) })
}

// takes reports whether an edit to what is selected is to be taken back.
func (p *planner) takes(by cause) bool {
	switch by.owner {
	case BySession, ByUndo:
		return true
	case Uncertain, WithCheckout:
		return p.All || len(p.Paths) > 0
	case ByUser, ByOther:
		return p.All
	case Later:
		return p.All && len(p.Paths) > 0
	}
	return false
}

// reversalOf returns the planner's reversal for a type of value.
func reversalOf[V any](p *planner, same func(a, b V) bool) reversal[V] {
	return reversal[V]{same: same, takes: p.takes}
}

func byRunning[V any](e edit[V]) bool { return e.owner == ByRunning }

// planFile decides for a path that is neither part of a database nor of git's refs, index or objects.
func (p *planner) planFile(path string, edits []edit[*Entry], now *Entry) {
	gitDir := p.files[path].gitDir
	// A directory that stands in the way of a selected path is restored too.
	inTheWay := slices.ContainsFunc(p.Paths, func(inner string) bool { return within(inner, path) && !now.is(Directory) })
	belowSkipped := now.skipped() && now.Kind == Directory && now.Name != filepath.Base(path)
	if len(edits) == 0 || belowSkipped || p.isFrozen(path) || (gitDir == "" && !p.selects(path) && !inTheWay) {
		return
	}
	c := Change{Path: path, Old: edits[0].before, New: now, GitDir: gitDir}
	if gitDir == "" && (slices.ContainsFunc(edits, byRunning) || p.isBusy(c.dir())) {
		p.leave(c, ByRunning, "")
		return
	}
	r := reversalOf(p, same)
	r.merge = p.mergeFiles(mergeOf(c))
	v := r.reverse(edits, now)
	if v.conflict {
		c.Old = v.wanted
		p.leave(c, v.stays, whyAgain)
	} else if same(v.want, now) {
		p.leave(c, v.stays, "")
	}
	if c.Old = v.want; same(c.Old, now) {
		return
	}
	if why := p.obstacle(c); why != "" {
		p.leave(c, "", why)
		// Nothing can be restored below what is no directory, nor may a directory that stays lose its entries.
		p.frozen[path] = true
		return
	}
	step := p.set(path, v.want, "", v.sources...)
	if v.want != nil && now != nil && !same(v.want, edits[0].before) {
		step.Keeps = v.stays
	}
}

// set decides what a path is to have, as part of a unit or of none. sources are the versions on which that draws, if it is none of them.
func (p *planner) set(path string, want *Entry, unit string, sources ...*Entry) *Step {
	if sources == nil {
		sources = []*Entry{want}
	}
	p.want[path] = &Step{Change: Change{Old: want}, Interim: p.isInterim(path, sources), unit: unit}
	return p.want[path]
}

// isInterim reports whether any version of a file is from the middle of the session.
func (p *planner) isInterim(path string, versions []*Entry) bool {
	if p.Target.ofUndo() || !p.Target.Time.Before(p.end) {
		return false
	}
	first := p.at(p.start, path)
	return slices.ContainsFunc(versions, func(e *Entry) bool { return e != nil && !same(e, first) })
}

// obstacle says why a path cannot be made as Old has it, or returns "".
func (p *planner) obstacle(c Change) string {
	switch {
	case c.New.skipped() && c.New.Skipped == DiskFull:
		p.err = cmp.Or(p.err, errDiskFull)
		return errDiskFull.Error()
	case c.Old.skipped():
		return "no checkpoint holds it (" + c.Old.Skipped.String() + ")"
	case c.New.evicted():
		return errEvicted.Error()
	case p.movedFrom(c) != "":
		return "it was moved from " + strings.TrimPrefix(p.movedFrom(c), p.Target.Project()+"/") + ", which no checkpoint holds"
	case c.New.skipped() && c.New.Kind != Special && (c.Old == nil || c.New.Skipped == Torn || (c.Old.Kind == Directory && c.New.Kind == Directory)):
		return "no checkpoint can hold what is there (" + c.New.Skipped.String() + ")"
	case p.Now.HasRoot(c.Path) && c.New.is(File) && hasJournal(c.Path):
		return "it is a database whose journal no checkpoint holds"
	case c.GitDir == "" && c.New.mayBeDatabase() && isLocked(c.Path):
		return whyInUse
	}
	return ""
}

// leave names a change that stays. It passes over those of which the user needs no telling.
func (p *planner) leave(c Change, owner Owner, why string) {
	noLoss := c.Old.is(Special) && c.New == nil
	othersAlone := why == "" && (owner == "" || owner == Later || owner == ByUndo || (c.database == "" && same(c.Old, c.New)))
	// A new directory stands for all that is in it.
	if outer := p.leftWhole[filepath.Dir(c.Path)]; why == "" && !othersAlone && (c.Old == nil || !c.OfFile()) {
		if c.Old == nil && c.New.is(Directory) {
			p.leftWhole[c.Path] = owner
		}
		othersAlone = outer == owner || c.Old != nil
	}
	// Git rewrites its other files with every command.
	matters := c.GitDir == "" || ((why != "" || owner == Uncertain) && (isGitConfig(c) || withinAny(c.gitName(), []string{"hooks", "info/exclude", "info/attributes"})))
	if !noLoss && !othersAlone && matters {
		p.left = append(p.left, Left{c, owner, why})
	}
}

func (p *planner) isFrozen(path string) bool {
	for ; len(p.frozen) > 0 && path != "/"; path = filepath.Dir(path) {
		if p.frozen[path] {
			return true
		}
	}
	return false
}

// identity is what a rename keeps. The inode alone is not enough, because that of a deleted file is used again.
type identity struct {
	kind  Kind
	inode uint64
	mtime int64
}

func (e *Entry) identity() identity {
	if e.evicted() { // Only APFS evicts, and it uses no inode twice. So such a file is known even after an edit.
		return identity{e.Kind, e.Inode, 0}
	}
	return identity{e.Kind, e.Inode, e.Mtime}
}

// movedFrom returns the earlier path of an entry that no checkpoint held there, or "".
func (p *planner) movedFrom(c Change) string {
	if c.New == nil || c.New.skipped() {
		return ""
	}
	if from := cmp.Or(p.unheld[c.New.identity()], p.unheld[identity{c.New.Kind, c.New.Inode, 0}]); from != c.Path {
		return from
	}
	return ""
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// Locate returns the first of some absolute paths that any of some checkpoints has.
func (s *Store) Locate(checkpoints []*Checkpoint, paths ...string) (string, bool) {
	for _, path := range paths {
		for _, c := range checkpoints {
			if s.finder.has(c, path) {
				return path, true
			}
		}
	}
	return "", false
}
