package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// unprotected returns the files that run later and that the kernel cannot keep from the session.
// Those that only an attack would create are unwanted, and the others are to be watched.
func unprotected(plan *compile.Result) (watched, unwanted []string) {
	p := &plan.Policy
	b := backend.For(p)
	if b.ProtectsMissing {
		return watched, nil
	}
	for _, region := range p.Regions(policy.Floor) {
		protected := region.Guarded && region.Access < policy.Writable
		if !b.ProtectsExisting {
			protected = protects(p, region.Path)
		}
		if !protected || region.Outer != policy.Writable {
			continue
		}
		isGitFile := slices.Contains(plan.GitFiles, region.Path)
		if isGitFile {
			makeProtectable(b, region.Path)
		}
		missing := !safefile.Exists(region.Path)
		name, linked := filepath.Base(region.Path), git.IsLinked(filepath.Dir(region.Path))
		switch {
		case b.ProtectsExisting && (!missing || region.Make):
		case missing && isGitFile && name == "commondir" && !linked:
			unwanted = append(unwanted, region.Path)
		case missing && isGitFile && name == "config.worktree": // It is judged by its content.
		case linked && (name == "HEAD" || name == "index"): // These run nothing.
		default:
			watched = append(watched, region.Path)
		}
	}
	return watched, unwanted
}

func protects(p *policy.Policy, path string) bool {
	return slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool { return rule.Kind == policy.Protect && rule.Path == path })
}

// makeProtectable creates a missing hooks directory or config.worktree, so that a mount can protect it. Git takes
// an empty one as it takes none. With config.worktree protected, git sparse-checkout fails before it changes anything.
func makeProtectable(b backend.Backend, path string) {
	// If either call fails, the path exists already or is watched.
	switch name := filepath.Base(path); {
	case !b.Mounts:
	case name == "hooks":
		_ = os.Mkdir(path, 0o777)
	case name == "config.worktree":
		_ = safefile.Create(path, "")
	}
}

// changes collects the changes to files that run later, and lists them at the end.
type changes struct {
	teller
	project string
	found   []watch.Change
	// comparisons each return what has changed in something that is watched.
	comparisons []func() []watch.Change
}

// watch notes the state of some paths, to compare it with their last.
func (c *changes) watch(paths ...string) {
	c.watchState(func() watch.Snapshot { return watch.Take(paths) })
}

func (c *changes) watchState(take func() watch.Snapshot) {
	before := take()
	c.comparisons = append(c.comparisons, func() []watch.Change { return take().Since(before) })
}

// add reports whether a change is new.
func (c *changes) add(change watch.Change) bool {
	known := slices.Contains(c.found, change)
	if !known {
		c.found = append(c.found, change)
	}
	return !known
}

// alert tells of a file at once, because editors run git all the time.
func (c *changes) alert(path string) {
	if c.add(watch.Change{Path: path, How: watch.Changed}) {
		c.Printf("%s has changed, and can make git run a program outside the sandbox; if you did not change it, look at it before you run git there", c.name(path))
	}
}

// movedAside is told a file's new path, or else its path and why it could not be moved.
func (c *changes) movedAside(path string, err error) {
	if err == nil && len(c.found) < maxListed {
		c.add(watch.Change{Path: path, How: watch.Quarantined})
	} else if err != nil && c.add(watch.Change{Path: path, How: watch.Created}) {
		c.Printf("%s can make git run a program outside the sandbox, and cannot be moved aside: %v", path, err)
	}
}

func (c *changes) finish() {
	all := c.found
	for _, compare := range c.comparisons {
		all = append(all, slices.DeleteFunc(compare(), func(change watch.Change) bool { return slices.Contains(c.found, change) })...)
	}
	note := ui.Notef("these can run later, outside the sandbox, and changed during the session; look at them first")
	for i, change := range all {
		c.Log.Add(auditlog.Entry{Event: auditlog.Changed, Source: auditlog.ND7, Target: change.Path, Text: string(change.How)})
		name := c.name(change.Path)
		if inProject, err := filepath.Rel(c.project, change.Path); err == nil && filepath.IsLocal(inProject) {
			name = inProject
		}
		if i < maxListed {
			note = note.Hint(fmt.Sprintf("%s: %s", change.How, name))
		}
	}
	if len(all) > maxListed {
		note = note.Hint(fmt.Sprintf("and %d more, which `nd7 log` lists", len(all)-maxListed))
	}
	if len(all) > 0 {
		c.Print(note)
	}
}
