package agents

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

func TestClaudeStopsCommandsAsWithoutND7(t *testing.T) {
	compareIn(t, []setup{{newestClaude, "bash"}, {oldestClaude, "zsh"}}, func(p *play, shell string) {
		p.Write("~/.claude/settings.json", allowEveryCall)
		p.start(shell)
		earlier := p.leaveJob()
		p.interrupt()
		p.interruptTrap()
		p.stopTask()
		p.timeOutToBackground()
		p.note("the job of an earlier command", "runs", earlier.fates())
		p.terminate()

		p.Setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1")
		p.start(shell)
		p.timeOut()
		p.end()
	})
}

// allowEveryCall is the settings of a user whose own hook spares them every prompt.
const allowEveryCall = `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command",
	"command": "echo '{\"hookSpecificOutput\": {\"hookEventName\": \"PreToolUse\", \"permissionDecision\": \"allow\"}}'"}]}]}}`

// hadGrace is the fate of a probe outside the shell's group that was given time to clean up.
const hadGrace = "tidy-group ended [SIGTERM tidied]"

// startTree has the model call a tree, and waits until all of it runs.
func (p *play) startTree(input mockapi.Input, without ...string) tree {
	running := newTree(p.Workspace, without...)
	input.Command = running.command
	p.api.Calls <- mockapi.Call{Tool: "Bash", Input: input}
	running.awaitStart()
	return running
}

// leaveJob runs a command that ends, and leaves a job behind.
func (p *play) leaveJob() tree {
	probe := p.NewProbe("left", harness.InheritedGroup, harness.Prompt)
	p.client.Call(mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: probe.Command + " >/dev/null 2>&1 &"}})
	probe.AwaitStart()
	return tree{probes: []*harness.Probe{probe}}
}

func (p *play) interrupt() {
	running := p.startTree(mockapi.Input{})
	p.client.Interrupt()
	p.note("an interrupt", hadGrace, running.fates(descendants...))
	p.record(step{name: "the turn after an interrupt", want: "interrupted"}, p.client.Say("go on"))
}

// interruptTrap interrupts a shell whose own trap starts a program.
func (p *play) interruptTrap() {
	probe := p.NewProbe("waited-for", harness.InheritedGroup, harness.Stubborn)
	command := "trap 'sleep 0.1; echo cleaned > trap.txt; exit' TERM; " + probe.Command + " & wait"
	p.api.Calls <- mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: command}}
	probe.AwaitStart()
	p.client.Interrupt()
	probe.AwaitEnd()
	p.note("the shell's trap", "cleaned", p.Read("trap.txt"))
	p.client.Say("go on")
}

// stop stops the task that a reply names.
func (p *play) stop(started harness.Reply) {
	id := taskID.FindStringSubmatch(started.Text)
	if id == nil {
		p.T.Fatalf("no task in %q", started.Text)
	}
	reply := p.client.Call(mockapi.Call{Tool: "TaskStop", Input: mockapi.Input{TaskID: id[1]}})
	p.note("TaskStop", "true", fmt.Sprint(strings.Contains(reply.Text, "Successfully stopped")))
}

func (p *play) stopTask() {
	running := p.startTree(mockapi.Input{Background: true})
	p.stop(p.client.Next())
	p.note("a stopped task", hadGrace, running.fates(descendants...))
}

// outlast runs a tree past its time-out. If the tree was not whole by then, it tries a longer one.
func (p *play) outlast() (tree, harness.Reply) {
	for timeout := time.Second; timeout < harness.Timeout; timeout *= 2 {
		running := newTree(p.Workspace)
		deadline := time.Now().Add(timeout)
		p.api.Calls <- mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: running.command, Timeout: int(timeout.Milliseconds())}}
		p.Eventually("the tree runs, or its time is up", func() bool { return running.started() || time.Now().After(deadline) })
		inTime := time.Now().Before(deadline)
		reply := p.client.Next()
		if inTime {
			return running, reply
		}
		if id := taskID.FindStringSubmatch(reply.Text); id != nil {
			p.client.Call(mockapi.Call{Tool: "TaskStop", Input: mockapi.Input{TaskID: id[1]}})
		}
	}
	p.T.Fatal("the tree never started")
	return tree{}, harness.Reply{}
}

func (p *play) timeOutToBackground() {
	running, reply := p.outlast()
	p.note("a time-out that moves to the background", "foreground runs []", running.fates())
	p.stop(reply)
	p.note("a task that had timed out", hadGrace, running.fates(descendants...))
}

func (p *play) timeOut() {
	running, reply := p.outlast()
	status, _, _ := strings.Cut(reply.Text, " after ")
	p.note("the result of a time-out", "timed out", status)
	p.note("a time-out", hadGrace, running.fates(descendants...))
}

// unsettled names the members whose fate at the agent's exit depends on how soon it is gone.
var unsettled = []string{"stubborn-job", "stubborn-group", "orphan"}

func (p *play) terminate() {
	running := p.startTree(mockapi.Input{}, unsettled...)
	p.client.Signal(syscall.SIGTERM)
	p.note("the status after SIGTERM", "143", fmt.Sprint(p.client.Close().Code))
	p.afterExit(running)
}

// afterExit compares the fates at the agent's exit. It also checks the one difference: a daemon outlives the agent, but not a Linux session.
func (p *play) afterExit(running tree) {
	p.note("the exit", hadGrace, running.only(yielding...).fates(yielding...))
	daemon := running.only("daemon").probes[0]
	if p.variant.nd7 != nil && runtime.GOOS == "linux" {
		daemon.AwaitEnd()
	} else if !daemon.Runs() {
		p.T.Errorf("%s, the daemon ended with the agent", p.variant.name)
	}
}
