package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// serverNeeding returns the command of an MCP server that dies without a variable, and otherwise writes its value to a file.
func serverNeeding(w *harness.Workspace, name string) string {
	return w.Write("~/server.sh", fmt.Sprintf(`[ -n "$%s" ] || { echo "Error: %[1]s is not set" >&2; exit 1; }
echo "$%[1]s" > %s`, name, w.Path("got")))
}

func TestAnMCPServerThatDiesWithoutAVariableBringsARequest(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, _ *mockapi.API) {
		w.Setenv("TRACKER_TOKEN="+harness.Secret, "UNUSED_TOKEN=unused")
		trustProject(w)
		w.Write("~/mcp.json", fmt.Sprintf(`{"mcpServers":{"tracker":{"command":"sh","args":[%q]}}}`, serverNeeding(w, "TRACKER_TOKEN")))
		screen := w.OnWindow(100, 30)
		screen.Enter("nd7 run claude --mcp-config ~/mcp.json")
		screen.Expect("--env TRACKER_TOKEN")
		w.Absent("got")
		screen.Answer("y", "an MCP server's error", "Yes restarts Claude Code")
		w.Eventually("the server has the variable", func() bool { return w.Exists("got") && w.Read("got") == harness.Secret+"\n" })
		w.ND7("log").Lacks("UNUSED_TOKEN")
	})
}

func TestAnMCPServersErrorIsFoundWithoutMounts(t *testing.T) {
	w := harness.New(t)
	w.Setenv("TRACKER_TOKEN=" + harness.Secret)
	config := w.Write("~/mcp.json", fmt.Sprintf(`{"mcpServers":{"tracker":{"command":"sh","args":[%q]}}}`, serverNeeding(w, "TRACKER_TOKEN")))
	a := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), []string{"--reduced"}, "--mcp-config", config)
	a.End().OK().Says("an MCP server's error refers to TRACKER_TOKEN")
}

func TestAVariableInTheSettingsOfAnMCPServerBringsARequest(t *testing.T) {
	w := harness.New(t)
	api, config := w.UseCodex()
	w.Setenv("TRACKER_TOKEN="+harness.Secret, "SIGNING_KEY=made-up-too")
	w.Write("~/.codex/config.toml", config+fmt.Sprintf("[mcp_servers.tracker]\ncommand = 'sh'\nargs = [%q]\nenv_vars = ['TRACKER_TOKEN', 'SIGNING_KEY']\n", serverNeeding(w, "TRACKER_TOKEN")))
	a := w.StartAgent(api, "codex", "exec", "-s", "workspace-write", "go")
	w.Eventually("a request is pending", func() bool { return strings.Contains(w.ND7("status").Out, "--env TRACKER_TOKEN") })
	w.ND7("status").Lacks("--env SIGNING_KEY")
	w.Absent("got")
	a.End().OK().Says("refers to TRACKER_TOKEN", "refers to SIGNING_KEY")
}

func TestAVariableThatASecretServesBringsNoWarning(t *testing.T) {
	w := harness.New(t)
	api, config := w.UseCodex()
	w.Setenv("TRACKER_TOKEN=" + harness.Secret)
	w.Write("~/.codex/config.toml", config+fmt.Sprintf("[mcp_servers.tracker]\ncommand = 'sh'\nargs = [%q]\nenv_vars = ['TRACKER_TOKEN']\n", serverNeeding(w, "TRACKER_TOKEN")))
	a := w.StartAgent(api, "--secret", "TRACKER_TOKEN@tracker.example", "codex", "exec", "-s", "workspace-write", "go")
	w.Eventually("the server has a placeholder", func() bool { return w.Exists("got") && strings.HasPrefix(w.Read("got"), "nd7") })
	a.End().OK().Lacks("refers to TRACKER_TOKEN", "withheld")
}
