package checkpoint

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// Review is a session whose changes are to be told from everyone else's.
type Review struct {
	Session Session
	// Running are all of the user's sessions that run now, in any project.
	Running []Running
}

// Running is a session that runs.
type Running struct {
	ID, Project string
	Began       time.Time
}

// activity is what one session has done. Each span has an end.
type activity struct {
	spans []Span
	// scope is what it could change.
	scope                     Scope
	isOwn, isProgram, running bool
}

// never is the end of what has not ended.
var never = time.Unix(1<<33, 0)

// timeline is a session from one checkpoint to another.
type timeline struct {
	*Store
	// points are the checkpoints in the order in which they were begun, and windows the times between them.
	points  []*Checkpoint
	windows []*window
	own     activity
	others  []activity
	// starts are the first checkpoints of the other sessions.
	starts []*Checkpoint
	// end is when the session ended. For one that was killed, it is when the next began.
	end time.Time
	// numbered has all of the session's checkpoints.
	numbered map[int]*Checkpoint
}

// window is the time between two checkpoints. Its activities have only the spans that can matter in it.
type window struct {
	*timeline
	index    int
	from, to *Checkpoint
	// since is the earliest time at which a change can have been made.
	since time.Time
	// gap is true if checkpoints are missing, so that the session's change to a file can hide the user's.
	gap    bool
	own    activity
	others []activity
	// worktrees has that of each directory.
	worktrees map[string]string
	names     map[spanKey]names
}

func (s *Store) timeline(r Review, first, last *Checkpoint) (*timeline, error) {
	t := &timeline{Store: s, numbered: map[int]*Checkpoint{}, points: r.Session.between(first, last)}
	for _, c := range r.Session {
		t.numbered[c.Number] = c
	}
	if err := t.readActivities(r); err != nil {
		return nil, err
	}
	previous := first.Number
	for i, to := range t.points[1:] {
		w := &window{timeline: t, index: i, from: t.points[i], to: to, since: latest(to.Since, t.points[i].Time), worktrees: map[string]string{}, names: map[spanKey]names{}}
		if to.Number != 0 && !to.ofUndo() {
			w.gap = to.Follows == 0 || to.Follows > previous
			previous = to.Number
		}
		if w.gap {
			w.since = w.from.Time
		}
		until := never
		if i+2 < len(t.points) { // A scan has ended when the next begins.
			until = t.points[i+2].Time.Add(2 * time.Second)
		}
		w.own = t.own.during(w.since, until)
		for _, other := range t.others {
			w.others = append(w.others, other.during(w.since, until))
		}
		t.windows = append(t.windows, w)
	}
	return t, nil
}

// between returns two checkpoints with the session's others between them. A directory that was granted later is in each, as it was first seen.
func (s Session) between(first, last *Checkpoint) []*Checkpoint {
	points := slices.DeleteFunc(slices.Clone(s), func(c *Checkpoint) bool { return !c.Time.After(first.Time) || !c.Time.Before(last.Time) })
	slices.SortStableFunc(points, func(a, b *Checkpoint) int { return a.Time.Compare(b.Time) })
	points = slices.Concat([]*Checkpoint{first}, points, []*Checkpoint{last})
	for i := len(points) - 2; i >= 0; i-- {
		wider := *points[i]
		for _, root := range points[i+1].Roots {
			if !wider.HasRoot(root.Path) {
				wider.Roots = append(slices.Clip(wider.Roots), root)
			}
		}
		points[i] = &wider
	}
	return points
}

// Widen returns a checkpoint with the directories that were granted between it and a later one, as they were first seen.
func (s Session) Widen(first, last *Checkpoint) *Checkpoint { return s.between(first, last)[0] }

func (c *Checkpoint) ofUndo() bool { return c.Occasion == BeforeUndo || c.Occasion == AfterUndo }

func (t *timeline) readActivities(r Review) error {
	now := t.points[len(t.points)-1]
	unknown := map[string]Running{}
	for _, other := range r.Running {
		unknown[other.ID] = other
	}
	for _, store := range append([]*Store{t.Store}, t.neighbours(r.Running)...) {
		sessions := store.Sessions()
		for _, session := range sessions {
			_, running := unknown[session[0].Session]
			delete(unknown, session[0].Session)
			isOwn, end := session[0].Session == r.Session[0].Session, session.endTime(running, sessions)
			if !isOwn && (end.Before(t.points[0].Time) || !session[len(session)-1].overlaps(now.Scope)) {
				continue
			}
			a, err := store.activityOf(session, running, end)
			switch {
			case err != nil:
				return err
			case isOwn:
				a.isOwn, a.scope = true, now.Scope
				t.own, t.end = a, end
			case store == t.Store:
				t.starts = append(t.starts, session[0])
				fallthrough
			default:
				t.others = append(t.others, a)
			}
		}
	}
	for _, other := range unknown { // These keep no checkpoints, so all that is known is their project.
		scope := Scope{Roots: []Root{{Path: other.Project}}, Repository: other.Project}
		if span := (Span{Work: Program, Begin: other.Began, End: never}); scope.overlaps(now.Scope) {
			t.others = append(t.others, activity{spans: []Span{span}, scope: scope, running: true})
		}
	}
	return nil
}

// neighbours returns the stores of the other projects in which a session has run since the first point. Only their lists can be read.
func (t *timeline) neighbours(running []Running) (stores []*Store) {
	dir := Dir(filepath.Dir(t.dir))
	entries, _ := os.ReadDir(string(dir)) // It has this store.
	for _, e := range entries {
		other := &Store{dir: filepath.Join(string(dir), e.Name())}
		list, err := os.Stat(filepath.Join(other.dir, listName))
		runs := slices.ContainsFunc(running, func(r Running) bool { return dir.path(r.Project) == other.dir })
		if err == nil && other.dir != t.dir && (runs || list.ModTime().After(t.points[0].Time.Add(-clockTick))) {
			other.numbers, _ = other.listNumbers() // It may just have been removed.
			stores = append(stores, other)
		}
	}
	return stores
}

