package series

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ProjectScope returns what a session with some policy can change of the project and its git directory.
func ProjectScope(m compile.Machine, p *policy.Policy) checkpoint.Scope {
	s := checkpoint.Scope{Repository: m.RepositoryRoot(p.Project)}
	if s.Repository != "" {
		repo := git.At(s.Repository)
		s.Excludes = m.Git().ExcludeFiles(repo)
		if repo.Verified() {
			s.GitDir = repo.CommonDir
		}
	}
	s.Add(p, p.Project)
	if s.GitDir != "" && !p.System.Within(s.GitDir, p.Project) && p.Access(policy.Floor, s.GitDir) == policy.Writable {
		s.Add(p, s.GitDir)
	}
	return s
}

// scope adds the user's grants.
func (c *Series) scope(p *policy.Policy) checkpoint.Scope {
	s := ProjectScope(c.Machine, p)
	c.addGrants(&s, p)
	if now, err := c.Policy(); err == nil { // It may have a live grant already.
		c.addGrants(&s, now)
	}
	for _, path := range s.Hidden {
		if _, err := os.Lstat(path); err == nil {
			c.hiddenAtStart = append(c.hiddenAtStart, path)
		}
	}
	return s
}

// addGrants makes a root of each path that the user has let the session write, and that no root covers. It returns those paths.
func (c *Series) addGrants(s *checkpoint.Scope, p *policy.Policy) (added []string) {
	// None of the user's work is in these. In a directory for temporary files there can be some, if it is granted by itself.
	worthless := []string{c.StateDir(), "/dev", "/proc", "/sys", c.Real(c.Home + "/.cache"), c.Real(c.Home + "/Library/Caches")}
	temporary := []string{c.Real("/tmp"), c.Real("/var/tmp"), c.Real(cmp.Or(c.Env.Get("TMPDIR"), "/tmp"))}
	// others are the session's own directories, and the caches and the state that presets grant.
	var granted, others []string
	for _, r := range p.InForce(policy.Command) {
		byUser := r.Source.IsUsers()
		switch {
		case r.Kind == policy.Write && byUser && !r.Prefix && p.Shares(policy.Command, r.Path):
			granted = append(granted, r.Path)
		case r.Kind == policy.Write || r.Kind == policy.Private:
			others = append(others, r.Path)
		}
	}
	slices.Sort(granted)
	for _, path := range granted {
		holds := func(dir string) bool { return p.System.Within(path, dir) }
		covered := slices.ContainsFunc(s.Roots, func(r checkpoint.Root) bool {
			return holds(r.Path) && (r.Skipped != checkpoint.TooLarge || r.Path == path)
		})
		if covered || slices.ContainsFunc(worthless, holds) || slices.Contains(temporary, path) || !isFileOrDirectory(path) {
			continue
		}
		s.Add(p, path)
		added = append(added, path)
		for _, other := range slices.Concat(worthless, temporary, others) {
			if other != path && p.System.Within(other, path) && !p.System.Within(other, p.Project) && !s.HasRoot(other) {
				s.Hidden = append(s.Hidden, other)
			}
		}
	}
	return added
}

// isFileOrDirectory is true for a missing path too, which may become one.
func isFileOrDirectory(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || info.IsDir() || info.Mode().IsRegular()
}

// Cover is told of rules that are about to be granted. It returns once a checkpoint holds what they let the session
// write, and says what that lacks. Later checkpoints keep the new roots, since a process keeps a grant that is revoked.
func (c *Series) Cover(rules []policy.Rule) (lack string) {
	if c == nil {
		return ""
	}
	done := make(chan string)
	select {
	case c.jobs <- func(ctx context.Context) { done <- c.cover(ctx, rules) }:
		return <-done
	case <-c.over:
		return ""
	}
}

func (c *Series) cover(ctx context.Context, rules []policy.Rule) (lack string) {
	skips, err := c.takeForGrant(ctx, rules)
	switch {
	case err != nil:
		lack = "undo does not cover a new grant: " + ui.AsNote(err).Text
	case len(skips) > 0:
		lack = "undo does not cover " + DescribeSkips(&checkpoint.Checkpoint{Scope: c.first.Scope, Skips: skips, SkipCount: len(skips)}, namedSkips)
	default:
		return ""
	}
	c.gaps = append(c.gaps, c.report.Logged(lack)) // A prompt does not show it.
	return lack
}

// takeForGrant returns what its checkpoint lacks of the new roots.
func (c *Series) takeForGrant(ctx context.Context, rules []policy.Rule) ([]checkpoint.Skip, error) {
	now, err := c.Policy()
	if err != nil {
		return nil, err
	}
	p, first := *now, *c.first
	p.Grants = slices.Concat(p.Grants, rules)
	added := c.addGrants(&first.Scope, &p)
	if len(added) == 0 {
		return nil, nil
	}
	scope := first.Scope
	scope.Hidden = slices.Concat(c.laterScope().Hidden, first.Hidden[len(c.first.Hidden):])
	store, taken, err := c.take(ctx, checkpoint.Grant, checkpoint.ScanOptions{Scope: scope, Base: c.first, Limit: c.limits.Size})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	taken.Overlapped = true // A command may be running.
	if err := store.Save(taken); err != nil {
		return nil, err
	}
	_ = store.Sync(taken) // It outlasts all but a loss of power without this.
	for i, root := range taken.Roots {
		if slices.Contains(added, root.Path) {
			first.Roots[i] = root
		}
	}
	c.first, c.last, c.since = &first, taken, taken.Time
	return slices.DeleteFunc(slices.Clone(taken.Skips), func(skip checkpoint.Skip) bool {
		holds := func(root string) bool { return p.System.Within(skip.Path, ui.Escape(root)) }
		return holds(p.Project) || !slices.ContainsFunc(added, holds)
	}), nil
}

// laterScope is that of the first checkpoint, without the paths that hidden files have been moved to since.
// A move counts only if the session cannot have made it, since it could otherwise keep any file out of a diff.
// A move to a name that is hidden throughout the project counts too, since the session can create such a file anyway.
func (c *Series) laterScope() checkpoint.Scope {
	s := c.first.Scope
	p, err := c.Policy()
	if err != nil {
		return s
	}
	for _, m := range p.Moves {
		users := slices.Contains(c.hiddenAtStart, m.From) || !p.System.Within(m.From, p.Project)
		hidesName := func(r policy.Rule) bool {
			return strings.HasPrefix(r.Pattern, policy.AnyDepth) && r.Match(p.System, filepath.Join(p.Project, filepath.Base(m.To)), false) != ""
		}
		if (users || slices.ContainsFunc(s.Patterns.Rules, hidesName)) && p.Access(policy.Command, m.From) != policy.Writable && p.AsStarted().Access(policy.Floor, m.To) == policy.Hidden {
			s.Hidden = append(slices.Clip(s.Hidden), m.To)
		}
	}
	return s
}
