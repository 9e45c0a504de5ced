package checkpoint

import (
	"cmp"
	"slices"
	"time"
)

// Owner says whose a change is. It is an estimate from the session's spans and the files' times.
type Owner string

// The owners.
const (
	BySession Owner = "session"
	// ByUser changed while the session was idle, and Later after it had ended.
	ByUser Owner = "user"
	Later  Owner = "later"
	// Uncertain overlaps only background work, a call in another worktree, or the calls of two sessions.
	Uncertain Owner = "uncertain"
	ByOther   Owner = "other-session"
	// ByRunning is another session that still runs.
	ByRunning Owner = "running-session"
	ByUndo    Owner = "undo"
	// WithCheckout is only in a plan. It is a change of the session's that a branch, a merge or a rebase of the user's rests on.
	WithCheckout Owner = "checkout"
)

// MayBeSessions reports whether a change stays although the session may have made it.
func (o Owner) MayBeSessions() bool { return o == Uncertain || o == WithCheckout }

// claim is how well a span accounts for a change.
type claim int

const (
	noClaim claim = iota
	// possible is background work, or a call in another worktree.
	possible
	// general is a program that is always at work, and particular one call.
	general
	particular
)

// cause is when and by whom a change was made.
type cause struct {
	window int
	owner  Owner
	// undoTarget is the point to which an undo went back, or -1 if that lies before the first.
	undoTarget int
	ctime      int64
}

// clockTick is how far a ctime can lag behind the clock.
const clockTick = 20 * time.Millisecond

// causeOf estimates who has made a change to a path in a worktree, or in none. ctime is that of the change, or 0 if it is not known.
// With removal it is only that of the last change to what held the path.
func (w *window) causeOf(path, worktree string, ctime int64, removal bool) cause {
	from, to := time.Unix(0, ctime), time.Unix(0, ctime)
	switch {
	case ctime == 0:
		from, to = w.since, w.to.Time.Add(slowWrite)
	case ctime%int64(time.Second) == 0: // A few file systems count in steps of up to two seconds.
		to = to.Add(2 * time.Second)
	}
	from, to = latest(from, w.since), latest(to, w.since)
	for _, span := range w.own.spans {
		if before := w.numbered[span.ID]; span.Work == Undoing && span.overlaps(from, to) && before != nil && !before.Time.After(w.from.Time) {
			target := slices.IndexFunc(w.points, func(c *Checkpoint) bool { return c.Number == before.Target })
			return cause{w.index, ByUndo, target, ctime}
		}
	}
	return cause{window: w.index, owner: w.ownerOf(path, worktree, from, to, ctime == 0 || w.gap, removal), ctime: ctime}
}

func (w *window) ownerOf(path, worktree string, from, to time.Time, vague, removal bool) Owner {
	mine := w.claimOf(w.own, path, worktree, from, to)
	theirs, other := noClaim, ByOther
	for _, a := range w.others {
		c := w.claimOf(a, path, worktree, from, to)
		if a.running && c > noClaim && c >= mine && mine < general {
			return ByRunning
		}
		if c > theirs && a.running {
			other = ByRunning
		}
		theirs = max(theirs, c)
	}
	switch {
	case !w.from.Time.Before(w.end) || from.After(w.end):
		return Later
	case theirs >= general && theirs > mine:
		return other
	case mine >= general && mine > theirs && (!vague || w.own.isProgram):
		return BySession
	case removal && !vague && theirs < general && w.isNamed(path, to):
		return BySession
	case mine > noClaim:
		return Uncertain
	}
	// A time is that of the last change to a file, to a directory or to all of git's refs, and can hide a call's before it.
	switch earlier := w.claimOf(w.own, path, worktree, w.since, to); {
	case earlier == noClaim, earlier == possible && !removal && !vague:
		return ByUser
	case earlier == particular && !vague && slices.ContainsFunc(w.own.spans, func(s Span) bool { return s.Work == Call && s.overlaps(from, to) }):
		return BySession
	}
	return Uncertain
}

// isNamed reports whether one of the session's calls in the window, up to some time, names a path or a directory above it in its worktree.
func (w *window) isNamed(path string, to time.Time) bool {
	return slices.ContainsFunc(w.own.spans, func(span Span) bool {
		return span.Work == Call && span.overlaps(w.since, to) && slices.ContainsFunc(w.namesOf(span).paths, func(named string) bool {
			return within(path, named) && !within(span.Dir, named)
		})
	})
}

func (w *window) claimOf(a activity, path, worktree string, from, to time.Time) (best claim) {
	if !a.scope.holds(path) {
		return noClaim
	}
	for _, span := range a.spans {
		named := func(file string) bool { return within(path, file) || within(file, path) }
		switch {
		case span.Work == Undoing || !span.overlaps(from, to) || (len(span.Files) > 0 && !slices.ContainsFunc(span.Files, named)):
		// The call has overtaken the checkpoint that was to save the user's version.
		case a.isOwn && span.Fresh[path] > w.since.UnixNano():
			return possible
		case span.Work == Call && (len(span.Files) > 0 || w.worksIn(a, span, worktree)):
			return particular
		case span.Work == Program && (worktree == "" || a.scope.covers(worktree)):
			best = general
		case span.Work == Background || a.isOwn:
			best = max(best, possible)
		}
	}
	return best
}

// worksIn reports whether a call ran in a worktree, or names a path in it. Every call can reach what is in none.
func (w *window) worksIn(a activity, span Span, worktree string) bool {
	return worktree == "" || worktree == cmp.Or(w.worktreeOf(span.Dir), a.scope.Repository) || w.namesOf(span).worktrees[worktree]
}

// names are the paths that a call names, and their worktrees.
type names struct {
	paths     []string
	worktrees map[string]bool
}

func (w *window) namesOf(span Span) names {
	key := spanKey{span.ID, span.Begin}
	n, known := w.names[key]
	if !known {
		n = names{span.Named(), map[string]bool{}}
		for _, path := range n.paths {
			n.worktrees[w.worktreeOf(path)] = true
		}
		w.names[key] = n
	}
	return n
}

// spanKey tells the spans of all sessions apart.
type spanKey struct {
	id    int
	begin time.Time
}

func (s Span) overlaps(from, to time.Time) bool { return !s.Begin.After(to) && !s.End.Before(from) }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
