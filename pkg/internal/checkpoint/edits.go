package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Edit replaces one version of a path by another. Either is nil where the path does not exist.
type Edit struct {
	Path      string
	Was, Want *Entry
	// GitDir is the git directory that holds the path, or "".
	GitDir string
}

// Batch is a change to a project that nd7 itself makes. Checkpoints have it as a session, so it can be undone like one.
type Batch struct {
	// Session is the ID of that session, and Command what the user has typed.
	Session, Command string
	// From has the content of each Want.
	From *Store
	// Edits to git's refs and index are made last, in their order.
	Edits []Edit
	Scan  ScanOptions
}

// Apply makes a batch's edits as [Store.Restore] takes steps, but stops at the first that fails. It returns the checkpoint from before them.
func (s *Store) Apply(ctx context.Context, b Batch) (before *Checkpoint, failures []Failure, err error) {
	now, err := s.Scan(ctx, b.Scan)
	if err != nil {
		return nil, nil, err
	}
	now.Session, now.PID, now.Occasion, now.Command = b.Session, os.Getpid(), Start, b.Command
	p := &planner{timeline: &timeline{Store: s}, PlanOptions: PlanOptions{Target: now, Now: now}, want: map[string]*Step{}}
	for i, e := range b.Edits {
		c := Change{Path: e.Path, Old: e.Want, New: p.at(now, e.Path), GitDir: e.GitDir}
		why := p.obstacle(c)
		switch {
		case !now.holds(e.Path):
			why = "no checkpoint of the project covers it"
		case c.New.skipped():
			why = fmt.Sprintf("no checkpoint can hold %s (%s)", c.New.Name, c.New.Skipped)
		case !same(c.New, e.Was):
			return nil, nil, fmt.Errorf("%s: %w", e.Path, ErrChanged)
		case same(e.Was, e.Want):
			continue
		}
		if why != "" {
			return nil, nil, fmt.Errorf("%s: %s", e.Path, why)
		}
		p.want[e.Path] = &Step{Change: c}
		if c.GitDir != "" && !c.IsObject() {
			p.want[e.Path].order = i + 1
		}
	}
	steps := p.steps()
	for i, step := range steps {
		if steps[i].unit = b.Session; step.KeepAs != "" {
			p.left = append(p.left, Left{Change: step.Change, Why: "a directory with other files is in its place; move those away"})
		}
	}
	if len(p.left) > 0 {
		p.err = errors.Join(p.err, fmt.Errorf("%s: %s", p.left[0].Path, p.left[0].Why))
	}
	if p.err != nil {
		return nil, nil, p.err
	}
	b.Scan.Base = now
	failures, err = s.carryOut(ctx, Plan{Now: now, Steps: steps, store: b.From}, b.Scan, Span{Work: Call, Dir: now.Project(), Command: b.Command}, End)
	return now, failures, err
}

// WorkTrees returns the directories that have an entry named .git in a checkpoint, the outer first.
func (s *Store) WorkTrees(c *Checkpoint) (roots []string, err error) {
	m := s.comparer(func(c Change) {
		if c.New.Name == dotGit {
			roots = append(roots, filepath.Dir(c.Path))
		}
	})
	m.wanted = func(path string) bool { return filepath.Base(filepath.Dir(path)) != dotGit }
	err = m.compare(Change{Path: c.Project(), New: c.Roots[0].entry()})
	slices.Sort(roots)
	return roots, err
}
