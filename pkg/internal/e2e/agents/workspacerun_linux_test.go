package agents

import (
	"os"
	"strconv"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestClaudeGoesOnInItsWorkspace(t *testing.T) {
	w := harness.Repository(t)
	start := func(name string, args ...string) *harness.Agent {
		return w.StartAgent(w.UseClaude(harness.ClaudeVersions[0]), append([]string{"--workspace", name, "--preset", "dotenv", "claude", "--allowedTools", "Bash,Write"}, args...)...)
	}
	w.Write("~/.claude/projects/"+claude.ProjectName(w.Project)+"/memory/MEMORY.md", "Remember the kumquat.")
	w.Write(".env", harness.Secret)
	a := start("a", "-p", "apple")
	a.Conversation().Says("this is the workspace a", "kumquat").Lacks(".nd7-workspaces")
	a.Call("Write", mockapi.Input{Path: w.Path("work"), Content: "done"}).OK()
	a.Bash("touch " + w.Path("~/outside/new")).Says("nd7 allow")
	w.ND7("allow", "--session", "a", w.Outside).OK()
	a.Bash("touch " + w.Path("~/outside/new")).OK()
	a.Bash("echo more >> .env").Says("nd7 refused to read " + w.Path(".env")).Lacks(".nd7-workspaces")

	// The project's last conversation is now another workspace's.
	b := start("b", "--continue", "-p", "banana")
	b.Conversation().Lacks("apple")
	b.Bash("ls").Lacks("work")
	second := start("a", "-p", "cherry")
	second.Conversation().Lacks("apple")
	second.End().OK()
	a.Bash("cat work").Says("done")
	pid, err := strconv.Atoi(a.PID)
	w.Must(err)
	nd7, err := os.FindProcess(pid)
	w.Must(err)
	w.Must(nd7.Kill())
	a.End()
	b.End().OK().Says("nd7 workspace apply b")

	for _, args := range [][]string{{"-p", "more"}, {"--continue", "-p", "more"}} {
		a = start("a", args...)
		a.Conversation().Says("apple", "more").Lacks("banana", "cherry")
		a.End().OK().Lacks("not saved", "held")
	}
	w.Sh("git status --porcelain").Prints("?? .env\n")
}

func TestEachWorkspaceHasItsOwnConversation(t *testing.T) {
	t.Parallel()
	codex := func(w *harness.Workspace) *mockapi.API {
		api, _ := w.UseCodex()
		return api
	}
	claudeCode := func(w *harness.Workspace) *mockapi.API { return w.UseClaude(harness.ClaudeVersions[0]) }
	for name, c := range map[string]struct {
		use  func(*harness.Workspace) *mockapi.API
		args []string
	}{
		"claude on a Mac": {claudeCode, []string{"claude", "--allowedTools", "Bash", "-p"}},
		"codex":           {codex, []string{"codex", "exec", "--yolo"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			if c.args[0] == "claude" {
				w.PlayMac()
			}
			start := func(workspace, prompt string) *harness.Agent {
				return w.StartAgent(c.use(w), append(append([]string{"--workspace", workspace}, c.args...), prompt)...)
			}
			for _, fruit := range []string{"quince", "lychee"} {
				a := start("w"+fruit[:1], fruit)
				a.Bash("echo " + fruit + " > work").OK()
				a.End().OK()
			}
			a := start("wq", "kumquat")
			a.Conversation().Says("quince", "kumquat").Lacks("lychee")
			a.End().OK()
			w.Absent("work")
		})
	}
}
