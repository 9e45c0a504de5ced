package series

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// scope returns what the session can change of the project and its git directory.
func (c *Series) scope(p *policy.Policy) checkpoint.Scope {
	s := checkpoint.Scope{Roots: []checkpoint.Root{{Path: p.Project}}, Repository: c.RepositoryRoot(p.Project)}
	if s.Repository != "" {
		repo := git.At(s.Repository)
		s.Excludes = c.Git().ExcludeFiles(repo)
		if repo.Verified() {
			s.GitDir = repo.CommonDir
		}
	}
	if s.GitDir != "" && !p.System.Within(s.GitDir, p.Project) && p.Access(policy.Floor, s.GitDir) == policy.Writable {
		s.Roots = append(s.Roots, checkpoint.Root{Path: s.GitDir})
	}
	s.Hide(p)
	for _, path := range s.Hidden {
		if _, err := os.Lstat(path); err == nil {
			c.hiddenAtStart = append(c.hiddenAtStart, path)
		}
	}
	return s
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
