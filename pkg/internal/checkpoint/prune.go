package checkpoint

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Limits bound a project's store.
type Limits struct {
	Size int64
	Age  time.Duration
}

// PruneOptions describes a pruning.
type PruneOptions struct {
	Limits
	// Running reports whether a checkpoint's session still runs.
	Running func(*Checkpoint) bool
	// Thorough collects unused objects even if no checkpoint has been removed.
	Thorough bool
	// Patience is how long to wait for other processes to close the store.
	Patience time.Duration
}

// Pruned is the outcome.
type Pruned struct {
	Checkpoints   int
	Before, After int64
}

// Prune removes the sessions that are older than the limit. While the store is over
// half of its size, it then removes the checkpoints in the middle of sessions, and then
// whole sessions, the oldest first. For size it never removes the first or last checkpoint of a
// running session, of the latest that has ended or of the latest that was undone, so no session can evict its own first one.
func (d Dir) Prune(ctx context.Context, project string, o PruneOptions) (Pruned, error) {
	s, err := open(ctx, d.path(project), project, unix.LOCK_EX, o.Patience)
	if err != nil {
		return Pruned{}, err
	}
	defer s.Close()
	before, size := len(s.numbers), s.Size()
	err = s.prune(ctx, o)
	return Pruned{before - len(s.numbers), size, s.Size()}, err
}

func (s *Store) prune(ctx context.Context, o PruneOptions) error {
	ended := slices.DeleteFunc(ByEnd(s.Sessions()), func(session Session) bool { return o.Running(session[0]) })
	var expired, middle []*Checkpoint
	ended = slices.DeleteFunc(ended, func(session Session) bool {
		old := time.Since(session[len(session)-1].Time) > o.Age
		if old {
			expired = append(expired, session...)
		}
		return old
	})
	if len(expired) > 0 || o.Thorough {
		if err := s.remove(ctx, expired); err != nil {
			return err
		}
	}
	// The checkpoint before the latest undo can have the only copy of what that replaced.
	undone := ""
	for _, c := range s.List() {
		if c.Occasion == BeforeUndo {
			undone = c.Session
		}
	}
	older := slices.DeleteFunc(ended[:max(0, len(ended)-1)], func(session Session) bool { return session[0].Session == undone })
	for _, session := range older {
		for _, c := range session {
			if slices.Contains([]Occasion{Prompt, Command, Idle}, c.Occasion) {
				middle = append(middle, c)
			}
		}
	}
	rounds := [][]*Checkpoint{middle}
	// Each round takes half of the sessions that are left, because each collection reads every tree.
	for len(older) > 0 {
		half := (len(older) + 1) / 2
		rounds = append(rounds, slices.Concat(older[:half]...))
		older = older[half:]
	}
	for _, round := range rounds {
		if s.Size() <= o.Size/2 || len(round) == 0 {
			continue
		}
		if err := s.remove(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

// remove forgets some checkpoints, the newest first, and then collects the objects that no other needs.
func (s *Store) remove(ctx context.Context, checkpoints []*Checkpoint) error {
	for _, c := range slices.Backward(checkpoints) {
		if err := s.Forget(c.Number); err != nil {
			return err
		}
	}
	gone := map[string]bool{} // These are the sessions that have no checkpoint left.
	for _, c := range checkpoints {
		gone[c.Session] = true
	}
	collection := s.objects.Collect()
	visited := map[objects.ID]bool{}
	for _, number := range s.numbers {
		c, err := s.Get(number)
		if err == nil {
			delete(gone, c.Session)
			err = s.walk(ctx, c, visited, func(e *Entry) error {
				if e.Kind == Directory {
					collection.Mark(e.ID)
				} else {
					collection.MarkFile(e.content())
				}
				return nil
			})
		}
		// Any other error may pass, and the objects that were not reached may then be needed.
		if err != nil && !errors.Is(err, objects.ErrDamaged) {
			return err
		}
	}
	for session := range gone {
		_ = os.Remove(activityPath(s.dir, session)) // It may have none.
	}
	return collection.Sweep()
}

// walk calls visit for each file and directory that a checkpoint holds, but not below a tree that it has visited.
func (s *Store) walk(ctx context.Context, c *Checkpoint, visited map[objects.ID]bool, visit func(*Entry) error) error {
	var walk func(e *Entry) error
	walk = func(e *Entry) error {
		if e.holds(File) {
			return visit(e)
		}
		if !e.holds(Directory) || visited[e.ID] {
			return ctx.Err()
		}
		visited[e.ID] = true
		t, err := s.readTree(e)
		err = errors.Join(err, visit(&Entry{Kind: Directory, ID: e.ID}))
		for i := range t {
			if inner := walk(&t[i]); err == nil || !errors.Is(inner, objects.ErrDamaged) {
				err = errors.Join(err, inner)
			}
		}
		return err
	}
	var err error
	for _, root := range c.Roots {
		err = errors.Join(err, walk(root.entry()))
	}
	return err
}

// Expire removes the stores in which nothing has been saved for longer than a limit, as those of deleted projects.
func (d Dir) Expire(ctx context.Context, age func(project string) time.Duration, running func(*Checkpoint) bool) {
	entries, _ := os.ReadDir(string(d))
	for _, e := range entries {
		dir := filepath.Join(string(d), e.Name())
		var about info
		list, err := os.Stat(filepath.Join(dir, listName))
		// No limit is under a day.
		if err != nil || time.Since(list.ModTime()) < 24*time.Hour || readJSON(filepath.Join(dir, infoName), &about) != nil || time.Since(list.ModTime()) < age(about.Project) {
			continue
		}
		if s, err := open(ctx, dir, about.Project, unix.LOCK_EX, 0); err == nil {
			if !slices.ContainsFunc(s.List(), running) && !s.hasBase() && os.RemoveAll(filepath.Join(dir, listName)) == nil {
				_ = safefile.RemoveAll(dir) // The next session tries again.
			}
			s.Close()
		}
	}
}

func (s *Store) hasBase() bool {
	return slices.ContainsFunc(s.numbers, func(number int) bool {
		c, err := s.Get(number)
		return err == nil && c.Occasion == Base
	})
}

// RemoveBelow removes the stores of the projects at and below a directory. No session may run in any.
func (d Dir) RemoveBelow(dir string) (failures error) {
	for _, project := range d.Projects() {
		if within(project, dir) {
			failures = errors.Join(failures, safefile.RemoveAll(d.path(project)))
		}
	}
	return failures
}

// Usage returns how many projects have a store, and how many bytes all of them take.
func (d Dir) Usage() (projects int, size int64) {
	stores, _ := os.ReadDir(string(d))
	for _, store := range stores {
		files, _ := os.ReadDir(filepath.Join(string(d), store.Name(), objectsName))
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				size += info.Size()
			}
		}
	}
	return len(stores), size
}
