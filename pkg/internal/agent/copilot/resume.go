package copilot

import (
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

// resume keeps the options that say what the agent may do.
func resume(args cmdline.Args, id string) []string {
	kept := args.Only("--add-dir", "--deny-tool", "--deny-url", "--available-tools", "--excluded-tools", "--sandbox").Words()
	if id == "" {
		return append([]string{"--continue"}, kept...)
	}
	return append([]string{"--resume=" + id}, kept...)
}

func goOn(i *agent.Invocation, id string) []string {
	if !restartable(i.Args) || i.Args.Has("-r", "--resume", "--session-id", "-n", "--name") {
		return i.Args.Words()
	}
	words := i.Args.Without("--continue").Words()
	if id == "" {
		return words
	}
	return append(words, "--resume="+id)
}

// restartable is false for a subcommand or a server.
func restartable(args cmdline.Args) bool {
	return !args.Has("", "--", "--acp", "--server", "--connect")
}

func restart(args cmdline.Args, c agent.Conversation, message string) []string {
	prompt := "--interactive"
	if args.Has("-p", "--prompt") {
		prompt = "--prompt"
	}
	args = args.Without(promptOptions...).Without("-r", "--resume", "--continue", "--session-id", "-n", "--name", "--attachment")
	return append(args.Words(), "--resume="+c.ID, prompt, message)
}
