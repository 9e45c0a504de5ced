package opencode

import (
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

var sessionID = lazy.Regexp(`^ses_[0-9A-Za-z]{1,64}$`)

func saved(_ *agent.Invocation, reported string) string { return sessionID().FindString(reported) }

func resume(args cmdline.Args, id string) []string {
	if id == "" {
		return append(dirs(args), "--continue")
	}
	return append(dirs(args), "--session", id)
}

// goOn only takes the place of --continue. OpenCode does not start with a conversation that has gone, and nd7 cannot read its database.
func goOn(i *agent.Invocation, id string) []string {
	if !i.Args.Has("-c", "--continue") || i.Args.Has("-s", "--session") {
		return i.Args.Words()
	}
	var words []string
	for _, arg := range i.Args {
		if arg.Name != "-c" && arg.Name != "--continue" {
			words = append(words, arg.Words...)
		} else if id != "" {
			words = append(words, "--session", id)
		}
	}
	return words
}

// restartable is true for run and the terminal interface, which alone hold a conversation.
func restartable(args cmdline.Args) bool { return command(args) == "run" || command(args) == "" }

func restart(args cmdline.Args, c agent.Conversation, message string) []string {
	kept := args.Without("-s", "--session", "-c", "--continue", "--fork", "--prompt", "-f", "--file", "--command", "--title")
	if command(args) == "" { // With --session, the terminal interface ignores --prompt.
		return append([]string{"--session", c.ID}, kept.Words()...)
	}
	return append([]string{"run", message, "--session", c.ID}, kept.Without("", "--").Words()...)
}
