// Package copilot is nd7's knowledge of GitHub Copilot CLI: where it keeps its
// files, how it signs in, and how it takes a shell and a plugin.
package copilot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	baseURLVar = "COPILOT_PROVIDER_BASE_URL"
	tokenVar   = "COPILOT_GITHUB_TOKEN"
)

// Spec is Copilot CLI.
var Spec = &agent.Spec{
	Name: "copilot", Title: "Copilot CLI",
	Installed: []string{"/@github/copilot/"},
	Package:   "@github/copilot", Tested: "1.0.102",
	// npm's package starts it through node. It runs the others by itself.
	Programs:        []string{"/bin/sh", "bash", "env", "node", "git"},
	Variables:       []string{"COPILOT_"},
	APIHosts:        []string{"*.githubcopilot.com", "api.github.com", "github.com"},
	BaseURLVariable: baseURLVar,
	TempPrefix:      "copilot-",
	Dir:             ".copilot", DirVariable: "COPILOT_HOME",
	Syntax: cmdline.Syntax{
		Switches: sandboxOptions,
		Single:   promptOptions,
		Lists:    []string{"--allow-tool", "--deny-tool", "--available-tools", "--excluded-tools", "--secret-env-vars", "--allow-url", "--deny-url"},

		OthersAreOptional: true,
	},
	Updates: []string{"update"},
	State:   state, Configure: configure, Mentions: mentions, Hook: agent.JSONHook(answerEvent), Checks: checkKeyring,
	Resuming: agent.Resuming{Saved: agent.SavedIn(sessionsName + "/ID/events.jsonl"), Resume: resume, Continue: goOn, Restartable: restartable, Restart: restart},
}

var (
	promptOptions  = []string{"-p", "--prompt", "-i", "--interactive"}
	sandboxOptions = []string{"--sandbox", "--no-sandbox"}
)

// invocation is one start of Copilot CLI.
type invocation struct {
	*agent.Invocation
	settings []settings
}

// enterpriseHost matches a GitHub Enterprise Cloud host with data residency.
var enterpriseHost = lazy.Regexp(`^(?:https://)?([a-z0-9-]+\.ghe\.com)/?$`)

func configure(base *agent.Invocation) (agent.Route, error) {
	i := invocation{base, loadSettings(base)}
	i.Needs.Dirs = i.Args.Values("--add-dir", "-C")
	i.Needs.Limits = i.limits()
	i.Needs.Servers = i.servers()
	// Its config says where the login is, but a session can write that.
	if usesStoredLogin(i.Host) {
		i.Needs.Keychain = "its login"
	}
	if match := enterpriseHost().FindStringSubmatch(cmp.Or(i.Env.Get("COPILOT_GH_HOST"), i.Env.Get("GH_HOST"))); match != nil {
		i.Needs.Hosts = []string{match[1], "*." + match[1]}
	}
	// It writes its commands for bash, whatever the user's shell is.
	for _, path := range []string{i.Env.Get(bashVar), "/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"} {
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			i.Needs.Shell = path
			return i.route, nil
		}
	}
	return nil, fmt.Errorf("cannot find bash, which Copilot CLI needs: install it, or name it in %s", bashVar)
}

// servers returns the user's MCP servers, and the URLs that the user lets it fetch.
func (i invocation) servers() []agent.Server {
	own := i.settings[0]
	servers := agent.ServersAt(own.file, own.AllowedURLs...)
	for _, list := range i.Args.Values("--allow-url") {
		servers = append(servers, agent.ServersAt("--allow-url", strings.Split(list, ",")...)...)
	}
	for _, config := range append(i.Args.Values("--additional-mcp-config"), i.Files.In("mcp-config.json")) {
		servers = append(servers, i.MCPServersIn("--additional-mcp-config", strings.TrimPrefix(config, "@"))...)
	}
	return servers
}

func mentions(i *agent.Invocation) (found []agent.Mention) {
	for _, file := range []string{i.Files.In("mcp-config.json"), filepath.Join(i.Dir, ".mcp.json"), filepath.Join(i.Dir, ".github", "mcp.json")} {
		found = append(found, i.ServersMention(file, agent.SettingsText(file)))
	}
	return found
}

// usesStoredLogin is false if a variable signs Copilot CLI in.
func usesStoredLogin(h agent.Host) bool {
	return h.Env.Get(tokenVar) == "" && h.Env.Get(baseURLVar) == ""
}

// checkKeyring warns if the only login is behind D-Bus.
func checkKeyring(h agent.Host, f agent.Files) []agent.Check {
	var logins struct {
		LoggedInUsers             []json.RawMessage
		CopilotTokens, AuthTokens map[string]json.RawMessage
	}
	agent.LoadJSON(f.In(configName), &logins)
	inKeyring := len(logins.LoggedInUsers) > 0 && len(logins.CopilotTokens)+len(logins.AuthTokens) == 0
	if h.System != policy.Linux || !inKeyring || !usesStoredLogin(h) {
		return nil
	}
	const detail = "Copilot CLI's login is in the desktop's keyring, which a session cannot reach: set " + tokenVar + ", or sign in again in the session"
	return []agent.Check{{Name: "sign-in", Detail: detail, Fix: "export " + tokenVar + "=YOUR_TOKEN"}}
}