func (s Session) endTime(running bool, all []Session) time.Time {
	if end := s.End(); end != nil {
		return end.Time
	}
	if i := slices.IndexFunc(all, func(next Session) bool { return next[0].Number > s.lastOwn() }); i >= 0 && !running {
		return all[i][0].Time
	}
	return never
}

func (s *Store) activityOf(session Session, running bool, end time.Time) (activity, error) {
	spans, err := s.Spans(session[0].Session)
	if !slices.ContainsFunc(spans, func(s Span) bool { return s.Work != Undoing }) { // Format 1 has none.
		spans = append(spans, Span{Work: Program, Begin: session[0].Time})
	}
	a := activity{running: running, scope: session[len(session)-1].Scope}
	// lastSeen is how long the session is known to have run.
	lastSeen := end
	if session.End() == nil && !running {
		lastSeen = session[max(0, slices.IndexFunc(session, func(c *Checkpoint) bool { return c.Number == session.lastOwn() }))].Time
		a.spans = append(a.spans, Span{Work: Background, Begin: lastSeen, End: end})
	}
	for _, span := range spans {
		span.Begin = latest(span.Begin, session[0].Time)
		switch {
		case span.Work == Program:
			span.End, a.isProgram = lastSeen, true
		case span.End.IsZero():
			span.Work, span.End = Background, end
		}
		a.spans = append(a.spans, span)
	}
	return a, err
}

func (a activity) during(from, to time.Time) activity {
	all := a.spans
	a.spans = nil
	for _, span := range all {
		if span.overlaps(from, to) {
			a.spans = append(a.spans, span)
		}
	}
	return a
}

// holds reports whether a path is in one of the roots.
func (s Scope) holds(path string) bool {
	return slices.ContainsFunc(s.Roots, func(r Root) bool { return within(path, r.Path) })
}

// covers reports whether the roots have files of a worktree.
func (s Scope) covers(worktree string) bool { return worktree == s.Repository || s.holds(worktree) }

func (s Scope) overlaps(other Scope) bool {
	return slices.ContainsFunc(s.Roots, func(r Root) bool { return other.holds(r.Path) }) ||
		slices.ContainsFunc(other.Roots, func(r Root) bool { return s.holds(r.Path) })
}

// worktreeOf returns the linked worktree that holds a path at the window's end, or else the project's own, or "".
// A submodule or a nested clone is part of the worktree around it.
func (w *window) worktreeOf(path string) string {
	if path == w.to.Repository {
		return path
	}
	if !filepath.IsAbs(path) || path == "/" {
		return ""
	}
	root, known := w.worktrees[path]
	if !known {
		root = path
		if !isLinked(w.pointer(w.to, path+"/"+dotGit)) {
			root = w.worktreeOf(filepath.Dir(path))
		}
		w.worktrees[path] = root
	}
	return root
}

// isLinked reports whether a git directory has the place of a linked worktree's.
func isLinked(gitDir string) bool { return filepath.Base(filepath.Dir(gitDir)) == "worktrees" }

// commonDirOf returns the git directory that has the refs and objects of another, by any of some checkpoints.
func (s *Store) commonDirOf(gitDir string, at ...*Checkpoint) string {
	if isLinked(gitDir) && slices.ContainsFunc(at, func(c *Checkpoint) bool { return s.finder.has(c, gitDir+"/"+git.CommonDirFile) }) {
		return filepath.Dir(filepath.Dir(gitDir))
	}
	return gitDir
}

// pointer returns the path to which a file of a checkpoint points, or "".
func (s *Store) pointer(c *Checkpoint, file string) string {
	return git.ParsePointer(file, s.finder.read(c, file))
}

// walk calls visit for each change in each window, the oldest first. It looks only at the paths that pass a test.
func (t *timeline) walk(wanted func(path string) bool, visit func(*window, Change, cause)) error {
	comparer := t.comparer(nil)
	comparer.wanted = wanted
	for _, w := range t.windows {
		comparer.since = w.since.Add(-clockTick).UnixNano()
		comparer.visit = func(c Change) {
			worktree := ""
			if c.GitDir == "" {
				worktree = w.worktreeOf(c.dir())
			}
			visit(w, c, w.causeOf(c.Path, worktree, w.narrow(c), c.New == nil))
		}
		if err := comparer.roots(w.from, w.to); err != nil {
			return err
		}
	}
	return nil
}

// narrow returns the time of a change. One that another session found when it began is no later than that, whatever has happened to its directory since.
func (w *window) narrow(c Change) int64 {
	for _, start := range w.starts {
		if began := start.Time.UnixNano(); began < c.ctime && start.Time.After(w.since) && start.holds(c.Path) {
			if e, err := w.finder.find(start, c.Path); err == nil && same(e, c.New) {
				return began - 1
			}
		}
	}
	return c.ctime
}

// Owners returns who has changed each path outside git directories between two checkpoints, in the order of their first changes.
func (s *Store) Owners(r Review, first, last *Checkpoint) (map[string][]Owner, error) {
	t, err := s.timeline(r, first, last)
	if err != nil {
		return nil, err
	}
	owners := map[string][]Owner{}
	return owners, t.walk(nil, func(_ *window, c Change, by cause) {
		if c.GitDir == "" && !slices.Contains(owners[c.Path], by.owner) {
			owners[c.Path] = append(owners[c.Path], by.owner)
		}
	})
}
