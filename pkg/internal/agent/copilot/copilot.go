// Package copilot is nd7's knowledge of GitHub Copilot CLI: where it keeps its
// files, how it signs in, and how it takes a shell and a plugin.
package copilot

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/jsonc"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	// testedVersion is the release that the tests run.
	testedVersion = "1.0.102"
	homeVar       = "COPILOT_HOME"
	baseURLVar    = "COPILOT_PROVIDER_BASE_URL"
)

// Agent is Copilot CLI.
type Agent struct{}

var info = agent.Info{
	Name:  "copilot",
	Title: "Copilot CLI",
	// npm's package starts it through node. It runs the others by itself.
	Programs:        []string{"/bin/sh", "bash", "env", "node", "git"},
	APIHosts:        []string{"*.githubcopilot.com", "api.github.com", "github.com"},
	BaseURLVariable: baseURLVar,
	TempPrefix:      "copilot-",
}

// Info implements [agent.Agent].
func (Agent) Info() agent.Info { return info }

// Detect implements [agent.Agent].
func (Agent) Detect(typed, resolved string) bool {
	return filepath.Base(typed) == info.Name || strings.Contains(resolved, "/@github/copilot/")
}

// directory returns where Copilot CLI keeps its files.
func directory(h agent.Host) string {
	if dir := h.Env.Get(homeVar); dir != "" {
		return h.Abs(dir)
	}
	return filepath.Join(h.Home, ".copilot")
}

// Files implements [agent.Agent].
func (Agent) Files(h agent.Host) agent.Files {
	dir := directory(h)
	config := filepath.Join(dir, configName)
	return agent.Files{
		Dir: dir, DirVariable: homeVar, Dirs: []string{dir, "~/.copilot"},
		Contents: contents(dir),
		Watched:  []agent.WatchedPart{{Name: "the trusted folders, plugins and settings in " + config, Read: func() string { return guardedConfig(config) }}},
	}
}

// Checks implements [agent.Agent].
func (Agent) Checks(h agent.Host, tools agent.Tools) []agent.Check {
	checks := []agent.Check{agent.CheckVersion(h, tools, info, testedVersion, "npm install -g @github/copilot")}
	const tokenVar = "COPILOT_GITHUB_TOKEN"
	var logins struct {
		LoggedInUsers             []json.RawMessage
		CopilotTokens, AuthTokens map[string]json.RawMessage
	}
	_ = jsonc.Unmarshal(jsonc.Read(filepath.Join(directory(h), configName)), &logins) // What cannot be read signs in to nothing.
	inKeyring := len(logins.LoggedInUsers) > 0 && len(logins.CopilotTokens)+len(logins.AuthTokens) == 0
	if h.System == policy.Linux && inKeyring && h.Env.Get(tokenVar) == "" && h.Env.Get(baseURLVar) == "" {
		const detail = "Copilot CLI's login is in the desktop's keyring, which a session cannot reach: set " + tokenVar + ", or sign in again in the session"
		checks = append(checks, agent.Check{Name: "sign-in", Detail: detail, Fix: "export " + tokenVar + "=YOUR_TOKEN"})
	}
	return checks
}
