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
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func (w *Workspace) heldStore() held.Store { return held.Store{State: w.store.StateDir()} }

// passedOn has the held changes that an apply has taken from the user's queue, where the project's own now stand for them.
func (w *Workspace) passedOn() held.Store { return held.Store{State: w.path("")} }

// readHeld reads the changes to the copy that its sessions have had put back, and that have had no answer there.
func (c *Comparison) readHeld() error {
	for _, store := range []held.Store{c.passedOn(), c.heldStore()} {
		entries, err := store.List(func(e held.Entry) bool { return within(e.Path, c.Dir) && !e.InEffect && !e.After.IsUnread() })
		if err != nil {
			return err
		}
		for _, e := range entries {
			c.waiting[c.relative(e.Path)] = append(c.waiting[c.relative(e.Path)], e)
		}
	}
	return nil
}

// takeHeld gives a file the changes that wait in the workspace, so that they are merged like any other, and asked for in the project.
// A change that clashes with a later one is passed over.
func (c *Comparison) takeHeld(f *File) error {
	for _, e := range slices.Backward(c.waiting[f.Name]) {
		now, err := c.heldChange(c.Dir, f.Name, nil, f.Theirs)
		if err != nil {
			return err
		}
		like := *cmp.Or(f.Ours, new(newFile(0o644)))
		version := func(content *held.Content) *checkpoint.Entry {
			switch {
			case content == nil:
				return nil
			case content.Link != "":
				return &checkpoint.Entry{Kind: checkpoint.Symlink, Target: content.Link}
			case like.Kind != checkpoint.File:
				like = newFile(uint32(cmp.Or(content.Mode, 0o644)))
			}
			like.Mtime = 0 // No index knows it.
			return c.versions.AddContent(withPermissions(like, like.Mode, content.Mode&0o100 != 0), content.Data)
		}
		if content, err := e.Onto(now.After); err == nil {
			f.Theirs, f.wasHeld = version(content), true
		} else if merged, ok := c.versions.Merge(f.Theirs, version(e.Before), version(e.After)); ok {
			f.Theirs, f.wasHeld = merged, true
		}
	}
	return nil
}

// hold marks the steps that must not take effect without a yes. It trusts nothing that happened at the end of a session, which may have been killed.
func (p *Plan) hold() error {
	c := p.c
	guarded := c.runsLater()
	runsLater := func(name string) bool { return c.waiting[name] != nil || guarded(name) }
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
	return nil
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

// runsInGitDir reports whether a file is the config or a hook of a directory that git may take for a repository, or the HEAD that makes it one.
func (c *Comparison) runsInGitDir(name string) bool {
	if strings.EqualFold(filepath.Base(name), "HEAD") {
		return true
	}
	for _, dir := range []string{filepath.Dir(name), filepath.Dir(filepath.Dir(name))} {
		if git.RunsLater(strings.ToLower(c.Dir+"/"+name), strings.ToLower(filepath.Join(c.Dir, dir))) && c.eitherHas(filepath.Join(dir, "HEAD")) {
			return true
		}
	}
	return false
}

func (c *Comparison) eitherHas(name string) bool {
	theirs, _ := c.find(c.now, name) // The comparison has read it.
	return theirs != nil || safefile.Exists(filepath.Join(c.Origin, name))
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

// submitHeld puts the held steps in the user's queue, in place of those that have waited in the workspace.
// A change that an earlier apply of this workspace has put there gives way to a new one, which includes it.
func (p *Plan) submitHeld(session string) (failures error) {
	c, queue := p.c, p.c.heldStore()
	for _, s := range p.Steps {
		if !s.Held {
			continue
		}
		change, err := c.heldChange(c.Origin, s.Name, s.Was, s.Want)
		earlier, _ := queue.List(func(e held.Entry) bool { // `nd7 status` reports one that is damaged.
			return e.Path == change.Path && e.ID != change.ID() && safefile.Exists(c.applicationPath(e.Session))
		})
		if err == nil {
			err = queue.Add(change, c.Origin, session)
		}
		if err == nil && s.Conflict == "" {
			err = queue.Drop(earlier...)
		}
		failures = errors.Join(failures, err)
	}
	for _, f := range p.files {
		for _, e := range c.waiting[f.Name] {
			if failures == nil && queue.Pending(e.ID) {
				failures = c.passedOn().Add(e.Change, e.Project, e.Session)
			}
			if failures == nil {
				failures = queue.Drop(e)
			}
		}
	}
	return failures
}
