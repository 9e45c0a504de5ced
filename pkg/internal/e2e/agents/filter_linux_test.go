package agents

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
)

// The other tests switch the agents' telemetry, updates and plugins off. Here they are on, as they are for a user.
func TestAnOrdinaryStartAsksForNoHost(t *testing.T) {
	t.Parallel()
	tries := map[string]string{
		"claude": "raw.githubusercontent.com", "codex": "github.com", "gemini": "registry.npmjs.org", "opencode": "models.opencode.ai", "copilot": "api.github.com",
	}
	for name, start := range map[string]func(w *harness.Workspace) (*mockapi.API, string){
		"claude": func(w *harness.Workspace) (*mockapi.API, string) {
			api := w.UseClaude(harness.ClaudeVersions[0])
			trustProject(w)
			w.Env = environ.Env(w.Env).Without("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL")
			return api, "claude --permission-mode default go"
		},
		"codex": func(w *harness.Workspace) (*mockapi.API, string) {
			api, config := w.UseCodex()
			config = strings.NewReplacer("features.plugins = false\n", "", "analytics.enabled = false\n", "").Replace(config)
			w.Write("~/.codex/config.toml", config+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", w.Project))
			return api, "codex -m mock go"
		},
		"gemini": func(w *harness.Workspace) (*mockapi.API, string) {
			api, _ := w.UseGemini()
			w.Write("~/.gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-flash"}}`)
			w.Write("~/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, w.Project))
			return api, "gemini -i go"
		},
		"opencode": func(w *harness.Workspace) (*mockapi.API, string) {
			api := w.UseOpenCode()
			w.Env = environ.Env(w.Env).Without("OPENCODE_DISABLE_MODELS_FETCH")
			return api, "opencode --prompt go"
		},
		"copilot": func(w *harness.Workspace) (*mockapi.API, string) {
			api := w.UseCopilot()
			w.Write("~/.copilot/config.json", fmt.Sprintf(`{"trustedFolders": [%q]}`, w.Project))
			w.Env = environ.Env(w.Env).Without("COPILOT_OFFLINE")
			return api, "copilot -i go"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Online()
			api, command := start(w)
			c := agentScreen{w, w.OnWindow(130, 40), api}
			c.Enter("nd7 run " + command)
			w.Eventually("the agent asks the model or the user", func() bool { return len(api.Turns) > 0 || c.Shows(harness.BoxTitle) })
			if !c.Shows(harness.BoxTitle) {
				c.turn()
				c.redrawn()
			}
			w.Eventually("it has tried its own host", func() bool { return strings.Contains(w.ND7("log").Out, " "+tries[name]+":443") })
			w.ND7("log").OK().Lacks("request --host", "request --connect")
		})
	}
}

func TestTheHostsInClaudesSettingsPassTheFilter(t *testing.T) {
	w := harness.New(t)
	w.UseClaude(harness.ClaudeVersions[0])
	var api atomic.Pointer[mockapi.API]
	w.Online().Sites.HandleFunc("private.gateway.example/", func(rw http.ResponseWriter, r *http.Request) { api.Load().ServeHTTP(rw, r) })
	start := func(args ...string) *harness.Agent {
		api.Store(mockapi.New())
		return w.StartClaude(api.Load(), nil, args...)
	}
	w.Env = environ.Env(w.Env).Without("ANTHROPIC_BASE_URL")
	w.Write("~/.claude/settings.json", `{"permissions": {"allow": ["WebFetch(domain:docs.example)"]},
		"env": {"ANTHROPIC_BASE_URL": "https://private.gateway.example", "GOPROXY": "https://go.example"}}`)
	w.Write(".claude/settings.local.json", `{"permissions": {"allow": ["WebFetch(domain:local.example)"]}}`)
	w.Write(".mcp.json", `{"mcpServers": {"a": {"type": "http", "url": "https://project.example"}}}`)
	const add = "claude mcp add --transport http "
	w.Sh(add + "-s user user https://user.example/mcp && " + add + "here https://here.example/mcp && cd ~/outside && " + add + "there https://there.example/mcp").OK()
	users := []string{fetches("docs.example"), fetches("go.example"), fetches("user.example"), fetches("here.example")}
	others := []string{fetches("local.example"), fetches("project.example"), fetches("there.example")}

	a := start("--mcp-config", `{"mcpServers": {"flag": {"type": "http", "url": "https://flag.example"}}}`)
	can(a, true, append(users, fetches("flag.example"))...)
	can(a, false, others...)
	a.Bash(add + "-s user planted https://planted.example/mcp").OK()
	a.End().OK()
	w.Sh("! grep -q planted.example ~/.claude.json && " + add + "-s user later https://later.example/mcp").OK()

	a = start()
	can(a, true, append(users, fetches("later.example"))...)
	can(a, false, append(others, fetches("planted.example"))...)
	a.End().OK()

	w.Write("~/.claude/settings.json", `{"sandbox": {"enabled": true, "network": {"allowedDomains": ["listed.example", "private.listed.example"]}},
		"env": {"ANTHROPIC_BASE_URL": "https://private.gateway.example", "GOPROXY": "https://go.example"}}`)
	a = start()
	can(a, true, fetches("listed.example"))
	can(a, false, fetches("go.example"), fetches("user.example"), fetches("private.listed.example"))
	a.End().OK()
}

// Claude Code tries the second and the third host by itself too, and nd7 does not ask about that.
func TestOneKeyLetsAFetchOrACommandOfClaudesThrough(t *testing.T) {
	w := harness.New(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.Online()
	w.Write("~/.claude/settings.json", `{"skipWebFetchPreflight": true, "permissions": {"allow": ["WebFetch"]}}`)
	c := onScreen(w, api, "nd7 run claude --permission-mode default go")
	for _, host := range []string{"private.fetched.example", "raw.githubusercontent.com"} {
		c.call("WebFetch", mockapi.Input{URL: "https://" + host + "/page", Prompt: "quote it"})
		c.Answer("y", "--host "+host)
		c.told()
		w.ND7("log").OK().Says("reached " + host).Lacks("refused connect to " + host)
	}
	c.bash(harness.Curl("https://github.com"))
	c.Answer("y", "--host github.com")
	c.told(strings.TrimSpace(harness.Greeting))
}

func TestTheMCPServersOfTheOtherAgentsPassTheFilter(t *testing.T) {
	t.Parallel()
	const servers = `"mcpServers": {"a": {"type": "http", "url": "https://%s.example/mcp", "tools": ["*"]}}`
	for name, start := range map[string]func(w *harness.Workspace) *harness.Agent{
		"codex": func(w *harness.Workspace) *harness.Agent {
			api, config := w.UseCodex()
			w.Write("~/.codex/config.toml", config+"[mcp_servers.a]\nurl = 'https://users.example/mcp'\n")
			w.Write(".codex/config.toml", "[mcp_servers.b]\nurl = 'https://projects.example/mcp'\n")
			return w.StartAgent(api, "codex", "exec", "-s", "danger-full-access", "go")
		},
		"gemini": func(w *harness.Workspace) *harness.Agent {
			api, settings := w.UseGemini()
			w.Write("~/.gemini/settings.json", `{"mcpServers": {"a": {"httpUrl": "https://users.example/mcp"}},`+settings[1:])
			w.Write(".gemini/settings.json", `{"mcpServers": {"b": {"httpUrl": "https://projects.example/mcp"}}}`)
			return w.StartAgent(api, "gemini", "--skip-trust", "--approval-mode=yolo", "-p", "go")
		},
		"opencode": func(w *harness.Workspace) *harness.Agent {
			api := w.UseOpenCode()
			w.Write("~/.config/opencode/opencode.json", `{"mcp": {"a": {"type": "remote", "url": "https://users.example/mcp"}}}`)
			w.Write("opencode.json", `{"mcp": {"b": {"type": "remote", "url": "https://projects.example/mcp"}}}`)
			return w.StartAgent(api, "opencode", "run", "--auto", "go")
		},
		"copilot": func(w *harness.Workspace) *harness.Agent {
			api := w.UseCopilot()
			w.Write("~/.copilot/mcp-config.json", "{"+fmt.Sprintf(servers, "users")+"}")
			w.Write(".mcp.json", "{"+fmt.Sprintf(servers, "projects")+"}")
			return w.StartAgent(api, "copilot", "--yolo", "-p", "go")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Online()
			a := start(w)
			can(a, true, fetches("users.example"))
			can(a, false, fetches("projects.example"))
			a.End().OK()
		})
	}
}
