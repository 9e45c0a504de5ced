package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// snapshot returns the state of all that is watched.
func (g *Guard) snapshot() watch.Snapshot {
	s := watch.Take(append(g.unknownAgentEntries(), g.watched...))
	for _, part := range g.plan.WatchedParts {
		s[part.Name] = part.Read()
	}
	return s
}

// findUnprotected sets what is to be watched, with the protected paths that the
// back end cannot protect. It puts those that only an attack would create in missing instead.
func (g *Guard) findUnprotected() {
	g.watched = slices.Clone(g.plan.Watched)
	if g.Backend.ProtectsMissing {
		return
	}
	p := &g.plan.Policy
	for _, region := range p.Regions(policy.Floor) {
		protected := region.Guarded && region.Access < policy.Writable
		if !g.Backend.ProtectsExisting {
			protected = slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool { return rule.Kind == policy.Protect && rule.Path == region.Path })
		}
		if !protected || region.Outer != policy.Writable {
			continue
		}
		isGitFile := slices.Contains(g.plan.GitFiles, region.Path)
		if isGitFile {
			g.makeProtectable(region.Path)
		}
		_, err := os.Lstat(region.Path)
		name, linked := filepath.Base(region.Path), git.IsLinked(filepath.Dir(region.Path))
		switch {
		case g.Backend.ProtectsExisting && (err == nil || region.Make):
		case err != nil && isGitFile && name == "commondir" && !linked:
			g.missing = append(g.missing, region.Path)
		case err != nil && isGitFile && name == "config.worktree": // The gitWatcher judges it by its content.
		case linked && (name == "HEAD" || name == "index"): // These run nothing.
		default:
			g.watched = append(g.watched, region.Path)
		}
	}
}

// makeProtectable creates a missing hooks directory or config.worktree, so that a mount can protect it. Git takes
// an empty one as it takes none. With config.worktree protected, git sparse-checkout fails before it changes anything.
func (g *Guard) makeProtectable(path string) {
	if !g.Backend.ProtectsExisting || g.Backend.ProtectsMissing {
		return
	}
	// If either call fails, the path exists already or is watched.
	switch name := filepath.Base(path); {
	case name == "hooks":
		_ = os.Mkdir(path, 0o777)
	case name == "config.worktree":
		_ = safefile.Create(path, "")
	}
}

// maxListed bounds a list in a message.
const maxListed = 30

func (g *Guard) reportChanges(changes []watch.Change) {
	if len(changes) == 0 {
		return
	}
	for _, c := range changes {
		g.report.Log.Add(auditlog.Entry{Event: auditlog.Changed, Source: auditlog.ND7, Target: c.Path, Text: string(c.How)})
	}
	note := ui.Notef("these can run later, outside the sandbox, and changed during the session; look at them first")
	for _, c := range changes[:min(len(changes), maxListed)] {
		name := ui.Tilde(c.Path, g.Home)
		if inProject, err := filepath.Rel(g.plan.Policy.Project, c.Path); err == nil && filepath.IsLocal(inProject) {
			name = inProject
		}
		note = note.Hint(fmt.Sprintf("%s: %s", c.How, name))
	}
	if len(changes) > maxListed {
		note = note.Hint(fmt.Sprintf("and %d more, which `nd7 log` lists", len(changes)-maxListed))
	}
	g.report.Print(note)
}

// Unwanted returns the files that must be moved aside if they appear.
func (g *Guard) Unwanted() []string { return g.missing }

// OnUnwanted is told of each of them that has appeared.
func (g *Guard) OnUnwanted(path string, err error) {
	c := watch.Change{Path: path, How: watch.Quarantined}
	if err != nil {
		c.How = watch.Created
	}
	if len(g.moved) >= maxListed || slices.Contains(g.moved, c) {
		return
	}
	g.moved = append(g.moved, c)
	if err != nil {
		g.report.Printf("%s can make git run a program outside the sandbox, and cannot be moved aside: %v", c.Path, err)
	}
}
