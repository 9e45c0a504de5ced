package agents

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// callOf returns the call with an end in which a file was last changed, or the zero Span.
func callOf(w *harness.Workspace, name string) checkpoint.Span {
	w.T.Helper()
	var st syscall.Stat_t
	w.Must(syscall.Lstat(w.Path(name), &st))
	changed := time.Unix(st.Ctim.Unix())
	for _, span := range slices.Backward(w.Spans("")) {
		if span.Work == checkpoint.Call && !changed.Before(span.Begin) && !changed.After(span.End) {
			return span
		}
	}
	return checkpoint.Span{}
}

// requireCall requires what the call that has changed a file says: its directory, and its files or command, with . for the project.
func requireCall(w *harness.Workspace, name, want string) {
	w.T.Helper()
	call := callOf(w, name)
	if got := strings.ReplaceAll(strings.TrimSpace(call.Dir+" "+strings.Join(call.Files, " ")+call.Command), w.Project, "."); got != want {
		w.T.Errorf("%s was changed by %q, and not by %q: %+v", name, got, want, w.Spans(""))
	}
}

// userWrites changes a file a tick of the clock away from anything else.
func userWrites(w *harness.Workspace, name string) {
	harness.Tick()
	w.Write(name, "the user's")
	harness.Tick()
}

func TestEachAgentReportsItsCalls(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(w *harness.Workspace) *harness.Agent{
		"codex": func(w *harness.Workspace) *harness.Agent {
			api, _ := w.UseCodex()
			return w.StartAgent(api, "codex", "exec", "-s", "workspace-write", "go")
		},
		"copilot": func(w *harness.Workspace) *harness.Agent {
			return w.StartAgent(w.UseCopilot(), "copilot", "--yolo", "-p", "go")
		},
		"opencode": func(w *harness.Workspace) *harness.Agent {
			return w.StartAgent(w.UseOpenCode(), "opencode", "run", "--auto", "go")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Write("old", "old\n")
			a := start(w)
			const command = "echo 'it' > \"ran\"\ntrue"
			a.Bash(command)
			userWrites(w, "between")
			want := ". ./edited"
			if name == "codex" {
				a.Call("apply_patch", mockapi.Input{Content: "*** Begin Patch\n*** Update File: old\n*** Move to: moved\n@@\n-old\n+new\n*** Add File: edited\n+new\n*** End Patch\n"})
				want = ". ./old ./moved ./edited"
			} else {
				a.Call("Write", mockapi.Input{Path: w.Path("edited"), Content: "new"})
			}
			userWrites(w, "after")
			a.End().OK()
			requireCall(w, "ran", ". "+command)
			requireCall(w, "edited", want)
			requireCall(w, "between", "")
			requireCall(w, "after", "")
			// The broker's command was taken for the call's own, and so has no span after that one.
			spans := w.Spans("")
			if next := spans[callOf(w, "ran").ID]; name == "codex" && next.Command != "" {
				t.Errorf("%.200v", next)
			}
		})
	}
}

func TestClaudesCallsLeaveOutTheUsersTime(t *testing.T) {
	w := harness.Repository(t)
	w.Write("~/.claude/settings.json", `{"permissions": {"ask": ["Bash(touch asked)"], "allow": ["Write"]},
		"hooks": {"PostToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "sleep 0.3; echo formatted >> edited"}]}]}}`)
	c := onScreen(w, w.UseClaude(harness.ClaudeVersions[0]), "nd7 run claude --worktree tree --permission-mode default go")
	const tree = "./.claude/worktrees/tree"
	c.bash("touch asked")
	c.Expect(claudesQuestion)
	userWrites(w, tree+"/waiting")
	c.confirm()
	c.turn()
	requireCall(w, tree+"/asked", tree+" touch asked")
	requireCall(w, tree+"/waiting", "")

	c.call("Write", mockapi.Input{Path: w.Path(tree + "/edited"), Content: "written\n"})
	c.turn()
	w.Holds(tree+"/edited", "written\nformatted\n")
	requireCall(w, tree+"/edited", tree+" "+tree+"/edited")

	const slow = "touch interrupted; tail -f /dev/null"
	c.bash(slow)
	w.Eventually("the command runs", func() bool { return w.Exists(tree + "/interrupted") })
	c.Type(harness.Escape)
	w.Eventually("the call has ended", func() bool { return callOf(w, tree+"/interrupted").Command == slow })
	userWrites(w, tree+"/after")
	c.submit("again")
	c.turn()
	requireCall(w, tree+"/interrupted", tree+" "+slow)
	requireCall(w, tree+"/after", "")
}
