package agents

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// It has the two setups that TestClaudeStopsCommandsAsWithoutND7 lacks.
func TestEscAndExitStopCommandsAsWithoutND7(t *testing.T) {
	compareIn(t, []setup{{newestClaude, "zsh"}, {oldestClaude, "bash"}}, func(p *play, shell string) {
		p.Write("~/.claude/settings.json", allowEveryCall)
		p.useShell(shell)
		c := onScreen(p.Workspace, p.api, strings.Join(p.variant.nd7, " ")+" claude --permission-mode default go")
		running := p.startTree(mockapi.Input{})
		c.Type(harness.Escape)
		c.Expect("Interrupted")
		p.note("Esc", hadGrace, running.fates(descendants...))

		c.submit("carry-on")
		c.turn()
		running = p.startTree(mockapi.Input{Background: true}, unsettled...)
		c.turn()
		close(p.api.Calls)
		c.Expect("done")
		c.submit("/exit")
		c.confirm("1. Exit and stop tasks")
		c.ExpectPrompt()
		c.requireStatus0()
		p.afterExit(running)
	})
}

func TestPrintOnATerminalRefusesAsWithoutND7(t *testing.T) {
	t.Parallel()
	for _, version := range harness.ClaudeVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			compare(t, version, withND7, (*play).printOnTerminal)
		})
	}
}

// printOnTerminal has a wrapper add -p, so that nd7 run sees a terminal and no sign of a headless run.
func (p *play) printOnTerminal() {
	p.Write("~/.claude/settings.json", "{}")
	wrapper := p.Write("~/wrapper/claude", "#!/bin/sh\nexec claude -p \"$@\"\n")
	p.Sh("chmod +x " + wrapper).OK()
	c := onScreen(p.Workspace, p.api, shellword.Join(append(p.mayReadAndTouch(wrapper), "go")...))
	p.tryToRemove("", func(command string) harness.Reply {
		c.bash(command)
		return harness.Reply{Turn: c.turn()}
	})
	close(p.api.Calls)
	c.ExpectPrompt()
	c.ExpectNo("resume")
}
