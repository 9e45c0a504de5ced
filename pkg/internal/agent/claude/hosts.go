package claude

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// connectorHost serves the MCP servers that the user has set up in their account.
const connectorHost = "mcp-proxy.anthropic.com"

// servers returns the hosts that the user's own settings, flags and plugins name.
func (i *invocation) servers(trusted sources) []agent.Server {
	servers := agent.ServersAt(i.Spec.Title, connectorHost)
	for _, s := range trusted {
		from := s.From
		if file := i.Args.Last("--settings"); from == "--settings" && !isInline(file) {
			from = i.Abs(file)
		}
		servers = append(servers, agent.ServersAt(from, slices.Concat(ruleHosts(s.Permissions.Allow), hookURLs(s.Hooks))...)...)
	}
	for _, list := range i.Args.Values("--allowedTools", "--allowed-tools") {
		rules := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
		servers = append(servers, agent.ServersAt("--allowedTools", ruleHosts(rules)...)...)
	}
	configs := i.Args.Values("--mcp-config")
	for _, dir := range managedDirs {
		configs = append(configs, filepath.Join(dir, "managed-mcp.json"))
	}
	for _, plugin := range i.enabledPlugins(trusted) {
		file := filepath.Join(plugin, ".mcp.json")
		configs = append(configs, file, filepath.Join(plugin, ".claude-plugin", "plugin.json"))
		// A plugin's file may be the table itself.
		var table map[string]json.RawMessage
		agent.LoadJSON(file, &table)
		servers = append(servers, agent.MCPServers(file, table)...)
	}
	for _, config := range configs {
		servers = append(servers, i.MCPServersIn("--mcp-config", config)...)
	}
	return servers
}

// hookURLs returns those of the hooks that are HTTP requests.
func hookURLs(hooks json.RawMessage) (urls []string) {
	var events map[string][]struct{ Hooks []struct{ URL string } }
	_ = json.Unmarshal(hooks, &events) // A member of the wrong type spoils only itself.
	for _, event := range slices.Sorted(maps.Keys(events)) {
		for _, matcher := range events[event] {
			for _, hook := range matcher.Hooks {
				urls = append(urls, hook.URL)
			}
		}
	}
	return urls
}

// savedServers returns the MCP servers in the state file.
func savedServers(f agent.Files) (servers []agent.Server) {
	for _, file := range []string{statePath(f), f.In(legacyStateName)} {
		state := readState(file)
		byProject := map[string]serverLists{"": state.serverLists}
		maps.Copy(byProject, state.Projects)
		for project, lists := range byProject {
			found := agent.MCPServers(file, lists.Servers)
			for _, definition := range lists.Servers {
				found = append(found, agent.Server{From: file, Definition: string(definition)})
			}
			for _, s := range found {
				s.Project = project
				servers = append(servers, s)
			}
		}
	}
	return servers
}

var isLabel = lazy.Regexp(`^[a-z0-9-]+$`)

// addProvider names the API of the cloud provider that serves the models, if one does.
func addProvider(needs *agent.Needs, get func(string) string) {
	// hosts fills in a region or a resource, which must not be able to end the name.
	hosts := func(label string, patterns ...string) {
		for _, pattern := range patterns {
			if label = strings.ToLower(label); isLabel().MatchString(label) {
				needs.Hosts = append(needs.Hosts, strings.Replace(pattern, "%s", label, 1))
			}
		}
	}
	switch {
	case isTrue(get("CLAUDE_CODE_USE_BEDROCK")):
		needs.BaseURL = get("ANTHROPIC_BEDROCK_BASE_URL")
		hosts(cmp.Or(get("AWS_REGION"), get("AWS_DEFAULT_REGION"), "us-east-1"),
			"bedrock-runtime.%s.amazonaws.com", "bedrock.%s.amazonaws.com", "sts.%s.amazonaws.com", "portal.sso.%s.amazonaws.com", "oidc.%s.amazonaws.com")
	case isTrue(get("CLAUDE_CODE_USE_VERTEX")):
		needs.BaseURL = get("ANTHROPIC_VERTEX_BASE_URL")
		needs.Hosts = append(needs.Hosts, "oauth2.googleapis.com", "aiplatform.googleapis.com")
		hosts(cmp.Or(get("CLOUD_ML_REGION"), "us-east5"), "%s-aiplatform.googleapis.com")
	case isTrue(get("CLAUDE_CODE_USE_FOUNDRY")):
		needs.BaseURL = get("ANTHROPIC_FOUNDRY_BASE_URL")
		hosts(get("ANTHROPIC_FOUNDRY_RESOURCE"), "%s.services.ai.azure.com")
	}
}
