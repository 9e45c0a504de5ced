package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

const bypassMode = "bypassPermissions"

// These flags choose a conversation, or make the worktree for a new one. A resumed conversation finds its worktree by itself.
var (
	conversationSwitches = []string{"-c", "--continue", "--fork-session", "--tmux"}
	conversationOptions  = []string{"-r", "--resume", "--session-id", "--from-pr", "--teleport", "-w", "--worktree"}
)

func (i *invocation) ResumeArgs(c agent.Conversation) []string {
	args := []string{i.program, "--continue"}
	if i.saved(c) {
		args = []string{i.program, "--resume", c.ID}
	}
	// These say what the agent may do, and a conversation does not remember them.
	for _, flag := range []string{"--add-dir", "--disallowedTools", "--disallowed-tools", "--tools", "--setting-sources"} {
		for _, value := range flagValues(i.args.Rest, flag) {
			args = append(args, flag, value)
		}
	}
	if i.args.Typed != "" {
		args = append(args, "--settings", i.args.Typed)
	}
	return args
}

// saved reports whether a conversation has a transcript. It has none before the first message.
func (i *invocation) saved(c agent.Conversation) bool {
	if !agent.IsUUID(c.ID) {
		return false
	}
	projects := filepath.Join(i.paths.dir, "projects")
	entries, _ := os.ReadDir(projects)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		_, err := os.Lstat(filepath.Join(projects, e.Name(), c.ID+".jsonl"))
		return err == nil
	})
}

// restarter returns Launch.Restart. A client that speaks stream-json would not know of the new process.
func (i *invocation) restarter(settings string) func(agent.Conversation, string) []string {
	rest := i.args.Rest
	if hasFlag(rest, "--no-session-persistence") || slices.Contains(flagValues(rest, "--input-format"), "stream-json") {
		return nil
	}
	return func(c agent.Conversation, message string) []string {
		if !i.saved(c) {
			return slices.Concat([]string{i.program, "--settings", settings}, rest)
		}
		// Claude Code takes its first operand as the prompt, and ignores the original one after it.
		args := []string{i.program, "--settings", settings, message, "--resume", c.ID}
		kept := withoutFlags(options(rest), conversationSwitches, conversationOptions)
		if !i.mayUseMode(c.Mode) {
			return append(args, kept...)
		}
		// This flag would override the mode. The other keeps it among those that the user can choose.
		if hasFlag(kept, "--dangerously-skip-permissions") || slices.Contains(flagValues(kept, "--permission-mode"), bypassMode) {
			args = append(args, "--allow-dangerously-skip-permissions")
		}
		kept = withoutFlags(kept, []string{"--dangerously-skip-permissions"}, []string{"--permission-mode"})
		return slices.Concat(args, []string{"--permission-mode", c.Mode}, kept)
	}
}

// mayUseMode checks a permission mode that the session has reported. Only the user's own command line can allow the bypass.
func (i *invocation) mayUseMode(mode string) bool {
	if mode != bypassMode {
		return slices.Contains([]string{"default", "acceptEdits", "plan", "dontAsk", "auto"}, mode)
	}
	return hasFlag(i.args.Rest, "--dangerously-skip-permissions", "--allow-dangerously-skip-permissions") ||
		slices.Contains(flagValues(i.args.Rest, "--permission-mode"), bypassMode)
}

// withoutFlags removes some flags that take no value, and some that take one unless another flag follows.
// It also removes the operands after them, which would otherwise join the values of the flag before.
func withoutFlags(args, switches, valued []string) (kept []string) {
	for i := 0; i < len(args); i++ {
		name, _, joined := strings.Cut(args[i], "=")
		switch {
		case slices.Contains(valued, name):
			if !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++
			}
		case !slices.Contains(switches, name):
			kept = append(kept, args[i])
			continue
		}
		for i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			i++
		}
	}
	return kept
}
