package claude

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

// resume keeps the options that say what the agent may do, which a conversation does not remember.
func resume(args cmdline.Args, id string) []string {
	kept := args.Only("--add-dir", "--disallowedTools", "--disallowed-tools", "--tools", "--setting-sources", "--settings").Words()
	if id == "" {
		return append([]string{"--continue"}, kept...)
	}
	return append([]string{"--resume", id}, kept...)
}

// subcommands hold no conversation. Any other operand is a prompt.
var subcommands = strings.Fields("accept-program auth auto-mode doctor gateway import install mcp plugin plugins purge setup-token ultrareview update upgrade")

func goOn(i *agent.Invocation, id string) []string {
	rest := i.Args.Without("-c", "--continue")
	if rest.Without("--fork-session").Has(conversationOptions...) || slices.Contains(subcommands, rest.Operand()) {
		return i.Args.Words()
	}
	// Without --continue, a prompt that came after it could join a list of values before it.
	if at := slices.IndexFunc(i.Args, func(arg cmdline.Arg) bool { return arg.Name == "-c" || arg.Name == "--continue" }); at > 0 && at < len(rest) && rest[at].Name == "" {
		rest = slices.Concat(rest[at:at+1], rest[:at], rest[at+1:])
	}
	if id == "" {
		return rest.Words()
	}
	return append([]string{"--resume", id}, rest.Words()...)
}

// restartable is false for a client that speaks stream-json, which would not know of the new process.
func restartable(args cmdline.Args) bool {
	return !args.Has("--no-session-persistence") && !slices.Contains(args.Values("--input-format"), "stream-json")
}

// conversationOptions choose a conversation, or make the worktree for a new one. A resumed conversation finds its worktree by itself.
var conversationOptions = strings.Fields("-c --continue --fork-session --tmux -r --resume --session-id --from-pr --teleport -w --worktree")

// restart leaves nd7's --settings first.
func restart(args cmdline.Args, c agent.Conversation, message string) []string {
	const bypassMode, skip, allowSkip = "bypassPermissions", "--dangerously-skip-permissions", "--allow-dangerously-skip-permissions"
	// Claude Code takes its first operand as the prompt, and ignores the original one after it.
	words := append(args[:1].Words(), message, "--resume", c.ID)
	kept := withoutOperands(args[1:].Without("--"), conversationOptions...)
	bypassed := kept.Has(skip) || slices.Contains(kept.Values("--permission-mode"), bypassMode)
	// The session has reported the mode, so only the user's own command line can allow the bypass.
	mayBypass := c.Mode == bypassMode && (bypassed || kept.Has(allowSkip))
	if !mayBypass && !slices.Contains([]string{"default", "acceptEdits", "plan", "dontAsk", "auto"}, c.Mode) {
		return append(words, kept.Words()...)
	}
	// The first flag would override the mode. The other keeps the bypass among the modes that the user can choose.
	if bypassed {
		words = append(words, allowSkip)
	}
	return slices.Concat(words, []string{"--permission-mode", c.Mode}, withoutOperands(kept, skip, "--permission-mode").Words())
}

// withoutOperands removes some options with the operands after them, which would otherwise join the values of the option before.
func withoutOperands(args cmdline.Args, names ...string) (kept cmdline.Args) {
	removed := false
	for _, arg := range args {
		removed = slices.Contains(names, arg.Name) || (removed && arg.Name == "")
		if !removed {
			kept = append(kept, arg)
		}
	}
	return kept
}
