package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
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
	// Rewritten are those in which most of the user's uncommitted lines are replaced.
	Rewritten []string

	c *Comparison
	// files are those that count as applied afterwards.
	files []*File
	// gitEdits follow the steps.
	gitEdits []checkpoint.Edit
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
		if !selects(f.Name) {
			continue
		}
		if slices.Contains(names, f.Name) {
			f.resolveDoubt()
		}
		// To name a directory is not to ask for all that git ignores in it.
		if f.Left.Optional && slices.ContainsFunc(names, func(name string) bool { return within(f.Name, name) && within(name, f.Left.Name) }) {
			f.Left = Left{}
		}
		if f.Left.Why == "" {
			p.files = append(p.files, f)
		}
		if f.Left.Why == "" && f.rewritesUsers && f.Pending() {
			p.Rewritten = append(p.Rewritten, f.Name)
		}
	}
	p.Left = Leaving(slices.DeleteFunc(slices.Clone(c.Files), func(f *File) bool { return !selects(f.Name) }))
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
	if err := p.hold(); err != nil {
		return nil, err
	}
	for _, name := range names {
		changed := slices.ContainsFunc(c.Files, func(f *File) bool { return within(f.Name, name) })
		if e, _ := c.find(c.now, name); e == nil && !changed { // The comparison has read it.
			return nil, fmt.Errorf("the workspace %s has no %q", c.Name, name)
		}
	}
	return p, nil
}

// Leaving returns what an apply would leave of some files, with each name once.
func Leaving(files []*File) (all []Left) {
	seen := map[string]bool{}
	for _, f := range files {
		if left, leaves := f.Leaves(); leaves && !seen[left.Name] {
			all, seen[left.Name] = append(all, left), true
		}
	}
	return all
}

// History returns the history that no apply brings.
func (c *Comparison) History() (left []Left) {
	shell := "`nd7 run --workspace " + c.Name + " bash`"
	for _, name := range c.newRepositories {
		left = append(left, Left{Name: filepath.Join(name, git.DotGit), Why: "git's own files never come along"})
	}
	for _, r := range c.Repositories {
		for _, ref := range r.stranded {
			left = append(left, Left{Name: filepath.Join(r.Name, ref), Why: "only the commits that the workspace has checked out are applied; for a shell there, run " + shell})
		}
		if names := r.onlyStaged(); len(names) > 0 {
			left = append(left, Left{Name: filepath.Join(r.Name, git.DotGit, "index"), Why: "it alone has the change to " + strings.Join(ui.Shorten(names, 3), ", ") + "; for a shell there, run " + shell})
		}
	}
	return left
}

// Conflict is a file in which the two sides clash.
type Conflict struct{ Name, Why string }

// Conflicts returns those of the files, and then any others of the commits.
func (p *Plan) Conflicts() (all []Conflict) {
	named := map[string]bool{}
	for _, s := range p.Steps {
		if s.Conflict != "" {
			all, named[s.Name] = append(all, Conflict{s.Name, s.Conflict}), true
		}
	}
	for _, m := range p.Moves {
		for _, name := range m.conflicts {
			if !named[name] {
				all = append(all, Conflict{name, "the commits of both have changed it, and the file is merged already: check it"})
			}
		}
	}
	return all
}

// Empty reports whether the plan changes nothing.
func (p *Plan) Empty() bool {
	return len(p.Moves) == 0 && !slices.ContainsFunc(p.Steps, (*Step).OfFile)
}

// Applied is the outcome of an apply.
type Applied struct {
	// Before is the project's checkpoint from before it.
	Before *checkpoint.Checkpoint
	// Failures has the step at which it stopped, if it did.
	Failures []checkpoint.Failure
}

// Apply carries the plan out. If the result has no checkpoint, nothing has changed.
func (p *Plan) Apply(ctx context.Context) (a Applied, err error) {
	c := p.c
	id := (&session.Record{Began: time.Now(), PID: os.Getpid()}).ID()
	project, err := c.store.Checkpoints().Open(ctx, c.Origin)
	if err != nil {
		return a, err
	}
	defer project.Close()
	record := c.applicationPath(id)
	if err := p.record(record); err != nil {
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
	before, failures, err := project.Apply(ctx, batch)
	if err != nil {
		return a, errors.Join(err, os.Remove(record))
	}
	if a = (Applied{before, failures}); len(failures) > 0 {
		return a, nil
	}
	err = errors.Join(p.submitHeld(id), p.recordBranches())
	for _, m := range p.Moves {
		if m.index != nil {
			_ = m.refresh() // The user's next `git status` does it too.
		}
	}
	return a, err
}

// record keeps the workspace's present state as the base of the files that are about to be applied.
func (p *Plan) record(path string) error {
	c := p.c
	c.now.Occasion = checkpoint.Base
	if err := c.versions.Save(c.now); err != nil {
		return err
	}
	a := application{Base: c.now.Number, Files: map[string]replacement{}}
	for _, f := range slices.DeleteFunc(slices.Clone(p.files), func(f *File) bool { return f.wasHeld || same(f.Base, f.Theirs) }) {
		a.Files[strconv.Quote(f.Name)] = replacement{f.Ours.Digest(), f.Ours.Digest()}
	}
	for _, s := range p.Steps {
		if _, applies := a.Files[strconv.Quote(s.Name)]; applies {
			a.Files[strconv.Quote(s.Name)] = replacement{s.Was.Digest(), s.Want.Digest()}
		}
	}
	return errors.Join(c.versions.Sync(c.now), writeJSON(path, a))
}
