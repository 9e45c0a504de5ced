package copilot

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
)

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
	config := f.In(configName)
	f.Watched = []agent.WatchedPart{{Name: "the trusted folders, plugins and settings in " + config, Read: func() string { return guardedConfig(config) }}}
	copyOf := func(name string, filter func(string, json.RawMessage) filesync.Verdict) agent.Copy {
		return agent.Copy{Name: name, Real: f.In(name), Merge: withComments(filesync.JSON(filter)), Restore: true}
	}
	f.Contents = agent.Contents{
		DataDirs: []string{sessionsName, "logs", "mcp-oauth-config", "mcp-secrets"},
		// The database is an index of the sessions. SQLite creates and removes the
		// files beside it, so sharing it by one mount for each would damage it.
		Transient: []string{
			"session-store.db", "session-store.db-wal", "session-store.db-shm", "plugin-data", "ide", "restart", "crash-context",
			"command-history-state.json", "command-history-state",
		},
		Copies: []agent.Copy{
			copyOf(configName, filterConfig),
			copyOf(settingsName, filterSetting),
			copyOf(approvalsName, func(string, json.RawMessage) filesync.Verdict { return filesync.HoldBack }),
		},
	}
}

// harmlessConfig is the logins, and the record of what the user has been shown.
var harmlessConfig = []string{
	"loggedInUsers", "lastLoggedInUser", "copilotTokens", "authTokens",
	"firstLaunchAt", "askedSetupTerminals", "appTipShown", "recentModelIds",
}

func filterConfig(key string, _ json.RawMessage) filesync.Verdict {
	if slices.Contains(harmlessConfig, key) {
		return filesync.Accept
	}
	return filesync.HoldBack
}

// filterSetting lets no change reach the user's settings. The session cannot change those that restrict it even in its own copy.
func filterSetting(key string, _ json.RawMessage) filesync.Verdict {
	if slices.Contains([]string{"hooks", "disableAllHooks", "permissions", "deniedUrls"}, key) {
		return filesync.Undo
	}
	return filesync.HoldBack
}

// withComments makes a merge take files with comments. A file that the merge does not change keeps them.
func withComments(merge filesync.Merge) filesync.Merge {
	standard := func(text []byte) []byte {
		if converted, err := agent.StandardJSON(text); err == nil {
			return converted
		}
		return text // The merge tells a missing file from a broken one.
	}
	return func(base, private, actual []byte) (filesync.Merged, error) {
		merged, err := merge(standard(base), standard(private), standard(actual))
		if bytes.Equal(merged.Real, standard(actual)) {
			merged.Real = actual
		}
		if bytes.Equal(merged.Private, standard(private)) {
			merged.Private = private
		}
		return merged, err
	}
}

// guardedConfig returns all but the harmless keys of config.json, in a form that is the same whenever they are.
func guardedConfig(file string) string {
	all := map[string]json.RawMessage{}
	agent.LoadJSON(file, &all)
	maps.DeleteFunc(all, func(key string, _ json.RawMessage) bool { return slices.Contains(harmlessConfig, key) })
	return string(agent.EncodeJSON(all))
}
