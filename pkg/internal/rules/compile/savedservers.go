package compile

import (
	"cmp"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
)

// SavedServers are the servers in an agent's state file. Sessions write that file too, so a ledger says which are the user's.
type SavedServers struct {
	ledger.Ledger
	read func() []agent.Server
}

// Entries returns the servers as they are now, in the ledger's form.
func (s SavedServers) Entries() (entries []string) {
	for _, server := range s.read() {
		entries = append(entries, ledgerEntry(server))
	}
	return entries
}

func ledgerEntry(s agent.Server) string { return s.Project + "\x00" + s.Address + s.Definition }

// findSavedServers holds in every network mode, since any session can write what a later one reads.
func (b *builder) findSavedServers() {
	if files := b.stateOwner().Files(b.AgentHost()); files.Servers != nil {
		b.SavedServers = &SavedServers{ledger.For(b.StateDir(), b.Real(cmp.Or(files.StateFile, files.Dir))), files.Servers}
	}
}

// savedServers returns those that the agent uses in this project: the user's, and those that a session may have saved.
func (b *builder) savedServers() (users, others []agent.Server) {
	if b.SavedServers == nil || b.options.Agent == nil {
		return nil, nil
	}
	servers, project := b.SavedServers.read(), b.agentProject()
	isUsers := b.SavedServers.Users()
	for _, s := range servers {
		switch {
		case s.Project != "" && !project.Has(s.Project):
		case isUsers(ledgerEntry(s)):
			users = append(users, s)
		default:
			others = append(others, s)
		}
	}
	return users, others
}
