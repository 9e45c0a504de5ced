package checkpoint

import (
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
	spans                                     []Span
	isOwn, isProgram, running, hasCheckpoints bool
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
	// worktrees has that of each directory, and named those that each command names.
	worktrees map[string]string
	named     map[string]map[string]bool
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
		w := &window{timeline: t, index: i, from: t.points[i], to: to, since: latest(to.Since, t.points[i].Time), worktrees: map[string]string{}, named: map[string]map[string]bool{}}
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
	sessions := t.Sessions()
	for _, session := range sessions {
		running := slices.ContainsFunc(r.Running, func(other Running) bool { return other.ID == session[0].Session })
		end := session.endTime(running, sessions)
		if end.Before(t.points[0].Time) && session[0].Session != r.Session[0].Session {
			continue
		}
		a, err := t.activityOf(session, running, end)
		if err != nil {
			return err
		}
		if a.isOwn = session[0].Session == r.Session[0].Session; a.isOwn {
			t.own, t.end = a, end
		} else {
			t.others, t.starts = append(t.others, a), append(t.starts, session[0])
		}
	}
	for _, other := range r.Running { // These keep no checkpoints here, so all that is known is where they work.
		if !slices.ContainsFunc(sessions, func(s Session) bool { return s[0].Session == other.ID }) {
			span := Span{Work: Program, Begin: other.Began, End: never, Dir: other.Project, Files: []string{other.Project}}
			t.others = append(t.others, activity{spans: []Span{span}, running: true})
		}
	}
	return nil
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
	a := activity{running: running, hasCheckpoints: true}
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

// covers reports whether a checkpoint has a path, or the files of a worktree.
func (c *Checkpoint) covers(worktree string) bool {
	return worktree == c.Repository || slices.ContainsFunc(c.Roots, func(r Root) bool { return within(worktree, r.Path) })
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
		if began := start.Time.UnixNano(); began < c.ctime && start.Time.After(w.since) && start.covers(c.Path) {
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
