package journal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
)

func call(event agent.Event, command string) agent.Request {
	return agent.Request{Event: event, CallID: command, Text: command, Code: new(9)}
}

func TestEachCommandGetsItsOwnExitStatus(t *testing.T) {
	long := strings.Repeat("x", 200)
	for name, c := range map[string]struct {
		play func(*Journal)
		want string
	}{
		"the hook reports the end first": {func(j *Journal) {
			j.OnHook(call(agent.BeforeCommand, "make"))
			j.Began(1, "eval 'make'")
			j.OnHook(call(agent.AfterTool, "make"))
			j.Ended(1, 2)
		}, "inside command 1; nd7 exit 1=2"},
		"the agent prepares its shell first": {func(j *Journal) {
			j.OnHook(call(agent.BeforeCommand, "ls"))
			j.Began(1, "alias ls")
			j.Ended(1, 0)
			j.Began(2, "eval 'ls'")
			j.Ended(2, 2)
			j.OnHook(call(agent.AfterTool, "ls"))
		}, "inside command 1; nd7 exit 1=2"},
		"two begin alike, and start in the other order": {func(j *Journal) {
			j.OnHook(call(agent.BeforeCommand, long+" a"))
			j.OnHook(call(agent.BeforeCommand, long+" b"))
			j.Began(1, "eval '"+long+" b'")
			j.Began(2, "eval '"+long+" a'")
			j.Ended(1, 4)
			j.Ended(2, 3)
		}, "inside command 1; inside command 2; nd7 exit 1=3; nd7 exit 2=4"},
		"one in the background starts after its report": {func(j *Journal) {
			j.OnHook(call(agent.BeforeCommand, "serve"))
			after := call(agent.AfterTool, "serve")
			after.Background = true
			j.OnHook(after)
			j.Began(1, "eval serve")
			j.Ended(1, 137)
		}, "inside command 1; nd7 exit 1=137"},
		"it does not reach the broker": {func(j *Journal) {
			j.OnHook(call(agent.BeforeCommand, "make"))
			j.OnHook(call(agent.AfterTool, "make"))
		}, "inside command 1; inside exit 1=9"},
		"the agent does not report it": {func(j *Journal) {
			j.OnHook(call(agent.BeforeCommand, "refused by the user"))
			j.Began(1, "make")
			j.Ended(1, 0)
		}, "inside command 1; nd7 command 2; nd7 exit 2=0"},
	} {
		dir := auditlog.Dir(t.TempDir())
		j := &Journal{Log: dir.Create("id", auditlog.Session{Program: []string{"agent"}}), Brokered: true}
		c.play(j)
		j.Close()
		var got []string
		for e, err := range auditlog.Read(dir.Path("id"), false) {
			if err != nil {
				t.Fatal(err)
			}
			if line := fmt.Sprint(e.Source, " ", e.Event, " ", e.ID); e.Code != nil {
				got = append(got, fmt.Sprint(line, "=", *e.Code))
			} else if e.ID != 0 {
				got = append(got, line)
			}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: the log has %q", name, got)
		}
	}
}
