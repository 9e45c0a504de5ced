package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
)

const (
	// legacyStateName, if it exists in Claude Code's directory, takes the place of the state file.
	legacyStateName = ".config.json"
	credentialsName = ".credentials.json"
)

// contents classifies what Claude Code keeps in its directory.
func (p paths) contents() agent.Contents {
	in := func(name string) string { return filepath.Join(p.dir, name) }
	c := agent.Contents{
		DataDirs: []string{
			"projects", "sessions", "plans", "tasks", "todos", "file-history", "agent-memory", "memory",
			"paste-cache", "image-cache", "usage-data", "debug",
		},
		DataFiles: []string{"history.jsonl", credentialsName},
		Transient: []string{
			"shell-snapshots", "session-env", "jobs", "daemon", "teams", "state", "backups", "cache", "statsig", "telemetry",
			"logs", "traces", "startup-perf", "uploads", "downloads", "feedback", "feedback-bundles", "shares", "scratch",
			"mcp-discovery-cache", "mcp-needs-auth-cache.json", "gh-pr-status-cache.json", "stats-cache.json", "active-time.json",
			".last-cleanup", ".cc-writes", stateName, stateName + ".backup",
		},
		Copies: []agent.Copy{
			{Name: "settings.json", Real: in("settings.json"), Merge: filesync.JSON(filterSetting), Restore: true},
			{Name: stateName, Real: p.state, Lock: stateName + ".lock", RealLock: p.state + ".lock", Merge: filesync.AllJSON},
			{Name: credentialsName, Real: in(credentialsName), Lock: ".storage-write.lock", RealLock: in(".storage-write.lock"), Merge: filesync.AllJSON, Removable: true},
		},
		// A refresh token works once, so two sessions must not refresh the login together.
		Locks: []string{".oauth_refresh.lock"},
	}
	if p.moved {
		c.DataFiles = append(c.DataFiles, stateName)
	}
	if _, err := os.Lstat(in(legacyStateName)); err == nil {
		c.DataFiles = append(c.DataFiles, legacyStateName)
		c.Copies = append(c.Copies, agent.Copy{Name: legacyStateName, Real: in(legacyStateName), Lock: legacyStateName + ".lock", RealLock: in(legacyStateName + ".lock"), Merge: filesync.AllJSON})
	}
	return c
}

// harmlessSettings choose a model or a look. None runs a program, grants a permission or names a server.
var harmlessSettings = []string{
	"model", "advisorModel", "effortLevel", "modelSettings", "fastMode", "alwaysThinkingEnabled", "showThinkingSummaries",
	"theme", "editorMode", "verbose", "tui", "viewMode", "defaultView", "language", "outputStyle",
	"autoCompactEnabled", "autoCompactWindow", "autoScrollEnabled", "autoMemoryEnabled", "todoFeatureEnabled",
	"showTurnDuration", "showMessageTimestamps", "terminalProgressBarEnabled", "preferredNotifChannel",
	"spinnerTipsEnabled", "prefersReducedMotion", "promptSuggestionEnabled", "syntaxHighlightingDisabled",
	"respectGitignore", "voiceEnabled", "fileCheckpointingEnabled", "idleCompaction", "timeFormat", "awaySummaryEnabled",
}

// guardSettings restrict the session itself, so it must not change them even in its own copy.
var guardSettings = []string{"permissions", "hooks", "disableAllHooks"}

func filterSetting(key string, value json.RawMessage) filesync.Verdict {
	// A harmless value is a name or a switch, and so is short.
	const maxLength = 1 << 10
	switch {
	case slices.Contains(guardSettings, key):
		return filesync.Undo
	case slices.Contains(harmlessSettings, key) && len(value) <= maxLength:
		return filesync.Accept
	default:
		return filesync.HoldBack
	}
}
