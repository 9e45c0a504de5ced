package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func (w *Workspace) heldStore() held.Store { return held.Store{State: w.store.StateDir()} }

// heldChanges returns the changes to the copy that its sessions have had put back, and that wait for an answer.
func (w *Workspace) heldChanges() ([]held.Entry, error) {
	return w.heldStore().List(func(e held.Entry) bool {
		return within(e.Path, w.Dir) && !e.InEffect && !isGitsOwn(e.Path[len(w.Dir):])
	})
}

// hold marks the steps that must not take effect without a yes. It trusts nothing that happened at the end of a session, which may have been killed.
func (p *Plan) hold(selects func(name string) bool) error {
	c := p.c
	runsLater := c.runsLater()
	p.Committed = slices.DeleteFunc(p.Committed, func(name string) bool { return !runsLater(name) })
	for _, s := range p.Steps {
		if !s.change().OfFile() || same(s.Was, s.Want) || !runsLater(s.Name) {
			continue
		}
		change, err := c.heldChange(c.Origin, s.Name, s.Was, s.Want)
		if err != nil {
			return err
		}
		inCopy := change
		inCopy.Path = filepath.Join(c.Dir, s.Name)
		s.Held = !change.Harmless(table.InProjectAt(change.Path)) && !c.heldStore().WasAccepted(inCopy, c.Created)
	}
	waiting, err := c.heldChanges()
	p.waiting = slices.DeleteFunc(waiting, func(e held.Entry) bool { return !selects(c.relative(e.Path)) })
	return err
}

// Waiting returns the names of the files whose changes were held in the workspace. They come to wait in the project.
func (p *Plan) Waiting() []string { return p.c.namesOf(p.waiting) }

// Held returns the names of the files whose changes wait in the workspace for an answer.
func (c *Comparison) Held() ([]string, error) {
	entries, err := c.heldChanges()
	return c.namesOf(entries), err
}

func (c *Comparison) namesOf(entries []held.Entry) (names []string) {
	for _, e := range entries {
		names = append(names, c.relative(e.Path))
	}
	return names
}

// runsLater returns the test for a name that a session in the project could not have changed without a yes.
func (c *Comparison) runsLater() func(name string) bool {
	rules := &c.session.Policy
	paths := slices.Concat(c.session.Compared, compile.ComparedFiles(c.store.Machine, rules))
	for _, r := range c.Repositories {
		named, _ := c.store.Git().Named(r.ours.Repository, nil) // Git cannot use a config that is broken.
		for _, name := range slices.Concat(named.Configs, named.HookDirs) {
			paths = append(paths, name, c.store.Real(name))
		}
	}
	for path, content := range held.Read(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !within(path, c.Origin) })...) {
		if content.Link != "" {
			paths = append(paths, c.store.Real(path))
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return within(c.Origin, path) })
	return func(name string) bool {
		path := filepath.Join(c.Origin, name)
		// A symlink can take the place of a directory above such a file.
		touches := func(other string) bool { return rules.System.Within(path, other) || rules.System.Within(other, path) }
		inTable := func(name string) bool { return table.IsInProject("/"+name) || table.IsAboveProjectFile("/"+name) }
		return inTable(name) || inTable(strings.ToLower(name)) || slices.ContainsFunc(paths, touches) ||
			rules.Access(policy.Floor, path) != policy.Writable || c.runsInGitDir(name)
	}
}

// runsInGitDir reports whether a file is the config or a hook of a directory that git may take for a repository.
func (c *Comparison) runsInGitDir(name string) bool {
	for _, dir := range []string{filepath.Dir(name), filepath.Dir(filepath.Dir(name))} {
		if head, _ := c.find(c.now, dir+"/HEAD"); head != nil && git.RunsLater(strings.ToLower(c.Dir+"/"+name), strings.ToLower(filepath.Join(c.Dir, dir))) { // The comparison has read it.
			return true
		}
	}
	return false
}

func (c *Comparison) heldChange(root, name string, was, want *checkpoint.Entry) (change held.Change, err error) {
	content := func(e *checkpoint.Entry) *held.Content {
		if is(e, checkpoint.Symlink) {
			return &held.Content{Link: e.Target}
		}
		if !is(e, checkpoint.File) {
			return nil
		}
		data, unread := c.versions.Content(e)
		err = cmp.Or(err, unread)
		return &held.Content{Data: data, Mode: fs.FileMode(e.Mode).Perm()}
	}
	change = held.Change{Path: filepath.Join(root, name), Format: table.InProjectAt("/" + name).Format, Before: content(was), After: content(want)}
	return change, err
}

// submitHeld puts the held steps in the user's queue, and moves the changes that wait in the workspace to the project.
func (p *Plan) submitHeld(session string) (failures error) {
	c := p.c
	for _, s := range p.Steps {
		if s.Held {
			change, err := c.heldChange(c.Origin, s.Name, s.Was, s.Want)
			failures = errors.Join(failures, cmp.Or(err, c.heldStore().Add(change, c.Origin, session)))
		}
	}
	for _, e := range p.waiting {
		change := held.Change{Path: filepath.Join(c.Origin, c.relative(e.Path)), Format: e.Format, Before: e.Before, After: e.After}
		if err := c.heldStore().Add(change, c.Origin, session); err != nil {
			return errors.Join(failures, err)
		}
		failures = errors.Join(failures, c.heldStore().Drop(e))
	}
	return failures
}
