package vault

import (
	"cmp"
	"net"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/proxy/forge"
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// project tells the proxy which repositories and branches at a code host are the project's own.
type project struct {
	*control.Session
	// dir and repository are the user's own, also if the session works in a workspace. repository is the zero one if there is none.
	dir        string
	repository git.Repository
	atStart    []git.Remote
}

// newProject must be called before the session's program starts.
func newProject(s *control.Session) *project {
	p := &project{Session: s, dir: s.Workspace.InOrigin(s.Project)}
	if root := s.RepositoryRoot(p.dir); root != "" {
		if r := git.At(root); r.Verified() {
			p.repository = r
		}
	}
	p.atStart = p.repository.Remotes()
	return p
}

// remotes follows the user's changes during the session, if the kernel keeps the session from the same file.
func (p *project) remotes() []git.Remote {
	now, err := p.Policy()
	if err != nil || p.Backend.Kind == backend.LandlockOnly || now.Access(policy.Command, p.repository.CommonDir+"/config") == policy.Writable {
		return p.atStart
	}
	return p.repository.Remotes()
}

// Owns is false for a remote that a session has added, although that is saved without a question.
func (p *project) Owns(r forge.Repository) bool {
	rewrites := p.Git().Rewrites(git.Repository{})
	return slices.ContainsFunc(p.remotes(), func(remote git.Remote) bool {
		u, ok := git.ParseURL(rewrites.Apply(remote.URL))
		return ok && forge.RepositoryAt(secret.GitHost(u.Host), u.Path) == r && !ledger.RemotesIn(p.StateDir()).Has(remote)
	})
}

// Branches are shared by a repository's worktrees and workspaces.
func (p *project) Branches(r forge.Repository) forge.Branches {
	return ledger.BranchesIn(p.StateDir(), cmp.Or(p.repository.CommonDir, p.dir), r.String())
}

// overHTTPS returns the git config that leads the ssh URLs of some hosts, which have the form HOST:PORT, to HTTPS.
func (p *project) overHTTPS(addresses []string) string {
	sites := map[string]string{}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		sites[host] = secret.Short(address)
	}
	for _, s := range secret.Services() {
		if site, served := sites[secret.GitHost(s.SSH)]; served {
			sites[s.SSH] = site
		}
	}
	return p.Git().Rewrites(p.repository).OverHTTPS(sites, p.remotes())
}
