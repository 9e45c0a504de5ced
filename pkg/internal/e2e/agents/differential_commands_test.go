package agents

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// The directory testdata/commands holds shell commands, with a file for each topic and an empty line between two commands.
// A command must print the same in any two runs, so it prints no pid or time. It may fail.
//
// Without nd7 a command sees every process of the machine. So one that looks for processes by name
// uses @TOKEN@, which is unique to that command, or @RUN@, which is unique to the run.
//

// holdScript says that it runs, unless its argument is quiet, and waits until it is killed or the test ends.
const holdScript = `#!/bin/sh
exec < never
[ "$1" = quiet ] || echo > ready
read line
`

// jobNotice matches bash's report that a job has ended. Whether one is printed depends on when the job ends.
var jobNotice = regexp.MustCompile(`(?m)^\[\d+\][ +-] +(Done|Exit|Terminated|Killed|Hangup).*\n`)

// listsProcesses matches a command that uses a program which no Seatbelt profile lets work.
var listsProcesses = regexp.MustCompile(`\b(ps|pgrep|pkill)\b`)

func TestCommandsRunAsWithoutND7(t *testing.T) {
	compareIn(t, []setup{{newestClaude, "bash"}, {newestClaude, "zsh"}}, func(p *play, shell string) {
		p.Need("pgrep", "pkill")
		p.Write("~/.claude/settings.json", `{"permissions": {"allow": ["Bash"]}}`)
		p.Write("hold", holdScript)
		p.Sh("chmod +x hold && mkfifo ready finished never").OK()
		never, err := os.OpenFile(p.Path("never"), os.O_RDWR, 0)
		p.Must(err)
		defer never.Close()
		topics, err := testdata.ReadDir("testdata/commands")
		p.Must(err)
		p.start(shell, "--tools", "Bash") // The other tools would only lengthen each request.
		for _, topic := range topics {
			p.runTopic(topic.Name())
		}
		p.end()
	})
}

// runTopic runs the commands of a file, and then clears the conversation, whose length slows each call.
func (p *play) runTopic(file string) {
	text, err := testdata.ReadFile("testdata/commands/" + file)
	p.Must(err)
	p.section = file
	run := rand.Text()[:10]
	p.ids = append(p.ids, run)
	for n, command := range strings.Split(strings.TrimSuffix(string(text), "\n"), "\n\n") {
		if runtime.GOOS == "darwin" && listsProcesses.MatchString(command) {
			continue
		}
		command = strings.NewReplacer("@TOKEN@", fmt.Sprintf("%s%03d", run, n), "@RUN@", run).Replace(command)
		reply := p.client.Call(mockapi.Call{Tool: "Bash", Input: mockapi.Input{Command: command, Timeout: int(harness.Timeout.Milliseconds() / 2)}})
		if strings.Contains(reply.Text, "<tool_use_error>") || taskID.MatchString(reply.Text) {
			p.T.Fatalf("%s, Claude Code did not run %s to its end: %s", p.variant.name, command, reply.Text)
		}
		reply.Text = jobNotice.ReplaceAllString(reply.Text, "")
		p.record(step{name: command}, reply)
	}
	p.client.EndTurn()
	p.client.Slash("/clear")
	p.open()
}
