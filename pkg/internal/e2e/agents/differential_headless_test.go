package agents

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

const denyEveryRequest = `{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command",
	"command": "echo '{\"hookSpecificOutput\": {\"hookEventName\": \"PermissionRequest\", \"decision\": {\"behavior\": \"deny\", \"message\": \"my hook says no\"}}}'"}]}]}}`

// In each way to run headless, `rm` is refused as it is without nd7, and the command that the user has allowed runs.
func TestHeadlessClaudeRefusesAsWithoutND7(t *testing.T) {
	t.Parallel()
	wrapped := variant{name: "the wrapper", nd7: []string{"nd7-wrap"}}
	for _, way := range []struct {
		name    string
		variant variant
		script  func(*play)
	}{
		{"-p", withND7, func(p *play) { p.headless("", `"$@" -p go`) }},
		{"a prompt from a pipe", withND7, func(p *play) { p.headless("", `echo go | "$@"`) }},
		{"output to a pipe", withND7, func(p *play) { p.headless("", `"$@" go | cat`) }},
		{"a hook that denies", withND7, func(p *play) {
			p.Write("~/.claude/settings.json", denyEveryRequest)
			p.headless("my hook says no", `"$@" --print --output-format json go`)
		}},
		{"a host that denies", withND7, func(p *play) { p.deniedByHost("claude") }},
		{"an editor that denies", wrapped, func(p *play) { p.deniedByHost(strings.TrimSpace(p.Sh("command -v claude").Out)) }},
	} {
		for _, version := range harness.ClaudeVersions {
			t.Run(way.name+"/"+version, func(t *testing.T) {
				t.Parallel()
				compare(t, version, way.variant, func(p *play) {
					p.Write("~/.claude/settings.json", "{}")
					way.script(p)
				})
			})
		}
	}
}

// mayReadAndTouch returns the command that starts Claude Code with only Read and `touch` allowed.
func (p *play) mayReadAndTouch(program string) []string {
	return slices.Concat(p.variant.nd7, []string{program, "--allowedTools", "Read,Bash(touch:*)", "--permission-mode", "default"})
}

// tryToRemove calls `rm` and `touch` through a function that returns the model's next turn.
func (p *play) tryToRemove(refusal string, bash func(command string) harness.Reply) {
	p.record(step{name: "rm", want: refusal}, bash("rm plain.txt"))
	p.record(step{name: "touch"}, bash("touch made"))
	p.Holds("plain.txt", "text of plain.txt\n")
	p.Holds("made", "")
}

// headless runs a script, whose arguments are the command that starts Claude Code.
func (p *play) headless(refusal, script string) {
	c := p.StartCommand(p.api, p.Cmd("/bin/bash", append([]string{"-c", script, "bash"}, p.mayReadAndTouch("claude")...)...))
	p.tryToRemove(refusal, func(command string) harness.Reply {
		result := c.Bash(command)
		return harness.Reply{Turn: mockapi.Turn{Text: result.Out, Failed: result.Code != 0}}
	})
	p.note("the status", "0", fmt.Sprint(c.End().Code))
}

func (p *play) deniedByHost(program string) {
	p.client = p.Converse(p.api, p.mayReadAndTouch(program)...)
	p.client.Denies = true
	p.open()
	p.tryToRemove("the host says no", func(command string) harness.Reply {
		return p.client.Call(mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: command}})
	})
	p.end()
}
