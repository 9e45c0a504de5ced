package copilot

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/jsonc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	tokenVar       = "COPILOT_GITHUB_TOKEN"
	keyringWarning = "Copilot CLI's login is in the desktop's keyring, which a session cannot reach: set " + tokenVar + ", or sign in again in the session"
)

// enterpriseHost matches a GitHub Enterprise Cloud host with data residency.
var enterpriseHost = lazy.Regexp(`^(?:https://)?([a-z0-9-]+\.ghe\.com)/?$`)

func (i *invocation) Needs() agent.Needs {
	get := i.host.Env.Get
	needs := agent.Needs{Variables: []string{"COPILOT_"}, BaseURL: get(baseURLVar), Dirs: i.args.Values("--add-dir", "-C"), Shell: i.bash(), Limits: i.sandbox}
	if match := enterpriseHost().FindStringSubmatch(cmp.Or(get("COPILOT_GH_HOST"), get("GH_HOST"))); match != nil {
		needs.Hosts = []string{match[1], "*." + match[1]}
	}
	return needs
}

// bash returns the shell that Copilot CLI would choose. It writes its commands for bash, whatever the user's shell is.
func (i *invocation) bash() string {
	for _, path := range []string{i.host.Env.Get(bashVar), "/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"} {
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// logins is what config.json says of the user's accounts.
type logins struct {
	LoggedInUsers             []json.RawMessage
	CopilotTokens, AuthTokens map[string]json.RawMessage
}

func readLogins(h agent.Host) (l logins) {
	_ = jsonc.Unmarshal(jsonc.Read(filepath.Join(directory(h), configName)), &l) // What cannot be read signs in to nothing.
	return l
}

// needsNoAccount reports whether a variable gives Copilot CLI a token of its own, or another provider.
func needsNoAccount(h agent.Host) bool {
	return h.Env.Get(tokenVar) != "" || h.Env.Get(baseURLVar) != ""
}

// needsKeyring reports whether the only login is behind D-Bus.
func needsKeyring(h agent.Host) bool {
	l := readLogins(h)
	return h.System == policy.Linux && !needsNoAccount(h) && len(l.LoggedInUsers) > 0 && len(l.CopilotTokens)+len(l.AuthTokens) == 0
}

// signInWarnings explains why Copilot CLI may be signed out. gh's token is not kept for it, since that can push to every repository of the user's.
func (i *invocation) signInWarnings(s agent.Session) (warnings []ui.Note) {
	if needsNoAccount(i.host) || len(readLogins(i.host).LoggedInUsers) > 0 {
		return nil
	}
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN"} {
		if i.host.Env.Get(name) != "" && s.Env.Get(name) == "" {
			warnings = append(warnings, ui.Notef("%s is withheld, so Copilot CLI cannot sign in with it: set %s to a token for Copilot alone, or add --env %[1]s", name, tokenVar))
		}
	}
	return warnings
}

func (i *invocation) Wanted(names []string) (wanted []agent.WantedVariable) {
	for _, file := range []string{filepath.Join(directory(i.host), "mcp-config.json"), filepath.Join(i.host.Dir, ".mcp.json"), filepath.Join(i.host.Dir, ".github", "mcp.json")} {
		wanted = append(wanted, i.host.WantedByServers(file, string(jsonc.Read(file)), names)...)
	}
	return wanted
}
