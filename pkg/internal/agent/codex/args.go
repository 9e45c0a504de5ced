package codex

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
)

var syntax = cmdline.Syntax{
	Switches: strings.Fields(`--oss --search --no-alt-screen --no-daemon --strict-config --worktree --last --all --json --ephemeral
		--skip-git-repo-check --ignore-user-config --ignore-rules --trust --approve-for-me --yolo --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust`),
	Single: strings.Fields(`-c --config --enable --disable -m --model --local-provider -p --profile -s --sandbox -C --cd --add-dir
		-a --ask-for-approval --color --output-schema -o --output-last-message --thread-source`),
	Lists: []string{"-i", "--image"},
}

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
		added = append(added, cmdline.Arg{Name: "-c", Values: []string{setting}, Words: []string{"-c", setting}})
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
func (i *invocation) interactive() bool { return execAt(i.args) < 0 && !isOtherCommand(i.args) }

// resumable reports whether a command line holds a saved conversation, and nd7 can tell its options from its prompt.
func resumable(args cmdline.Args) bool {
	return args.Understood() && !isOtherCommand(args) && !args.Has("--ephemeral", "--worktree")
}

func isOtherCommand(args cmdline.Args) bool {
	operands := args[execAt(args)+1:].Values("")
	return len(operands) > 0 && slices.Contains(otherCommands, operands[0])
}

// beforeResume returns the part of a command line that can stand before the subcommand resume.
func beforeResume(args cmdline.Args) []string {
	exec := execAt(args) + 1
	return slices.Concat(args[:exec].Without("-i", "--image"), args[exec:].Without("", "--", "-i", "--image", "--last", "--all")).Words()
}

func (i *invocation) ResumeArgs(c agent.Conversation) []string {
	words := []string{i.program}
	if resumable(i.args) {
		words = append(words, beforeResume(i.args)...)
	}
	if agent.IsUUID(c.ID) {
		return append(words, "resume", c.ID)
	}
	return append(words, "resume", "--last")
}

// restarter returns Launch.Restart. Codex reports its conversation with the first message, and has saved none before that.
func (i *invocation) restarter(args cmdline.Args) func(agent.Conversation, string) []string {
	if !resumable(args) {
		return nil
	}
	return func(c agent.Conversation, message string) []string {
		if !agent.IsUUID(c.ID) {
			return append([]string{i.program}, args.Words()...)
		}
		return slices.Concat([]string{i.program}, beforeResume(args), []string{"resume", c.ID, message})
	}
}
