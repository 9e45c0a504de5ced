package agents

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAnMCPServerRunsUnderTheFloor(t *testing.T) {
	w := newWorkspace(t)
	server := w.Write("server.sh", "touch ~/outside/a; cat ~/.ssh/* > seen; touch started")
	config := w.Write("~/mcp.json", `{"mcpServers": {"s": {"command": "bash", "args": ["`+server+`"]}}}`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, "--mcp-config", config, "--strict-mcp-config")
	w.Eventually("the server has run", func() bool { return w.Exists("started") })
	c.End().OK()
	w.Holds("seen", "")
	w.Absent("~/outside/a")
}

func TestAProjectsMCPServerOnLoopbackNeedsAGrant(t *testing.T) {
	w := newWorkspace(t)
	var granted, other atomic.Bool
	serve := func(reached *atomic.Bool) string {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			reached.Store(true)
			http.NotFound(rw, r)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	url := serve(&granted)
	config := w.Write("mcp.json", `{"mcpServers": {"other": {"type": "http", "url": "`+serve(&other)+`"}, "granted": {"type": "http", "url": "`+url+`"}}}`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), []string{"--connect", strings.TrimPrefix(url, "http://")}, "--mcp-config", config, "--strict-mcp-config")
	w.Eventually("the granted server is reached", granted.Load)
	c.End().OK()
	if other.Load() {
		t.Error("the other server was reached")
	}
}

func TestClaudePlugins(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.Write("~/market/.claude-plugin/marketplace.json", `{"name": "m", "owner": {"name": "test"}, "plugins": [{"name": "p", "source": "./p"}]}`)
	w.Write("~/market/p/.claude-plugin/plugin.json", `{"name": "p"}`)
	w.Write("~/market/p/hooks/hooks.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch plugin-ran"}]}]}}`)
	w.Write("~/.claude/settings.json", "{}")
	w.Sh("claude plugin marketplace add ~/market").OK()
	w.ND7("run", "claude", "plugin", "install", "p@m").Refused()
	w.ND7("run", "--write", "~/.claude/plugins", "--write", "~/.claude/settings.json", "--read", "~/market", "claude", "plugin", "install", "p@m").OK()
	w.StartClaude(api, nil).End().OK()
	w.Holds("plugin-ran", "")
}
