package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// Claude Code is given the ps and pgrep that it has on macOS, and no sandbox. The newest release does not look for them on PATH here.
func TestClaudeStopsACommandWithND7sProcessList(t *testing.T) {
	w := newWorkspace(t)
	api := w.UseClaude(harness.ClaudeVersions[len(harness.ClaudeVersions)-1])
	keepTemporaryFilesAtHome(w)
	for _, name := range []string{"ps", "pgrep"} {
		w.Write("~/tools/"+name, "#!/bin/sh\nnd7 ps \"$@\" && echo \"$1\" >> ~/answered\n")
	}
	w.Sh("chmod +x ~/tools/*").OK()
	w.Setenv("PATH=" + w.Path("~/tools") + ":" + w.Sh(`printf %s "$PATH"`).Out)
	w.Write("~/.claude/settings.json", allowEveryCall)
	c := w.Converse(api, "claude", "--permission-mode", "default")
	c.Say("go")
	running := newTree(w)
	api.Calls <- mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: running.command}}
	running.awaitStart()
	c.Interrupt()
	running.fates(descendants...)
	requireStopped(w, running)
	w.Sh("cat ~/answered").OK().Says("-A")
	c.Close()
}
