package claude

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// A --settings that is left among the arguments would replace the one with the hook.
func FuzzArgs(f *testing.F) {
	f.Add("-p\x00--settings={\"a\":1}\x00--\x00--settings")
	f.Add("--settings")
	f.Add("--settings\x00{}\x00--add-dir\x00a")
	f.Fuzz(func(t *testing.T, line string) {
		home := t.TempDir()
		host := agent.Host{System: policy.Linux, Home: home, Dir: home, Abs: filepath.Clean, Resolve: filepath.Clean}
		i, err := Spec.Prepare(host, strings.Split("claude\x00"+line+"\x00--settings={}", "\x00"), nil)
		if err != nil {
			return
		}
		l, err := i.Launch(agent.Session{Policy: &policy.Policy{System: policy.Linux}, Shell: "/bin/bash", Shared: agent.SharedDir{Outside: home}})
		if err == nil && (l.Args[1] != "--settings" || syntax.Split(l.Args[3:]).Has("--settings")) {
			t.Errorf("%q became %q", line, l.Args)
		}
	})
}

func TestARestartKeepsTheModeThatTheUserAllowed(t *testing.T) {
	for _, c := range []struct{ line, mode, want string }{
		{"--allowedTools A B -c first", "plan", "--permission-mode plan --allowedTools A B"},
		{"--allowedTools A --permission-mode plan first", "auto", "--permission-mode auto --allowedTools A"},
		{"-w name --model m -- first", "", "--model m"},
		{"--model m", "bypassPermissions", "--model m"},
		{"--permission-mode plan bypassPermissions", "bypassPermissions", "--permission-mode plan bypassPermissions"},
		{"--dangerously-skip-permissions", "default", "--allow-dangerously-skip-permissions --permission-mode default"},
		{"--allow-dangerously-skip-permissions", "bypassPermissions", "--permission-mode bypassPermissions --allow-dangerously-skip-permissions"},
	} {
		args := append(cmdline.Args{cmdline.Option("--settings", "S")}, syntax.Split(strings.Fields(c.line))...)
		got := restart(args, agent.Conversation{ID: "ID", Mode: c.mode}, "MESSAGE")
		if !slices.Equal(got, strings.Fields("--settings S MESSAGE --resume ID "+c.want)) {
			t.Errorf("%s in the mode %q restarts as %q", c.line, c.mode, got)
		}
	}
}
