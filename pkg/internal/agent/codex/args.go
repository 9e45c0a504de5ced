package codex

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

// otherCommands are the subcommands that hold no conversation which nd7 could resume.
var otherCommands = strings.Fields(`agents review login logout mcp mcp-server plugin app-server remote-control completion update doctor sandbox debug
	apply cloud queue archive delete unarchive migrate-rollouts migrate-nfs-db exec-server features help`)

// withOverrides adds a -c for each of some settings.
// Codex keeps only the -c options of the innermost subcommand that has any, so these go beside the user's last.
func withOverrides(args cmdline.Args, settings []string) cmdline.Args {
	at := 0
	for n, arg := range args {
		if arg.Name == "-c" || arg.Name == "--config" {
			at = n + 1
		}
	}
	var added cmdline.Args
	for _, setting := range settings {
		added = append(added, cmdline.Option("-c", setting))
	}
	return slices.Concat(args[:at], added, args[at:])
}

// execAt returns the index of the subcommand exec, or -1.
func execAt(args cmdline.Args) int {
	first := slices.IndexFunc(args, func(arg cmdline.Arg) bool { return arg.Name == "" })
	if first >= 0 && slices.Contains([]string{"exec", "e"}, args[first].Values[0]) {
		return first
	}
	return -1
}

// interactive reports whether the command line starts the terminal interface.
func (i invocation) interactive() bool { return execAt(i.Args) < 0 && !isOtherCommand(i.Args) }

// resumable reports whether a command line holds a saved conversation, and nd7 can tell its options from its prompt.
func resumable(args cmdline.Args) bool {
	return args.Understood() && !isOtherCommand(args) && !args.Has("--ephemeral", "--worktree")
}

func isOtherCommand(args cmdline.Args) bool {
	return slices.Contains(otherCommands, args[execAt(args)+1:].Operand())
}

// saved takes the hook's word. Codex reports its conversation with the first message, and has saved none before that.
func saved(_ *agent.Invocation, reported string) string { return agent.UUID(reported) }

// resume keeps the part of a command line that can stand before the subcommand resume.
func resume(args cmdline.Args, id string) []string {
	if !resumable(args) {
		args = nil
	}
	exec := execAt(args) + 1
	kept := slices.Concat(args[:exec], args[exec:].Without("", "--", "--last", "--all")).Without("-i", "--image")
	return append(kept.Words(), "resume", cmp.Or(id, "--last"))
}

// goOn takes `resume --last` for the last conversation.
func goOn(i *agent.Invocation, id string) []string {
	exec := execAt(i.Args) + 1
	own := i.Args[exec:]
	prompt := own.Only("", "--")
	if own.Operand() == "resume" && own.Has("--last") {
		prompt = prompt[1:]
	} else if slices.Contains([]string{"resume", "fork"}, own.Operand()) {
		return i.Args.Words()
	}
	if id != "" && len(agent.Matches(i.Files.Dir, transcripts+id+".jsonl")) == 0 {
		id = ""
	}
	if !resumable(i.Args) || (id == "" && !own.Has("--last")) {
		return i.Args.Words()
	}
	words := resume(i.Args, id)
	if id == "" {
		words = words[:len(words)-2] // These are resume and --last.
	}
	return slices.Concat(words, prompt.Only("").Words(), own.Only("-i", "--image").Words(), prompt.Only("--").Words())
}

func restart(args cmdline.Args, c agent.Conversation, message string) []string {
	return append(resume(args, c.ID), message)
}
