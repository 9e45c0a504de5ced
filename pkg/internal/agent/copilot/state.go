package copilot

import "github.com/nd7-dev/nd7/pkg/internal/agent"

const (
	// configName is Copilot CLI's own state: its logins, and also the folders that it trusts and its plugins.
	configName   = "config.json"
	settingsName = "settings.json"
	// approvalsName holds the answers that the user has told it to remember.
	approvalsName = "permissions-config.json"
	sessionsName  = "session-state"
)

// state classifies what Copilot CLI keeps in its directory.
func state(h agent.Host, f *agent.Files) {
	f.Divide = func(p agent.Project, f *agent.Files) { divide(h, p, f) }
	f.Contents = agent.Contents{
		Listed:   true,
		DataDirs: []string{sessionsName, "logs", "mcp-oauth-config", "mcp-secrets"},
		// The database is an index of the sessions. SQLite creates and removes the
		// files beside it, so sharing it by one mount for each would damage it.
		Transient: []string{
			"session-store.db", "session-store.db-wal", "session-store.db-shm", "plugin-data", "ide", "restart", "crash-context",
			"command-history-state.json", "command-history-state",
		},
		Copies: f.Copies(configName, settingsName, approvalsName),
	}
}
