package opencode

import (
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// xdgDir returns OpenCode's directory in one of the XDG directories.
func xdgDir(h agent.Host, variable, usual string) string {
	if base := h.Env.Get(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "opencode")
	}
	return filepath.Join(h.Home, usual, "opencode")
}

func state(h agent.Host, f *agent.Files) {
	f.Dir, f.Below = xdgDir(h, dataVar, ".local/share"), "opencode"
	f.MoreDirs = []string{xdgDir(h, stateVar, ".local/state")}
	f.Contents = agent.Contents{
		Transient: []string{databaseName, databaseName + "-wal", databaseName + "-shm"},
		Remade:    []string{"*"},
		Copies:    append(f.Data("mcp-auth.json"), agent.Copy{Name: authName, Real: f.In(authName)}),
	}
	f.Keep = func(store string, f *agent.Files) { keep(h, store, f) }
}

const authName = "auth.json"

// readLogins returns the entries of that file, by provider.
func readLogins(file string) (logins map[string]struct{}) {
	agent.LoadJSON(file, &logins)
	return logins
}
