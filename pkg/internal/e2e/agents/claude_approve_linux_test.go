package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// claudesQuestion is in Claude Code's own prompt for a command.
const claudesQuestion = "Do you want to proceed?"

func TestND7ApprovesForThePersonAtItsTerminal(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("~/.claude/settings.json", `{"permissions": {"ask": ["Bash(touch asked)"], "deny": ["Bash(touch denied)"]}}`)
		w.Write("first", "")
		w.Write("second", "")
		c := onScreen(w, api, "nd7 run claude --permission-mode default go")
		c.bash("rm first")
		c.told()
		w.Absent("first")

		c.bash("touch denied")
		c.told("denied")
		c.bash("touch asked")
		c.Expect(claudesQuestion)
		w.Absent("denied", "asked")
		c.confirm()
		c.told()
		w.Holds("asked", "")

		// Claude Code takes a moment to load a new hook. Until then it asks the user.
		w.Write(".claude/settings.local.json", denyEveryRequest)
		c.bash("rm second")
		w.Eventually("the hook or the user is asked", func() bool { return len(api.Turns) > 0 || c.Shows(claudesQuestion) })
		w.Holds("second", "")
	})
}

func TestND7LeavesTheQuestionToTheUserWhoWantsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flag, config string }{
		"the flag":   {flag: "--prompts"},
		"the config": {config: "claude: {prompts: true}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.Write(harness.ConfigFile, c.config)
			w.Write("file", "")
			screen := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), "nd7 run "+c.flag+" claude --permission-mode default go")
			screen.bash("rm file")
			screen.Expect(claudesQuestion)
			w.Holds("file", "")
			screen.confirm()
			screen.told()
			w.Absent("file")
		})
	}
}

func TestND7LeavesTheQuestionToTheUsersHook(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("~/.claude/settings.json", denyEveryRequest)
		w.Write("file", "")
		c := onScreen(w, api, "nd7 run claude --permission-mode default go")
		c.bash("rm file")
		c.told("my hook says no")
		c.bash("ls")
		c.told("file")
		w.Holds("file", "")
	})
}

func TestND7FindsTheUsersHookWhereClaudeDoes(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"the top of the repository": "mkdir .claude && cp ~/plugins/p/config/own.json .claude/settings.local.json && cd sub && nd7 run claude",
		"a plugin's own path":       "cd sub && nd7 run claude --plugin-dir ~/plugins/p",
		"a directory of plugins":    "cd sub && nd7 run claude --plugin-dir ~/plugins",
		"the variable":              "cd sub && CLAUDE_CODE_PLUGIN_DIRS=~/plugins/p nd7 run claude",
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			w.Write("~/plugins/p/.claude-plugin/plugin.json", `{"name": "p", "hooks": "./config/own.json"}`)
			w.Write("~/plugins/p/config/own.json", denyEveryRequest)
			w.Write("sub/file", "")
			c := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), command+" --permission-mode default go")
			c.bash("rm file")
			c.told("my hook says no")
			w.Holds("sub/file", "")
		})
	}
}
