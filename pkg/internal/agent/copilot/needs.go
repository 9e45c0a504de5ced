package copilot

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/jsonc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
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

func (i *invocation) Wanted(names []string) (wanted []agent.WantedVariable) {
	for _, file := range []string{filepath.Join(directory(i.host), "mcp-config.json"), filepath.Join(i.host.Dir, ".mcp.json"), filepath.Join(i.host.Dir, ".github", "mcp.json")} {
		wanted = append(wanted, i.host.WantedByServers(file, string(jsonc.Read(file)), names)...)
	}
	return wanted
}
