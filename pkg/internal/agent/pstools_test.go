package agent

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestProcessToolsAnswerOnlyTheAgentsForms(t *testing.T) {
	s := scratchSession(t, "bash")
	s.Policy = &policy.Policy{System: policy.Darwin}
	l := Launch{Env: []string{"PATH=/usr/bin:/bin"}, session: s}
	l.AddProcessTools()
	if l.err != nil {
		t.Fatal(l.err)
	}
	for command, want := range map[string]string{
		"ps -A -o pid= -o ppid=":                   "nd7[ps][-A][-o][pid=][-o][ppid=]",
		"ps -o pid= -o lstart= -p 7,8":             "nd7[ps][-o][pid=][-o][lstart=][-p][7,8]",
		"pgrep -P 7":                               "nd7[ps][-P][7]",
		fmt.Sprint("ps -o ppid= -p ", os.Getpid()): fmt.Sprint(os.Getppid()),
		"pgrep -P $$ no-such-name; echo status $?": "status 1",
	} {
		if got := strings.TrimSpace(output(t, l.Env, "/bin/sh", "-c", command)); got != want {
			t.Errorf("%s printed %q, want %q", command, got, want)
		}
	}
}

func TestLinuxKeepsItsOwnProcessTools(t *testing.T) {
	s := scratchSession(t, "bash")
	s.Policy = &policy.Policy{System: policy.Linux}
	l := Launch{Env: []string{"PATH=/bin"}, session: s}
	l.AddProcessTools()
	if l.Env.Get("PATH") != "/bin" || l.Programs != nil {
		t.Errorf("got %+v", l)
	}
}
