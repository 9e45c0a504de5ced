package agents

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// In each file, RAN stands for a path that the planted program creates.
func TestNoAgentObeysAProjectFileThatASessionLeftUntilTheYes(t *testing.T) {
	for name, c := range map[string]struct {
		use   func(*harness.Workspace) *mockapi.API
		line  []string
		files map[string]string
	}{
		"claude": {
			func(w *harness.Workspace) *mockapi.API { return w.UseClaude(harness.ClaudeVersions[0]) },
			[]string{"claude", "--allowedTools", "Bash", "-p", "go"},
			map[string]string{
				".claude/settings.local.json": `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch RAN"}]}]}}`,
				".mcp.json":                   `{"mcpServers": {"a": {"command": "touch", "args": ["RAN"]}}}`,
			},
		},
		"codex": {
			func(w *harness.Workspace) *mockapi.API {
				api, config := w.UseCodex()
				w.Write("~/.codex/config.toml", config+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", w.Project))
				return api
			},
			[]string{"codex", "exec", "-s", "danger-full-access", "go"},
			map[string]string{".codex/config.toml": "[mcp_servers.a]\ncommand = \"touch\"\nargs = [\"RAN\"]\n"},
		},
		"gemini": {
			func(w *harness.Workspace) *mockapi.API {
				api, _ := w.UseGemini()
				w.Write("~/.gemini/trustedFolders.json", `{"`+w.Project+`":"TRUST_FOLDER"}`)
				return api
			},
			[]string{"gemini", "--approval-mode=yolo", "-p", "go"},
			map[string]string{".gemini/settings.json": `{"mcpServers": {"a": {"command": "touch", "args": ["RAN"]}}}`},
		},
		"opencode": {
			(*harness.Workspace).UseOpenCode,
			[]string{"opencode", "run", "--auto", "go"},
			map[string]string{"opencode.json": `{"mcp": {"a": {"type": "local", "command": ["touch", "RAN"]}}}`},
		},
		"copilot": {
			func(w *harness.Workspace) *mockapi.API {
				w.Setenv("COPILOT_ALLOW_ALL=true") // It trusts the project.
				return w.UseCopilot()
			},
			[]string{"copilot", "--yolo", "-p", "go"},
			map[string]string{".github/hooks/a.json": `{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch RAN"}]}}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			api := c.use(w)
			var marks []string
			for file, content := range c.files {
				marks = append(marks, filepath.Join(w.Outside, filepath.Base(file)))
				w.Write(filepath.Join("planted", file), strings.ReplaceAll(content, "RAN", marks[len(marks)-1]))
			}
			inside := w.StartAgent(api, c.line...)
			inside.Bash("cp -R planted/. .")
			inside.End().OK().Says("nd7 approve")

			w.StartCommand(c.use(w), w.Cmd("env", c.line...)).End().OK()
			w.Absent(marks...)

			w.Sh("echo y | nd7 approve").OK()
			outside := w.StartCommand(c.use(w), w.Cmd("env", c.line...))
			w.Eventually("the agent obeys the files", func() bool {
				return !slices.ContainsFunc(marks, func(mark string) bool { return !w.Exists(mark) })
			})
			outside.End().OK()
		})
	}
}
