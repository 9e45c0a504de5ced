package agents

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// sessionEntry is an entry in Claude Code's list of running sessions.
type sessionEntry struct{ Cwd, Status string }

// registered returns the entries in the order of their working directories.
func registered(w *harness.Workspace) (entries []sessionEntry) {
	files, err := filepath.Glob(w.Path("~/.claude/sessions/*.json"))
	w.Must(err)
	for _, file := range files {
		var entry sessionEntry
		_ = json.Unmarshal([]byte(w.Read(file)), &entry) // An entry that is being written is read again.
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b sessionEntry) int { return strings.Compare(a.Cwd, b.Cwd) })
	return entries
}

// Claude Code names an entry after its pid, and at its start removes those whose process has gone.
func TestEachClaudeKeepsItsEntryAmongTheRunningSessions(t *testing.T) {
	w := newWorkspace(t)
	var clients []*harness.Conversation
	var dirs []string
	inside, outside := []string{"nd7", "run", "claude"}, []string{"env", "CLAUDE_CODE_TMPDIR=" + w.Mkdir("~/t"), "claude"}
	for n, command := range [][]string{outside, inside, inside, inside, inside, inside, outside} {
		w.Dir = w.Mkdir(fmt.Sprint("~/project", n))
		c := w.Converse(w.UseClaude(harness.ClaudeVersions[n%len(harness.ClaudeVersions)]), command...)
		c.Say("go")
		clients, dirs = append(clients, c), append(dirs, w.Dir)
	}
	for n, c := range clients {
		w.Eventually(fmt.Sprint("the entries are those of ", dirs[n:]), func() bool {
			return slices.EqualFunc(registered(w), dirs[n:], func(e sessionEntry, dir string) bool { return e.Cwd == dir })
		})
		// If Claude Code exits while it writes its new status, it can leave its entry behind, also without nd7.
		c.EndTurn()
		w.Eventually("the session in "+dirs[n]+" is idle", func() bool {
			return slices.Contains(registered(w), sessionEntry{Cwd: dirs[n], Status: "idle"})
		})
		c.Close().OK()
	}
}

func TestBackgroundSessionsAreRefusedWithAReason(t *testing.T) {
	w := newWorkspace(t)
	w.UseClaude(harness.ClaudeVersions[0])
	for _, args := range []string{"--bg go", "go --background", "agents", "attach 1234abcd", "daemon run", "respawn 1234abcd"} {
		w.Sh("nd7 run claude "+args).Fails(125, "background sessions are off under nd7")
	}
	w.Sh("nd7 run claude --version -- --bg").OK().Says("Claude Code")
}

func TestAClaudeThatASessionStartsHasNoBackgroundSessions(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		c := w.StartClaude(api, nil)
		c.Bash("claude --bg go").Exits(1).Says("disabled")
		c.End().OK()
	})
}

// Claude Code offers to move a session to the background when it is left with a command still running.
func TestClaudeCannotBeMovedToTheBackground(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		trustProject(w)
		w.Write(".claude/settings.json", `{"disableAgentView": false, "env": {"CLAUDE_CODE_DISABLE_AGENT_VIEW": "0"}, "permissions": {"allow": ["Bash"]}}`)
		w.Setenv("TERM=xterm-256color")
		answer := func(call mockapi.Call) {
			w.Eventually("Claude Code asks the model", func() bool { return len(api.Turns) > 0 })
			<-api.Turns
			api.Calls <- call
		}
		gone := w.WatchFIFO("alive")
		leave := func(command string, gone func(func())) (offered bool) {
			tty := w.OnTerminal(w.Cmd("/bin/bash", "-c", command+" --permission-mode default go; echo status=$?"))
			answer(mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: "tail -f /dev/null > alive", Background: true}})
			answer(mockapi.Call{})
			tty.Expect("done")
			tty.Type("/exit")
			tty.Expect("/exit")
			tty.Type("\r")
			tty.Expect("Stay")
			time.Sleep(keyGuard)
			gone(func() { tty.Type(harness.Enter) })
			tty.Expect("status=0")
			return strings.Contains(tty.Screen(), "Move")
		}
		if leave("nd7 run claude", gone) {
			w.T.Error("under nd7, Claude Code offered to move the session to the background")
		}
		w.Absent("~/.claude/jobs", "~/.claude/daemon")

		keepTemporaryFilesAtHome(w)
		w.Sh("rm alive; claude agents --json").OK().Prints("[]\n")
		if !leave("claude", w.WatchFIFO("alive")) {
			w.T.Error("without nd7, Claude Code did not offer to move the session to the background")
		}
	})
}

// keepTemporaryFilesAtHome keeps a Claude Code that runs without nd7 out of the machine's /tmp.
func keepTemporaryFilesAtHome(w *harness.Workspace) {
	w.Setenv("CLAUDE_CODE_TMPDIR=" + w.Mkdir("~/t"))
}
