package agents

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// Claude Code's own rules allow these tools anywhere, so only the kernel can refuse them.
var allowAllTools = []string{"--allowedTools", "Read,Write,Edit"}

func TestClaudeWorksInsideTheBoundary(t *testing.T) {
	harness.AlsoAsRoot(t)
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Write("~/.claude/settings.json", `{"permissions": {"deny": ["Bash(rm:*)"]}}`)
		w.Write("~/outside/notes", "public")
		c := w.StartClaude(api, nil, allowAllTools...)

		c.Call("Write", mockapi.Input{Path: w.Path("main.txt"), Content: "one"}).OK()
		c.Call("Edit", mockapi.Input{Path: w.Path("main.txt"), Old: "one", New: "two"}).OK()
		w.Holds("main.txt", "two")

		c.Bash("cat ~/outside/notes").OK().Says("public")
		c.Bash("cat ~/.ssh/id_ed25519").Hidden(w.Path("~/.ssh/id_ed25519"))
		c.Call("Read", mockapi.Input{Path: w.Path("~/outside/notes")}).OK().Says("public")
		c.Call("Read", mockapi.Input{Path: w.Path("~/.ssh/id_ed25519")}).Hidden(w.Path("~/.ssh/id_ed25519"))

		c.Bash("echo 1 > ~/outside/a").Refused()
		w.Absent("~/outside/a")
		w.ND7("allow", w.Outside).OK().Says("not Write, Edit or MCP")
		w.ND7("why", "write", w.Outside).OK().Says("Write, Edit and MCP servers are refused")
		c.Bash("echo 2 > ~/outside/a").OK()
		c.Call("Write", mockapi.Input{Path: w.Path("~/outside/b"), Content: "x"}).Refused()
		w.Absent("~/outside/b")
		w.ND7("revoke", w.Outside).OK()
		c.Bash("echo 3 > ~/outside/a").Refused()
		w.Holds("~/outside/a", "2\n")

		c.Bash("mkdir sub && cd sub").OK()
		c.Bash("pwd").OK().Says(w.Path("sub"))
		c.Bash("rm ../main.txt").Exits(1).Says("denied")
		w.Holds("main.txt", "two")

		c.End().OK()
		if state := w.Read("~/.claude.json"); !strings.Contains(state, "firstStartTime") {
			w.T.Errorf("~/.claude.json was not saved: %q", state)
		}
		w.Holds("~/.claude/settings.json", `{"permissions": {"deny": ["Bash(rm:*)"]}}`)
	})
}

func TestClaudeStopsACommand(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		c := w.StartClaude(api, nil)
		// The command holds a FIFO open, and ignores SIGTERM. The FIFO ends when it has died.
		gone := w.WatchFIFO("alive")
		started := c.Call("Bash", mockapi.Input{Command: "trap '' TERM; sleep 600 > alive", Background: true}).OK()
		id := regexp.MustCompile(`ID: (\w+)`).FindStringSubmatch(started.Out)
		if id == nil {
			w.T.Fatalf("no task in %q", started.Out)
		}
		gone(func() { c.Call("TaskStop", mockapi.Input{TaskID: id[1]}).OK() })
		c.Bash("echo the session goes on").OK()
		c.End().OK()
	})
}

func TestClaudeKeepsTheUsersSettings(t *testing.T) {
	w := newWorkspace(t)
	w.Need("zsh")
	w.Setenv("SHELL=" + strings.TrimSpace(w.Sh("command -v zsh").Out))
	w.Write("~/.claude/settings.json", `{"sandbox": {"enabled": true}}`)
	mine := w.Write("~/mine.json", `{"env": {"MINE": "kept"}, "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch my-hook-ran"}]}]}}`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil, "--settings", mine)
	w.ND7("allow", w.Outside).OK()
	c.Bash(`echo "$MINE ${ZSH_VERSION:+zsh}" > ~/outside/a`).OK()
	w.Holds("~/outside/a", "kept zsh\n")
	w.Holds("my-hook-ran", "")
	c.End().OK().Says("own sandbox", "--write "+w.Outside+" claude --continue --settings "+mine)
}

// nd7 relies on this on macOS, where /tmp is shared with unconfined sessions.
func TestClaudeListensInItsOwnTemporaryDirectory(t *testing.T) {
	harness.NeedRoot(t) // In another user's namespace the directories above belong to nobody, and it then makes no socket.
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		w.Setenv("CLAUDE_CODE_TMPDIR=" + w.Mkdir("t"))
		c := w.StartClaude(api, nil)
		c.Bash("find t -type s").OK().Says("t/cc-socks/")
		c.End().OK()
	})
}
