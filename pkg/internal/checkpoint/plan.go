package checkpoint

import (
	"path/filepath"
	"slices"
	"strings"
)

// Step is a change that an undo reverses: it makes Path as Old has it.
type Step struct {
	Change
	// KeepAs is the name that the present entry is moved to, because no checkpoint holds it. It is "" if one does.
	KeepAs string
}

// Left is a path that an undo leaves as it is, and why.
type Left struct {
	Change
	Why string
}

// The reasons for leaving a path.
const (
	whyLater    = "it was changed after the session ended"
	whyWorktree = "it belongs to another worktree"
)

// Unheld reports whether the path is left only because a checkpoint lacks its content.
func (l Left) Unheld() bool { return l.Why != whyLater && (l.Old.skipped() || l.New.skipped()) }

// Plan is what an undo would do.
type Plan struct {
	Target, Now *Checkpoint
	Steps       []Step
	Left        []Left
}

// planner decides for each change.
type planner struct {
	*Store
	Plan
	// end is nil if every change counts as the session's. known are end and the checkpoints that undos have restored since.
	end   *Checkpoint
	known []*Checkpoint
	paths []string
	// blocked is a directory that cannot be restored, because something in its place is left alone.
	blocked string
	// keepsObjects holds the git directories that keep something new, which may need new objects.
	keepsObjects map[string]bool
	worktrees    map[string]worktrees
	packed       map[packedKey]map[string]string
	// unheld has the path in the target of each entry that noteUnheld has recorded.
	unheld map[identity]string
	err    error
}

// Plan returns the steps from the present state back to a checkpoint of a session, for
// all paths or for some. end is the state in which the session left the project, or nil.
func (s *Store) Plan(session Session, target, end, now *Checkpoint, paths []string) (Plan, error) {
	p := &planner{
		Store: s, Plan: Plan{Target: target, Now: now}, end: end, paths: paths,
		keepsObjects: map[string]bool{}, worktrees: map[string]worktrees{}, packed: map[packedKey]map[string]string{}, unheld: map[identity]string{},
	}
	if end != nil {
		p.known = []*Checkpoint{end}
		for _, c := range session {
			// A checkpoint from after the end has the user's own changes too.
			if restored, err := s.Get(c.Target); err == nil && c.Number > end.Number && c.Target < end.Number {
				p.known = append(p.known, restored)
			}
		}
	}
	for _, pass := range []func(Change){p.noteUnheld, p.decide} {
		if err := s.Compare(target, now, pass); err != nil {
			return Plan{}, err
		}
	}
	p.keepGitWhole()
	p.keepParents()
	return p.Plan, p.err
}

func (p *planner) decide(c Change) {
	selected := len(p.paths) == 0 || slices.ContainsFunc(p.paths, func(path string) bool {
		return within(c.Path, path) || (within(path, c.Path) && c.Old.holds(Directory) && !c.New.holds(Directory))
	})
	if !selected {
		p.keepsObjects[c.GitDir] = true
	}
	if !selected || within(c.Path, p.blocked) || p.sameToGit(c, c.Old, c.New) {
		return
	}
	step := Step{Change: c}
	switch {
	case c.Old.skipped() && c.Old.Kind == Special && c.New == nil:
	case c.Old.skipped():
		p.leave(c, "the checkpoint does not hold it ("+c.Old.Skipped.String()+")")
	case c.New.evicted():
		p.leave(c, errEvicted.Error())
	case p.changedLater(c), p.packedLater(c):
		p.leave(c, whyLater)
	case p.movedFrom(c) != "" && !c.New.skipped():
		p.leave(c, "it was moved from "+strings.TrimPrefix(p.movedFrom(c), p.Target.Project()+"/")+", which the checkpoint does not hold")
	case p.ofAnotherWorktree(c):
		p.leave(c, whyWorktree)
	case c.New.skipped() && c.New.Kind != Special && c.Old == nil:
		p.leave(c, "it is new, and no checkpoint can hold it ("+c.New.Skipped.String()+")")
	case c.New.skipped() && c.New.Kind != Special:
		step.KeepAs = c.Path + ".before-undo"
		fallthrough
	default:
		p.Steps = append(p.Steps, step)
	}
}

