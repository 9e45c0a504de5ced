package copilot

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

var (
	promptOptions = []string{"-p", "--prompt", "-i", "--interactive"}

	syntax = cmdline.Syntax{
		Switches: []string{"--sandbox", "--no-sandbox"},
		Single:   promptOptions,
		Lists:    []string{"--allow-tool", "--deny-tool", "--available-tools", "--excluded-tools", "--secret-env-vars", "--allow-url", "--deny-url"},

		OthersAreOptional: true,
	}
)

// saved reports whether a conversation has a transcript. It has none before the first message.
func (i *invocation) saved(c agent.Conversation) bool {
	if !agent.IsUUID(c.ID) {
		return false
	}
	_, err := os.Lstat(filepath.Join(directory(i.host), sessionsName, c.ID, "events.jsonl"))
	return err == nil
}

// resumable reports whether the command line starts a conversation, and is not a subcommand or a server.
func (i *invocation) resumable() bool { return !i.args.Has("", "--", "--acp", "--server", "--connect") }

// restartArgs carries on a conversation with a message. Before the first message it starts afresh.
func (i *invocation) restartArgs(c agent.Conversation, message string) []string {
	args := i.args.Without(sandboxOptions...)
	if !i.saved(c) {
		return args.Words()
	}
	prompt := "--interactive"
	if args.Has("-p", "--prompt") {
		prompt = "--prompt"
	}
	args = args.Without(promptOptions...).Without("-r", "--resume", "--continue", "--session-id", "-n", "--name", "--attachment")
	return append(args.Words(), "--resume="+c.ID, prompt, message)
}

func (i *invocation) ResumeArgs(c agent.Conversation) []string {
	args := []string{i.program, "--continue"}
	if i.saved(c) {
		args = []string{i.program, "--resume=" + c.ID}
	}
	// These say what the agent may do.
	for _, arg := range i.args {
		if slices.Contains([]string{"--add-dir", "--deny-tool", "--deny-url", "--available-tools", "--excluded-tools", "--sandbox"}, arg.Name) {
			args = append(args, arg.Words...)
		}
	}
	return args
}
