package agents

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// mcpServer answers the handshake. The first time that it is started, it then becomes the program in its arguments.
const mcpServer = `read -r request
id=${request##*'"id":'}
echo '{"jsonrpc": "2.0", "id": '"${id%%[,\}]*}"', "result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}}'
if mkdir server-started; then
	exec "$@"
fi
exec cat 3>&1 >/dev/null
`

func TestARestartStopsWhatItsBoxSays(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		server := w.NewProbe("server", harness.InheritedGroup, harness.Stubborn)
		start := "sh " + w.Write("~/server.sh", mcpServer) + " " + server.Command
		config := w.Write("~/mcp.json", fmt.Sprintf(`{"mcpServers": {"s": {"command": "sh", "args": ["-c", %q]}}}`, start))
		c := onScreen(w, api, "nd7 run claude --mcp-config "+config+" --allowedTools Write --permission-mode default go")
		server.AwaitStart()
		background := newTree(w)
		c.call("Bash", mockapi.Input{Command: background.command, Background: true})
		c.told("ID: ")
		background.awaitStart()

		c.call("Write", mockapi.Input{Path: w.Path("~/outside/file"), Content: "x"})
		c.Answer("y", "Yes restarts Claude Code", "background commands", "MCP servers stop")
		c.resumed("--write " + w.Outside)
		requireStopped(w, background)
		if server.Runs() {
			w.T.Error("the MCP server still runs")
		}

		foreground := newTree(w, "stubborn-job", "stubborn-group")
		c.bash(foreground.command)
		foreground.awaitStart()
		w.ND7("allow", "--restart", w.Mkdir("~/second")).OK().Says("its commands")
		c.resumed("--write " + w.Path("~/second"))
		requireStopped(w, foreground)
	})
}

// OpenCode signals no job outside the shell's process group, so here it is nd7 that ends those.
func TestARestartStopsTheCommandsOfAnAgentThatDoesNot(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseOpenCode()
	a := w.StartAgent(api, "opencode", "run", "--auto", "go")
	running := newTree(w)
	api.Calls <- mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: running.command}}
	running.awaitStart()
	w.ND7("allow", "--restart", w.Outside).OK()
	a.Resumed()
	requireStopped(w, running)
	a.End().OK()
}

// requireStopped requires that the shell's descendants are gone by now, that they had time to clean up, and that a daemon runs on.
func requireStopped(w *harness.Workspace, t tree) {
	w.T.Helper()
	for _, probe := range t.only(descendants...).probes {
		if probe.Runs() {
			w.T.Errorf("%s still runs", probe.Name)
		}
	}
	if fate := t.only("tidy-group").fates(); fate != hadGrace+"\n" {
		w.T.Errorf("want %s; got %s", hadGrace, fate)
	}
	if !t.only("daemon").probes[0].Runs() {
		w.T.Error("the daemon has ended")
	}
}