func (p *planner) leave(c Change, why string) {
	p.Left = append(p.Left, Left{c, why})
	p.keepsObjects[c.GitDir] = true
	// Nothing can be restored below what is no directory, nor may a directory that stays lose its entries.
	if !c.Old.holds(Directory) || !c.New.holds(Directory) {
		p.blocked = c.Path
	}
}

// changedLater reports whether the present version is neither the session's last nor one that an undo has restored.
func (p *planner) changedLater(c Change) bool {
	if p.end == nil {
		return false
	}
	return !slices.ContainsFunc(p.known, func(known *Checkpoint) bool {
		e, err := p.finder.find(known, c.Path)
		switch {
		case err != nil:
			p.err = err
			return false
		case same(e, c.New), p.sameToGit(c, e, c.New):
			return true
		case known != p.end:
			return false
		// The last two are what an undo that was cut short can leave.
		case c.New == nil:
			return e.skipped() || (c.Old != nil && c.Old.Kind != e.Kind)
		case c.New.holds(Directory) && c.Old.holds(Directory):
			return !e.holds(Directory) || c.New.Mode == e.Mode|0o700 || c.New.Mode == c.Old.Mode|0o700
		case c.New.holds(Directory) && e.holds(Directory):
			return c.New.Mode == e.Mode|0o700
		}
		return e.skipped() && c.New.Ctime <= p.end.Time.UnixNano()
	})
}

// keepParents drops the steps that would remove a directory in which something stays, and
// those that would remove git's objects while a ref, an index or another worktree may need them.
func (p *planner) keepParents() {
	stays := map[string]bool{}
	keep := func(path string) {
		for dir := filepath.Dir(path); !stays[dir]; dir = filepath.Dir(dir) {
			stays[dir] = true
		}
	}
	for _, left := range p.Left {
		if left.New != nil {
			keep(left.Path)
		}
	}
	needed := func(s Step) bool {
		return s.Old == nil && s.IsObject() && (p.keepsObjects[s.GitDir] || p.worktreesOf(s.GitDir).shared)
	}
	for _, s := range p.Steps {
		if needed(s) {
			keep(s.Path)
		}
		entries, _ := p.readTree(s.New) // The comparison has read it already.
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Skipped == Hidden }); i >= 0 {
			keep(s.Path + "/" + entries[i].Name)
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool { return needed(s) || (s.Old == nil && stays[s.Path]) })
	for i, s := range p.Steps {
		if stays[s.Path] && s.New.holds(Directory) && !s.Old.holds(Directory) {
			p.Steps[i].KeepAs = s.Path + ".before-undo"
		}
	}
}

// IsObject reports whether a path is in the object database of a git directory, of a submodule, or of Git LFS.
// The shared part of a split index counts too: it is named by its content, and an index that stays may need it.
func (c Change) IsObject() bool {
	if c.GitDir == "" {
		return false
	}
	parts := strings.Split(c.Path[len(c.GitDir):], "/")
	i := slices.IndexFunc(parts, func(part string) bool { return part == "objects" || strings.HasPrefix(part, "sharedindex.") })
	return i >= 0 && !slices.Contains(parts[:i], "refs")
}

// Locate returns the first of some absolute paths that either of two checkpoints has.
func (s *Store) Locate(target, now *Checkpoint, paths ...string) (string, bool) {
	for _, path := range paths {
		for _, c := range []*Checkpoint{target, now} {
			if e, _ := s.finder.find(c, path); e != nil { // A damaged store fails the plan too.
				return path, true
			}
		}
	}
	return "", false
}
