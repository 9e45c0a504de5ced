package series

import (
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
	return s
}
