package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Plan is what an apply would do to the project.
type Plan struct {
	// Moves say what happens to each repository that gets commits.
	Moves []Move
	// Steps are in the order of their names.
	Steps []*Step
	// Left has each name once.
	Left []Left
	// Committed are the files that run later and that the commits change.
	Committed []string

	c *Comparison
	// files are those that count as applied afterwards.
	files []*File
	// gitEdits follow the steps.
	gitEdits []checkpoint.Edit
	// waiting are changes that were held in the workspace, and wait for an answer.
	waiting []held.Entry
}

// Step gives a path of the project another version.
type Step struct {
	Name      string
	Was, Want *checkpoint.Entry
	// Merged is true if both sides have changed it. Conflict says how they clash, and is "" if they do not.
	Merged   bool
	Conflict string
	// Held is true if it runs later, and so waits for the user's yes.
	Held bool
}

// How says what becomes of the file.
func (s *Step) How() checkpoint.How { return s.change().How() }

// OfFile is false if the step only makes, removes or changes a directory.
func (s *Step) OfFile() bool { return s.Conflict != "" || s.change().OfFile() }

func (s *Step) change() checkpoint.Change { return checkpoint.Change{Old: s.Was, New: s.Want} }

// Plan plans to apply everything, or only the files at and below some relative names, without the commits.
func (c *Comparison) Plan(names []string) (*Plan, error) {
	p := &Plan{c: c}
	selects := func(name string) bool {
		return len(names) == 0 || slices.ContainsFunc(names, func(dir string) bool { return within(name, dir) })
	}
	for _, f := range c.Files {
		// To name a directory is not to ask for all that git ignores in it.
		named := f.Left.Optional && slices.ContainsFunc(names, func(name string) bool { return within(f.Name, name) && within(name, f.Left.Name) })
		switch {
		case !selects(f.Name):
		case f.Left.Why == "" || named:
			p.files = append(p.files, f)
		case f.Pending():
			p.leave(f.Left)
		}
	}
	if err := p.mergeFiles(); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		for _, r := range c.Repositories {
			if err := p.mergeCommits(r); err != nil {
				return nil, err
			}
		}
		p.Left = append(p.Left, c.History()...)
	}
	if err := p.hold(selects); err != nil {
		return nil, err
	}
	for _, name := range names {
		changed := slices.ContainsFunc(c.Files, func(f *File) bool { return within(f.Name, name) })
		if e, _ := c.find(c.now, name); e == nil && !changed && len(p.waiting) == 0 { // The comparison has read it.
			return nil, fmt.Errorf("the workspace %s has no %q", c.Name, name)
		}
	}
	return p, nil
}

func (p *Plan) leave(left Left) {
	i := slices.IndexFunc(p.Left, func(other Left) bool { return other.Name == left.Name })
	if i < 0 {
		p.Left = append(p.Left, left)
	}
}

// History returns the history that no apply brings.
func (c *Comparison) History() (left []Left) {
	for _, name := range c.newRepositories {
		left = append(left, Left{Name: filepath.Join(name, git.DotGit), Why: "git's own files never come along"})
	}
	for _, r := range c.Repositories {
		for _, ref := range r.stranded {
			left = append(left, Left{Name: filepath.Join(r.Name, ref), Why: "it has commits that the workspace has not checked out"})
		}
	}
	return left
}

// Conflict is a file in which the two sides clash.
type Conflict struct{ Name, Why string }

// Conflicts returns those of the files, and then any others of the commits.
func (p *Plan) Conflicts() (all []Conflict) {
	for _, s := range p.Steps {
		if s.Conflict != "" {
			all = append(all, Conflict{s.Name, s.Conflict})
		}
	}
	for _, m := range p.Moves {
		for _, name := range m.conflicts {
			if !slices.ContainsFunc(all, func(c Conflict) bool { return c.Name == name }) {
				all = append(all, Conflict{name, "the commits of both have changed it"})
			}
		}
	}
	return all
}

// Empty reports whether the plan changes nothing.
func (p *Plan) Empty() bool {
	return len(p.Moves)+len(p.waiting) == 0 && !slices.ContainsFunc(p.Steps, (*Step).OfFile)
}

// Applied is the outcome of an apply.
type Applied struct {
	// Before is the project's checkpoint from before it.
	Before *checkpoint.Checkpoint
	// Failures has the step at which it stopped, if it did.
	Failures []checkpoint.Failure
}

// Apply carries the plan out. If the result has no checkpoint, nothing has changed.
func (p *Plan) Apply() (a Applied, err error) {
	c := p.c
	id := (&session.Record{Began: time.Now(), PID: os.Getpid()}).ID()
	project, err := c.store.Checkpoints().Open(c.ctx, c.Origin)
	if err != nil {
		return a, err
	}
	defer project.Close()
	doubtful := c.path(applicationName(doubtfulPrefix, id))
	if err := p.record(doubtful); err != nil {
		return a, err
	}
	batch := checkpoint.Batch{Session: id, Command: "nd7 workspace apply " + c.Name, From: c.versions}
	batch.Scan = checkpoint.ScanOptions{Scope: series.ProjectScope(c.store.Machine, &c.session.Policy)}.WithSpareRoom(c.limits)
	for _, s := range p.Steps {
		if !s.Held {
			batch.Edits = append(batch.Edits, checkpoint.Edit{Path: filepath.Join(c.Origin, s.Name), Was: s.Was, Want: s.Want})
		}
	}
	batch.Edits = append(batch.Edits, p.gitEdits...)
	before, failures, err := project.Apply(c.ctx, batch)
	if err != nil {
		return a, errors.Join(err, os.Remove(doubtful))
	}
	if a = (Applied{before, failures}); len(failures) > 0 {
		return a, nil
	}
	if err := errors.Join(p.submitHeld(id), p.recordBranches()); err != nil {
		return a, err
	}
	return a, os.Rename(doubtful, c.path(applicationName(completePrefix, id)))
}

// record keeps the workspace's present state as the base of the files that are about to be applied.
func (p *Plan) record(path string) error {
	c := p.c
	c.now.Occasion = checkpoint.Base
	if err := c.versions.Save(c.now); err != nil {
		return err
	}
	a := application{Base: c.now.Number, Files: map[string]replacement{}}
	for _, f := range p.files {
		a.Files[strconv.Quote(f.Name)] = replacement{f.Ours.Digest(), f.Ours.Digest()}
	}
	for _, s := range p.Steps {
		if _, applies := a.Files[strconv.Quote(s.Name)]; applies {
			a.Files[strconv.Quote(s.Name)] = replacement{s.Was.Digest(), s.Want.Digest()}
		}
	}
	return errors.Join(c.versions.Sync(c.now), writeJSON(path, a))
}
