package supervisor

import (
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// scope returns what the session can change of the project and its git directory.
func (c *checkpointer) scope() checkpoint.Scope {
	p := &c.record.Policy
	s := checkpoint.Scope{Roots: []checkpoint.Root{{Path: p.Project}}, Repository: c.Host.RepositoryRoot(p.Project)}
	if s.Repository != "" {
		repo, _ := git.Find(s.Repository) // The policy has warned of any error.
		s.GitDir = repo.Dir
		s.Excludes = []string{c.globalExcludes()}
	}
	if s.GitDir != "" {
		s.Excludes = append(s.Excludes, filepath.Join(s.GitDir, "info", "exclude"))
	}
	if s.GitDir != "" && !p.System.Within(s.GitDir, p.Project) && p.Access(policy.Floor, s.GitDir) == policy.Writable {
		s.Roots = append(s.Roots, checkpoint.Root{Path: s.GitDir})
	}
	for _, rule := range p.Rules {
		inside := slices.ContainsFunc(s.Roots, func(root checkpoint.Root) bool { return p.System.Within(rule.Path, root.Path) })
		if inside && (rule.Kind == policy.Hide || rule.Kind == policy.Seal) && p.Access(policy.Floor, rule.Path) == policy.Hidden {
			s.Hidden = append(s.Hidden, rule.Path)
		}
	}
	return s
}

func (c *checkpointer) globalExcludes() string {
	data, _ := safefile.Read(c.Host.Real("~/.gitconfig"), git.MaxConfigSize) // Most users name no such file.
	if file := git.Value(data, "core", "excludesfile"); file != "" {
		return c.Host.Real(file)
	}
	if dir := c.Host.Env.Get("XDG_CONFIG_HOME"); dir != "" {
		return c.Host.Real(dir + "/git/ignore")
	}
	return c.Host.Real("~/.config/git/ignore")
}

// trustedGit returns the first git on PATH that the session could not have written, or "".
func (c *checkpointer) trustedGit() string {
	p, err := c.follower.policy()
	if err != nil {
		return ""
	}
	git := secret.Find(c.Host.TrustedEnv(p), "git")
	if git == "" || p.Access(policy.Command, c.Host.Real(git)) == policy.Writable {
		return ""
	}
	return git
}
