package agents

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func settingsOf(w *harness.Workspace, name string) map[string]json.RawMessage {
	w.T.Helper()
	var members map[string]json.RawMessage
	w.Must(json.Unmarshal([]byte(w.Read(name)), &members))
	return members
}

func TestOnlyHarmlessSettingsAreSaved(t *testing.T) {
	eachClaude(t, func(w *harness.Workspace, api *mockapi.API) {
		const file = "~/dotfiles/settings.json"
		w.Write(file, `{"permissions": {"deny": ["Bash(rm:*)"]}}`)
		w.Sh("mkdir ~/.claude; ln -s ../dotfiles/settings.json ~/.claude").OK()
		w.Write("edited.json", `{"model": "opus", "statusLine": {"type": "command", "command": "true"}}`)
		w.Write("edit.sh", "cp edited.json ~/.claude/settings.json")
		c := w.StartClaude(api, nil)
		c.Bash("sh edit.sh").OK()
		w.Eventually("the model is saved", func() bool { return strings.Contains(w.Read(file), "opus") })
		w.Eventually("the deny rule is back", func() bool { return strings.Contains(c.Bash("cat ~/.claude/settings.json").Out, "rm:*") })

		w.Write(file, strings.Replace(w.Read(file), "{", `{"theme": "light",`, 1))
		w.Eventually("the user's change arrives", func() bool { return strings.Contains(c.Bash("cat ~/.claude/settings.json").Out, "light") })
		c.End().OK().Says("they are held")
		w.Sh("echo n | nd7 approve").OK().Says("- permissions.deny", "+ statusLine.command")
		saved := settingsOf(w, "~/.claude/settings.json")
		if len(saved) != 3 || saved["permissions"] == nil || saved["theme"] == nil || w.Sh("test -L ~/.claude/settings.json").Code != 0 {
			w.T.Errorf("saved: %s", w.Read(file))
		}
	})
}

func TestTheLoginIsShared(t *testing.T) {
	w := newWorkspace(t)
	const file = "~/.claude/.credentials.json"
	w.Write(file, `{"claudeAiOauth": {"refreshToken": "first"}}`)
	w.Write("refresh.sh", `cd ~/.claude; mkdir .oauth_refresh.lock; echo '{"claudeAiOauth": {"refreshToken": "second"}}' > new; mv new .credentials.json`)
	c := w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), nil)
	c.Bash("sh refresh.sh").OK()
	w.Eventually("the login and its lock show outside", func() bool {
		return strings.Contains(w.Read(file), "second") && w.Exists("~/.claude/.oauth_refresh.lock")
	})
	c.End().OK().Lacks("held")
	w.Absent("~/.claude/.oauth_refresh.lock")
	w.Sh("stat -c %a " + file).Prints("600\n")
}

func TestNoUpdateOfClaudesStateIsLost(t *testing.T) {
	const updates = 6
	w := newWorkspace(t)
	w.UseClaude(harness.ClaudeVersions[0])
	w.Sh("claude mcp add -s user first -- true").OK()
	var writers sync.WaitGroup
	for side, command := range map[string][2]string{"outside": {}, "inside": {"nd7 run --quiet", "&& echo y | nd7 approve"}} {
		writers.Go(func() {
			w.Sh(fmt.Sprintf("for i in $(seq %d); do %s claude mcp add -s user %s$i -- true %s || exit; done", updates, command[0], side, command[1])).OK()
		})
	}
	done := make(chan struct{})
	go func() {
		writers.Wait()
		close(done)
	}()
	w.Eventually("both have finished", func() bool {
		if text := w.Read("~/.claude.json"); !json.Valid([]byte(text)) {
			t.Errorf("a reader saw %q", text)
		}
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
	var servers map[string]json.RawMessage
	w.Must(json.Unmarshal(settingsOf(w, "~/.claude.json")["mcpServers"], &servers))
	if len(servers) != 2*updates+1 {
		t.Errorf("%d of %d servers were saved", len(servers), 2*updates+1)
	}
}
