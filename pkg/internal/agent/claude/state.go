package claude

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
)

const (
	// configDirVar moves Claude Code's directory, and its state file into that directory.
	configDirVar = "CLAUDE_CONFIG_DIR"
	stateName    = ".claude.json"
	// legacyStateName, if it exists in Claude Code's directory, takes the place of the state file.
	legacyStateName = ".config.json"
	credentialsName = ".credentials.json"
	historyName     = "history.jsonl"
)

func statePath(f agent.Files) string { return cmp.Or(f.StateFile, f.In(stateName)) }

func state(h agent.Host, f *agent.Files) {
	if h.Env.Get(configDirVar) == "" {
		f.StateFile = filepath.Join(h.Home, stateName)
	}
	f.Contents = contents(*f)
	f.Servers = func() []agent.Server { return savedServers(*f) }
	f.ForLinks = func(f *agent.Files) { forLinks(h, f) }
	f.Divide = func(p agent.Project, f *agent.Files) { divide(h, p, f) }
	f.Scripts = func() []string { return scripts(*f, h.Home) }
}

// stateFile is what runs later of a state file or a .mcp.json.
type stateFile struct {
	serverLists
	// dirs are the directories in which Claude Code has been used.
	dirs []string
}

// serverLists has the MCP servers for all projects, and those for each project that has any.
type serverLists struct {
	Servers  map[string]json.RawMessage `json:"mcpServers,omitempty"`
	Projects map[string]serverLists     `json:"projects,omitempty"`
}

// decoded has the last content of each state file, by its path. Such a file can have megabytes, and much of a start asks for it.
var decoded sync.Map

// seed is unknown to a session, which therefore cannot give two contents one sum.
var seed = maphash.MakeSeed()

type decodedState struct {
	sum   uint64
	state stateFile
}

// readState returns the file as it is now. The caller must not change the result.
func readState(file string) (s stateFile) {
	text, _ := agent.ReadSettings(file) // Claude Code reports a file that it cannot read or decode.
	sum := maphash.Bytes(seed, text)
	if last, ok := decoded.Load(file); ok && last.(decodedState).sum == sum {
		return last.(decodedState).state
	}
	_ = agent.DecodeJSON(text, &s)
	s.dirs = slices.Collect(maps.Keys(s.Projects))
	maps.DeleteFunc(s.Projects, func(_ string, project serverLists) bool { return len(project.Servers) == 0 })
	decoded.Store(file, decodedState{sum, s})
	return s
}

// scripts returns the files in Claude Code's directory that the user's settings name, such as a status line's script.
func scripts(f agent.Files, home string) (files []string) {
	inDirectory := regexp.MustCompile(`(?:(?:~|\$HOME|\$\{HOME\}|` + regexp.QuoteMeta(strings.ToValidUTF8(home, "")) + `)/\.claude)/([\w./-]+)`)
	for _, m := range inDirectory.FindAllStringSubmatch(agent.SettingsText(f.In("settings.json")), -1) {
		if info, err := os.Stat(f.In(m[1])); err == nil && !info.IsDir() && agent.IsScript(m[1], info.Mode()) {
			files = append(files, f.In(m[1]))
		}
	}
	return files
}

// contents classifies what Claude Code keeps in its directory.
func contents(f agent.Files) agent.Contents {
	c := agent.Contents{
		Listed: true,
		DataDirs: []string{
			projectsName, "sessions", plansName, "tasks", "todos", "file-history", "agent-memory", memoryName,
			"paste-cache", "image-cache", "usage-data", "debug",
		},
		DataFiles: []string{historyName, credentialsName},
		Transient: []string{
			"shell-snapshots", "session-env", "jobs", "daemon", "teams", "state", "backups", "cache", "statsig", "telemetry",
			"logs", "traces", "startup-perf", "uploads", "downloads", "feedback", "feedback-bundles", "shares", "scratch",
			"mcp-discovery-cache", "mcp-needs-auth-cache.json", "gh-pr-status-cache.json", "stats-cache.json", "active-time.json",
			".last-cleanup", ".cc-writes", stateName, stateName + ".backup",
		},
		Copies: []agent.Copy{
			{Name: "settings.json", Real: f.In("settings.json"), Restore: true},
			{Name: stateName, Real: statePath(f), Lock: stateName + ".lock", RealLock: statePath(f) + ".lock"},
			{Name: credentialsName, Real: f.In(credentialsName), Lock: ".storage-write.lock", RealLock: f.In(".storage-write.lock"), Removable: true},
		},
		// A refresh token works once, so two sessions must not refresh the login together.
		Locks: []string{".oauth_refresh.lock"},
	}
	if f.StateFile == "" {
		c.DataFiles = append(c.DataFiles, stateName)
	}
	if _, err := os.Lstat(f.In(legacyStateName)); err == nil {
		c.DataFiles = append(c.DataFiles, legacyStateName)
		c.Copies = append(c.Copies, agent.Copy{Name: legacyStateName, Real: f.In(legacyStateName), Lock: legacyStateName + ".lock", RealLock: f.In(legacyStateName + ".lock")})
	}
	return c
}

// addHistory gives the session a copy of the prompt history, unless it has one.
func addHistory(f *agent.Files) {
	if c := &f.Contents; !slices.ContainsFunc(c.Copies, func(copied agent.Copy) bool { return copied.Name == historyName }) {
		c.Copies = append(c.Copies, agent.Copy{Name: historyName, Real: f.In(historyName), Lock: historyName + ".lock", RealLock: f.In(historyName + ".lock"), Merge: filesync.Lines})
	}
}
