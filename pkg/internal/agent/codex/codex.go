// Package codex is nd7's knowledge of OpenAI's Codex CLI.
package codex

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

const (
	homeVar       = "CODEX_HOME"
	baseURLVar    = "OPENAI_BASE_URL"
	testedVersion = "0.177.3"
)

// Agent is Codex.
type Agent struct{}

var info = agent.Info{
	Name:            "codex",
	Title:           "Codex",
	Programs:        []string{"/bin/sh", "bash"},
	APIHosts:        []string{"api.openai.com", "chatgpt.com", "auth.openai.com"},
	BaseURLVariable: baseURLVar,
	// These serve its telemetry, its announcements and its list of plugins.
	OptionalHosts: []string{"ab.chatgpt.com", "raw.githubusercontent.com", "github.com", "api.github.com"},
	TempPrefix:    "codex-",
}

// Info implements [agent.Agent].
func (Agent) Info() agent.Info { return info }

// Detect implements [agent.Agent].
func (Agent) Detect(typed, resolved string) bool {
	return filepath.Base(typed) == info.Name || strings.HasSuffix(resolved, "/@openai/codex/bin/codex.js")
}

func directory(h agent.Host) string {
	if dir := h.Env.Get(homeVar); dir != "" {
		return h.Abs(dir)
	}
	return filepath.Join(h.Home, ".codex")
}

// Files implements [agent.Agent]. The directory is shared, since Codex keeps databases at its top.
func (Agent) Files(h agent.Host) agent.Files {
	dir := directory(h)
	files := agent.Files{
		Dir: dir, DirVariable: homeVar, Dirs: []string{dir, "~/.codex"},
		Scripts: func() []string { return profiles(dir) },
		Watched: []agent.WatchedPart{{Name: "the set of profiles in " + dir, Read: func() string { return strings.Join(profiles(dir), "\n") }}},
	}
	return files
}

// profiles returns the config files that --profile chooses from.
func profiles(dir string) (files []string) {
	entries, _ := os.ReadDir(dir) // It may not exist yet.
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".config.toml") {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files
}

// Checks implements [agent.Agent].
func (Agent) Checks(h agent.Host, tools agent.Tools) []agent.Check {
	return []agent.Check{agent.CheckVersion(h, tools, info, testedVersion, "npm install -g @openai/codex")}
}
