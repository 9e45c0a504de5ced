package held

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Set is the changes that one session has had held. It is safe for concurrent use.
type Set struct {
	Store
	// Prompt returns the function that puts entries before the user while the session runs, and
	// waits for the answer. It returns nil if it cannot. It must be set before the session starts.
	Prompt func([]Entry) (wait func())

	report                 *report.Report
	home, project, session string
	began                  time.Time

	mu     sync.Mutex
	items  map[ID]*item
	closed bool
	// applied are the changes that have had a yes, and that their source no longer holds.
	applied []Change
	// prompts counts the calls of Prompt that have not been dealt with.
	prompts sync.WaitGroup
}

// item is an entry with what only its session knows.
type item struct {
	Entry
	// source is what Hold was given, or "".
	source string
	// due is true until the entry has been given to Prompt. earlier is true if another session had it pending already.
	due, earlier bool
}

// NewSet returns the empty set of a session.
func NewSet(store Store, r *report.Report, home, project, session string) *Set {
	noPrompt := func([]Entry) func() { return nil }
	return &Set{Store: store, Prompt: noPrompt, report: r, home: home, project: project, session: session, began: time.Now(), items: map[ID]*item{}}
}

// Hold takes changes that are not in effect, in place of those that their source had before. The next Ask asks for the new ones.
func (s *Set) Hold(source string, changes ...Change) { s.hold(source, true, changes) }

// HoldUntilEnd is Hold for changes that are asked for only when the session ends.
func (s *Set) HoldUntilEnd(source string, changes ...Change) { s.hold(source, false, changes) }

func (s *Set) hold(source string, due bool, changes []Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := map[ID]bool{}
	for _, c := range changes {
		if c, left := s.lessDeclined(c); left {
			id := c.ID()
			current[id] = true
			if s.items[id] == nil {
				s.add(&item{Entry: Entry{Change: c, ID: id}, source: source, due: due})
			}
		}
	}
	for id, it := range s.items {
		if it.source != source || current[id] || s.answered(id, declined, s.began) {
			continue
		}
		delete(s.items, id)
		if s.answered(id, accepted, s.began) {
			s.applied = append(s.applied, it.Change)
		}
		if !it.earlier {
			_ = s.remove(id) // If it stays, the user is asked for a change that the session has undone.
		}
	}
}

// Applied returns the changes to a file that were given to Hold, and have since had a yes.
func (s *Set) Applied(path string) []Change {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.applied), func(c Change) bool { return c.Path != path })
}

// lessDeclined takes out of a change what the user has said no to, and reports whether anything is left.
// A private copy still has that, and it must not ride on a later yes.
func (s *Set) lessDeclined(c Change) (Change, bool) {
	for id, it := range s.items {
		if it.Path != c.Path || !s.answered(id, declined, s.began) {
			continue
		}
		if after, err := it.reversed().Onto(c.After); err == nil {
			c.After = after
		}
	}
	if f, known := formats[c.Format]; known && c.After.isRegular() {
		lines, err := f.lines(c.Before.data(), c.After.Data)
		return c, err != nil || len(lines) > 0
	}
	return c, !c.Before.Equal(c.After)
}

// PutBack takes changes that are in effect, and puts them back at once. The next Ask asks for them.
func (s *Set) PutBack(changes ...Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putBackAll(s.addInEffect(changes))
}

// Doubt takes changes that are in effect and may be the user's own. It asks, and puts them back unless the answer is yes.
// After Close they wait for Finish.
func (s *Set) Doubt(changes ...Change) {
	s.mu.Lock()
	changes = slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		it := s.items[c.ID()]
		return it != nil && it.InEffect && s.Pending(it.ID)
	})
	added := s.addInEffect(changes)
	if !s.closed {
		s.putBackAll(slices.DeleteFunc(slices.Clone(added), func(e Entry) bool { return s.items[e.ID].due }))
	}
	s.mu.Unlock()
	if len(added) > 0 {
		s.Ask()
	}
}

