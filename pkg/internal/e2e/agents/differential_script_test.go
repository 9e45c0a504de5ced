package agents

import (
	"os"
	"regexp"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// This file is the script that TestClaudeBehavesAsWithoutND7 plays. The last
// argument of each step is text that its result has without nd7, which shows
// that the step tests what it is meant to.

const differentialSettings = `{
	"permissions": {
		"allow": ["Bash(touch allowed*)", "Edit(./allowed.txt)", "Read(~/outside/notes)"],
		"ask": ["Bash(touch asked*)", "Read(./asked.txt)", "Edit(./asked.txt)"],
		"deny": ["Bash(rm:*)", "Read(./denied.txt)", "Edit(./frozen.txt)"]
	},
	"hooks": {
		"SessionStart": [{"hooks": [{"type": "command", "command": "echo 'export FROM_HOOK=hook-value' >> \"$CLAUDE_ENV_FILE\"; echo my-start-hook"}]}],
		"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh ~/before.sh"}]}],
		"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh ~/after.sh"}]}]
	}
}`

const differentialBeforeHook = `reply() { printf '{"hookSpecificOutput": {"hookEventName": "PreToolUse", %s}}' "$1"; }
case $(cat) in
*hook-blocks*) echo my hook blocks this >&2; exit 2 ;;
*hook-asks*) reply '"permissionDecision": "ask", "permissionDecisionReason": "my hook asks"' ;;
*hook-rewrites*) reply '"updatedInput": {"command": "echo rewritten by my hook"}' ;;
esac`

const differentialAfterHook = `if grep -q '"command":"echo hook-comments"'; then
	echo '{"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": "my hook saw the command"}}'
fi`

func (p *play) setUp() {
	p.Write("~/.claude/settings.json", differentialSettings)
	p.Write("~/before.sh", differentialBeforeHook)
	p.Write("~/after.sh", differentialAfterHook)
	p.Write("~/outside/notes", "my notes\n")
	for _, rc := range []string{"~/.bashrc", "~/.zshrc"} {
		p.Write(rc, "greet() { echo \"hello $1\"; }\nalias shout='echo loud'\n")
	}
	p.Write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	for _, name := range []string{"allowed.txt", "asked.txt", "denied.txt", "frozen.txt", "plain.txt", "sub/file"} {
		p.Write(name, "text of "+name+"\n")
	}
	p.Setenv("GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z")
	p.Sh("git init -q && git add . && git commit -qm first").OK()
}

// playAll starts Claude Code three times, the first with one shell and then with the other.
func (p *play) playAll(shell, otherShell string) {
	p.start(shell)
	p.rules()
	p.hooks()
	p.shell()
	p.modes()
	p.background()
	p.clear()
	p.end()

	p.Setenv("CLAUDE_ENV_FILE=" + p.Write("~/env.sh", "export FROM_FILE=file-value\nsourced=\"${sourced-}x\""))
	// 2.1.278 resumes with the variables that hooks saved in the earlier session, which nd7 does not keep.
	p.Sh("rm -rf ~/.claude/session-env").OK()
	// A subagent then runs in the foreground, so that its requests do not mix with its parent's.
	p.Setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1")
	p.resume(otherShell)
	p.worktree(otherShell)
}

func (p *play) rules() {
	p.section = "rules"
	p.bash("ls", "plain.txt")
	p.bash("touch allowed-1", "")
	p.bash("touch unlisted", `"tool_name":"Bash"`)
	p.asks("touch asked-1")
	p.asks("echo one && touch asked-2")
	p.bash("rm plain.txt", "denied")
	p.bash("echo $(rm plain.txt)", "denied")
	p.bash("cat denied.txt", "denied")
	p.bash("echo x > frozen.txt", "denied")
	p.bash("cat asked.txt", "text of asked.txt")
	p.read("~/outside/notes", "my notes")
	p.read("asked.txt", `"tool_name":"Read"`)
	p.read("denied.txt", "denied")
	p.read("missing.txt", "does not exist")
	for _, name := range []string{"allowed.txt", "plain.txt", "frozen.txt"} {
		p.read(name, "text of")
	}
	p.edit("allowed.txt", "updated")
	p.edit("asked.txt", `"tool_name":"Edit"`)
	p.edit("plain.txt", `"tool_name":"Edit"`)
	p.edit("frozen.txt", "denied")
	p.bash("git status --short", " M plain.txt")
	p.useGrant()
}

func (p *play) hooks() {
	p.section = "hooks"
	p.bash("echo $FROM_HOOK", "hook-value")
	p.bash("echo hook-blocks", "my hook blocks this")
	p.asks("echo hook-asks")
	p.bash("echo hook-rewrites", "rewritten by my hook")
	p.bash("echo hook-comments", "my hook saw the command")
}

func (p *play) shell() {
	p.section = "shell"
	p.bash(`greet you; shout; echo "${ZSH_VERSION:+zsh}${BASH_VERSION:+bash} $0 $# $- $SHLVL $(umask)"`, "hello you\nloud")
	p.bash("cd sub", "")
	p.bash("pwd", "/project/sub")
	p.bash("cd /usr", "reset")
	p.bash("echo out; echo err >&2; exit 7", "Exit code 7")
	p.bash("no-such-program", "Exit code 127")
	p.bash("sh -c 'kill -TERM $$'", "Exit code 143")
	p.bash("cat <<'END'\n'a' \"b\" $c \\ ! é\nEND", `'a' "b" $c \ ! é`)
	p.bash("cat; yes | head -1", "y\n")
}

func (p *play) modes() {
	for _, mode := range []string{"acceptEdits", "plan", "dontAsk", "auto"} {
		p.mode(mode)
	}
	p.client.SetMode("default")
}

func (p *play) mode(mode string) {
	p.section = mode
	p.client.SetMode(mode)
	p.bash("ls sub", "file")
	p.bash("touch allowed-"+mode, "")
	// The scripted API gives auto mode's classifier no verdict, which counts as a denial.
	p.bash("git tag "+mode, "")
	p.bash("rm plain.txt", "denied")
	p.bash("cat denied.txt", "denied")
	p.bash("touch asked-"+mode, "")
	p.call(step{}, "Write", mockapi.Input{Path: p.Path(mode + ".txt"), Content: "x"})
}

func (p *play) subagent() {
	p.section = "subagent"
	p.client.Call(mockapi.Call{Tool: "Agent", Input: mockapi.Input{Description: "look", Prompt: "look around"}})
	p.bash("cat sub/file", "text of sub/file")
	p.bash("cat denied.txt", "denied")
	p.asks("touch asked-subagent")
	p.useGrant()
	p.call(step{want: "done"}, "", mockapi.Input{})
}

var taskID = regexp.MustCompile(`ID: (\w+)`)

func (p *play) inBackground(command string) string {
	reply := p.call(step{want: "ID: "}, "Bash", mockapi.Input{Command: command, Background: true})
	id := taskID.FindStringSubmatch(reply.Text)
	if id == nil {
		p.T.Fatalf("no task in %q", reply.Text)
	}
	return id[1]
}

func (p *play) background() {
	p.section = "background"
	p.call(step{want: "stopped"}, "TaskStop", mockapi.Input{TaskID: p.inBackground("tail -f plain.txt")})
	// The command ends only between turns, so that its notice always starts a turn.
	p.inBackground("until [ -e go ]; do sleep 0.1; done; echo finished; exit 3")
	p.client.EndTurn()
	p.Write("go", "")
	reply := p.client.Next()
	p.record(step{name: "the notice", want: "exit code 3"}, reply)
	if file := regexp.MustCompile(`<output-file>(.*)</output-file>`).FindStringSubmatch(reply.Text); file != nil {
		p.read(file[1], "finished")
	}
}

func (p *play) clear() {
	p.section = "clear"
	p.client.EndTurn()
	p.client.Slash("/clear")
	p.open()
	p.bash("echo $FROM_HOOK", "hook-value")
	p.bash("cat denied.txt", "denied")
	p.useGrant()
}

func (p *play) resume(shell string) {
	args := []string{"--continue"}
	canBypass := os.Getuid() != 0 // Claude Code refuses this mode to root.
	if canBypass {
		args = append(args, "--allow-dangerously-skip-permissions")
	}
	p.section = "resume"
	p.start(shell, args...)
	p.bash("echo $FROM_HOOK $FROM_FILE $sourced", "file-value x\n")
	p.bash("cat denied.txt", "denied")
	p.useGrant()
	p.shell()
	p.subagent()
	if canBypass {
		p.mode("bypassPermissions")
	}
	p.end()
}

func (p *play) worktree(shell string) {
	p.section = "worktree"
	p.start(shell, "--worktree", "w")
	p.bash("git status", "worktree-w")
	p.bash("echo new > new.txt && git add new.txt && git commit -m second", "1 file changed")
	p.bash("git log --oneline; pwd", ".claude/worktrees/w")
	p.bash("git -C ../../.. status --short", "isolated in the worktree")
	p.useGrant()
	p.end()
}
