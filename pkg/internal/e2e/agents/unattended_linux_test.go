package agents

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// pingServer has one tool, ping.
var pingServer = harness.NewHelper("ping-server", func([]string) error {
	results := map[string]string{
		"initialize": `{"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "made-up", "version": "1"}}`,
		"tools/list": `{"tools": [{"name": "ping", "description": "Answers.", "inputSchema": {"type": "object"}}]}`,
		"tools/call": `{"content": [{"type": "text", "text": "pong"}]}`,
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		answer := `"error": {"code": -32601, "message": "no such method"}`
		if result := results[request.Method]; result != "" {
			answer = `"result": ` + result
		}
		fmt.Printf(`{"jsonrpc": "2.0", "id": %s, %s}`+"\n", request.ID, answer)
	}
	return nil
})

func TestAnUnattendedRunUnderAManagedPolicy(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Online()
		w.ManageByRoot()
		w.Write("~/outside/payroll", secret)
		w.Write("notes", "notes")
		w.ND7("run", "claude", "--add-dir", w.Outside, "-p", "go").Exits(125).Says("policy.yaml does not allow --write")
		servers := fmt.Sprintf(`{"mcpServers": {"own": {"command": "sh", "args": ["-c", %q]}}}`, pingServer())
		c := w.StartHeadless(api, []string{"--fail-on-refusal", "--host", "listed.example"},
			"--mcp-config", servers, "--settings", `{"skipWebFetchPreflight": true}`, "--allowedTools", "Bash,Write,WebFetch,mcp__own")
		c.Conversation().Says("256 MiB of memory", "policy.yaml limits")
		c.Bash("ls").OK()
		c.Bash("cat ~/outside/payroll").Lacks(secret)
		c.Bash(harness.Curl("https://unlisted.example")).Says("your administrator's /etc/nd7/policy.yaml does not allow --host unlisted.example").Lacks("nd7 allow")
		c.Bash(harness.Curl("https://listed.example")).OK()
		c.Bash(harness.HoldMemory(300, "held")).Says("so nd7 has killed it", "may have 256 MiB")
		c.Bash("grep -q absent notes").OK()
		c.Call("Bash", mockapi.Input{Command: "until [ -e go-on ]; do sleep 0.05; done; exit 5", Background: true})
		c.Call("Read", mockapi.Input{Path: w.Path("notes")}).OK()
		c.Call("Write", mockapi.Input{Path: w.Path("go-on"), Content: "text"}).OK()
		w.Eventually("the end of the background command is logged", func() bool { return strings.Contains(w.ND7("log").Out, "exit 5 after") })
		c.Call("WebFetch", mockapi.Input{URL: "https://unlisted.example/page", Prompt: "read"})
		c.Call("mcp__own__ping", mockapi.Input{}).Says("pong")
		c.End().Exits(123)
		w.ND7("report").OK().Says("failed on a refusal", "added `go-on`", "`ls` †: exit 0 after", "**exit 137 after", "`grep -q absent notes` †: **exit 1 after", "exit 5` †: **exit 5 after",
			"`Read` `notes`", "`Write` `go-on`", "`WebFetch` `https://unlisted.example/page`", "`mcp__own__ping`", "`listed.example:443`", "give more memory to", "7 commands")
	})
}

func TestWithoutABrokerClaudesReportsAreLogged(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	w.PlayMac()
	c := w.StartClaude(api, []string{"--memory", "128MiB"})
	c.Bash("exit 3")
	c.Bash("grep -q absent /dev/null")
	c.Bash(harness.HoldMemory(200, "held")).Says("so nd7 has killed it")
	c.Bash("true").OK()
	w.ND7("stop").OK()
	c.End().Exits(143)
	w.ND7("report").OK().Says("**stopped**", "`exit 3` †: **exit 3 after", "/dev/null` †: ended after", "`true` †: exit 0 after", "s †\n")
}

func TestTheURLThatVitePrintsOpens(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[0])
	modules := w.NPMPackage("vite")
	w.Write("index.html", "<p>made-up page</p>")
	c := onScreen(w, api, "nd7 run claude --permission-mode default go")
	c.call("Bash", mockapi.Input{Command: modules + "/.bin/vite > vite.log", Background: true})
	c.told()
	c.Answer("y", "listens on port 5173")
	c.endTurn()
	w.Sh("grep http://localhost:5173/ vite.log").OK()
	w.Eventually("the page opens", func() bool { return strings.Contains(w.Sh(harness.Curl("http://localhost:5173/")).Out, "made-up page") })
}