// Leave takes changes that are in effect, and that only the user's no puts back. They are asked for when a session starts or ends.
func (s *Set) Leave(changes ...Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range changes {
		s.add(&item{Entry: Entry{Change: c, ID: c.ID(), InEffect: true, Stays: true}})
	}
}

func (s *Set) addInEffect(changes []Change) (added []Entry) {
	for _, c := range changes {
		it := &item{Entry: Entry{Change: c, ID: c.ID(), InEffect: true}}
		it.due = s.items[it.ID] == nil // The user is not asked again for a change that is made again.
		s.add(it)
		added = append(added, it.Entry)
	}
	return added
}

func (s *Set) add(it *item) {
	it.Project, it.Session, it.Time = s.project, s.session, time.Now()
	it.earlier = s.Pending(it.ID)
	s.items[it.ID] = it
	s.Log(it.Change, "held")
	if err := s.save(it.Entry); err != nil {
		s.report.Print(ui.Notef("cannot keep the session's change to %s: %v", s.name(it.Path), err).Hint("look at that file before you run anything there"))
	}
}

// Log records what has become of a file that runs later.
func (s *Set) Log(c Change, outcome string) {
	how := "changed"
	if c.Before == nil {
		how = "created"
	} else if c.After == nil {
		how = "removed"
	}
	s.report.Log.Add(auditlog.Entry{Event: auditlog.Changed, Source: auditlog.ND7, Target: c.Path, Text: how + " and " + outcome})
}

// putBackAll puts back those of some entries that are still in effect and have had no yes.
func (s *Set) putBackAll(entries []Entry) {
	for _, e := range removalsFirst(entries, func(e Entry) *Content { return e.Before }) {
		it := s.items[e.ID]
		if it == nil || !it.InEffect || it.Stays || s.answered(e.ID, accepted, s.began) || s.answered(e.ID, declined, s.began) {
			continue
		}
		aside, err := s.putBack(&it.Entry)
		delete(s.items, e.ID) // The file may have changed again.
		s.items[it.ID] = it
		if aside != "" {
			s.report.Print(s.report.Logged(s.name(e.Path) + " runs later and cannot be shown or put back, so nd7 has renamed it to " + s.name(aside)))
		}
		if err != nil {
			s.report.Print(s.report.Logged(ui.AsNote(err).Text).Hint("look at it before you run anything there"))
		}
	}
}

// Accepted reports whether the user has said yes to a change since the session began.
func (s *Set) Accepted(c Change) bool { return s.WasAccepted(c, s.began) }

// IsWanted reports whether the user has said yes to a change, or it takes back one that has had no yes, as another session may.
func (s *Set) IsWanted(c Change) bool {
	undone := c.reversed().ID()
	return s.Accepted(c) || s.answered(undone, declined, s.began) || s.Pending(undone)
}

// Ask puts all that is new before the user as one question, and does not wait for the answer.
// If it cannot, it returns a line that tells the user so.
func (s *Set) Ask() (notice string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ""
	}
	due := s.entries(func(it *item) bool { return it.due })
	for _, it := range s.items {
		it.due = false
	}
	if len(due) == 0 {
		return ""
	}
	wait := s.Prompt(due)
	if wait == nil {
		s.putBackAll(due)
		return fmt.Sprintf("nd7: a change to %s that would run outside the sandbox is held; `%s` in another terminal shows it", ui.Count(len(due), "file"), approve)
	}
	s.prompts.Go(func() {
		wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			s.putBackAll(due)
		}
	})
	return ""
}

// entries returns some of those that are pending.
func (s *Set) entries(match func(*item) bool) (entries []Entry) {
	for _, it := range s.items {
		if match(it) && s.Pending(it.ID) {
			entries = append(entries, it.Entry)
		}
	}
	sortEntries(entries)
	return entries
}

// Close ends the prompts of the running session. Any call of Prompt must be about to return.
func (s *Set) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.prompts.Wait()
}

func (s *Set) name(path string) string { return ui.Tilde(path, s.home) }
