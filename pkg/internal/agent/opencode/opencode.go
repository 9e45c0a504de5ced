// Package opencode is nd7's knowledge of OpenCode: where it keeps its files,
// which providers it signs in to, and how it takes a shell and a plugin.
package opencode

import (
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

// testedVersion is the release that the tests run.
const testedVersion = "1.19.5"

// Agent is OpenCode.
type Agent struct{}

var info = agent.Info{
	Name:  "opencode",
	Title: "OpenCode",
	// It runs these to take its snapshots and to search.
	Programs: []string{"/bin/sh", "bash", "git", "rg"},
	// These serve its own provider and its list of models. Needs adds the other providers.
	APIHosts:        []string{"opencode.ai", "models.opencode.ai"},
	BaseURLVariable: "OpenCode's baseURL",
	TempPrefix:      "opencode",
}

// Info implements [agent.Agent].
func (Agent) Info() agent.Info { return info }

// Detect implements [agent.Agent].
func (Agent) Detect(typed, resolved string) bool {
	return filepath.Base(typed) == info.Name || strings.Contains(resolved, "/node_modules/opencode-ai/bin/")
}

// paths is where OpenCode keeps its files.
type paths struct{ config, data, state, cache string }

func locate(h agent.Host) paths {
	dir := func(variable, usual string) string {
		if base := h.Env.Get(variable); filepath.IsAbs(base) {
			return filepath.Join(base, info.Name)
		}
		return filepath.Join(h.Home, usual, info.Name)
	}
	return paths{
		config: dir("XDG_CONFIG_HOME", ".config"), data: dir("XDG_DATA_HOME", ".local/share"),
		state: dir("XDG_STATE_HOME", ".local/state"), cache: dir("XDG_CACHE_HOME", ".cache"),
	}
}

func (p paths) auth() string { return filepath.Join(p.data, "auth.json") }

// Files implements [agent.Agent]. The data directory is shared as a whole, because
// SQLite creates and removes files beside the database, and every session must see the same ones.
func (Agent) Files(h agent.Host) agent.Files {
	p := locate(h)
	snapshots := filepath.Join(p.data, "snapshot")
	return agent.Files{
		Dir: p.data, DirVariable: "XDG_DATA_HOME", Dirs: []string{p.data}, MoreDirs: []string{p.state},
		Watched: []agent.WatchedPart{
			{Name: "the servers in " + p.auth() + " that supply config", Read: func() string { return configServers(p.auth()) }},
			{Name: "the git config and hooks in " + snapshots, Read: func() string { return snapshotSettings(snapshots) }},
		},
	}
}

// Checks implements [agent.Agent].
func (Agent) Checks(h agent.Host, tools agent.Tools) []agent.Check {
	return []agent.Check{agent.CheckVersion(h, tools, info, testedVersion, "npm install -g opencode-ai")}
}
