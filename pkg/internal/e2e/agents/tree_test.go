package agents

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// treeMembers has a probe for each way in which a process can be related to a shell, and for each way to take a signal.
var treeMembers = []struct {
	name, format string
	place        harness.Place
	manner       harness.Manner
}{
	{"orphan", "(%s &)", harness.InheritedGroup, harness.Prompt},
	{"daemon", "( (%s; :) &)", harness.OwnSession, harness.Prompt},
	{"job", "%s &", harness.InheritedGroup, harness.Prompt},
	{"tidy-job", "%s &", harness.InheritedGroup, harness.Tidy},
	{"stubborn-job", "%s &", harness.InheritedGroup, harness.Stubborn},
	{"group", "%s &", harness.OwnGroup, harness.Prompt},
	{"tidy-group", "%s &", harness.OwnGroup, harness.Tidy},
	{"stubborn-group", "%s &", harness.OwnGroup, harness.Stubborn},
	{"session", "(%s; :) &", harness.OwnSession, harness.Prompt},
	{"foreground", "%s", harness.InheritedGroup, harness.Prompt},
}

var (
	// yielding names the members that stay below the shell and end at SIGTERM.
	yielding = []string{"job", "tidy-job", "group", "tidy-group", "session", "foreground"}
	// descendants names all the members that stay below the shell.
	descendants = slices.Concat(yielding, []string{"stubborn-job", "stubborn-group"})
)

// tree is a shell command whose processes are probes.
type tree struct {
	command string
	probes  []*harness.Probe
}

// newTree prepares a command that has every member but the named ones.
func newTree(w *harness.Workspace, without ...string) (t tree) {
	for _, m := range treeMembers {
		if slices.Contains(without, m.name) {
			continue
		}
		probe := w.NewProbe(m.name, m.place, m.manner)
		t.probes = append(t.probes, probe)
		// No probe keeps the command's output open, since an agent may wait for the end of that.
		t.command += fmt.Sprintf(m.format+"\n", probe.Command+" >/dev/null 2>&1")
	}
	t.command += "echo the shell went on"
	return t
}

// only returns the named members.
func (t tree) only(names ...string) tree {
	t.probes = slices.DeleteFunc(slices.Clone(t.probes), func(p *harness.Probe) bool { return !slices.Contains(names, p.Name) })
	return t
}

func (t tree) started() bool {
	return !slices.ContainsFunc(t.probes, func(p *harness.Probe) bool { return !p.Started() })
}

func (t tree) awaitStart() {
	for _, p := range t.probes {
		p.AwaitStart()
	}
}

// fates waits until the named members have ended, and then describes what has become of each member.
func (t tree) fates(ending ...string) string {
	for _, p := range t.only(ending...).probes {
		p.AwaitEnd()
	}
	var lines strings.Builder
	for _, p := range t.probes {
		state := "ended"
		if p.Runs() {
			state = "runs"
		}
		fmt.Fprintln(&lines, p.Name, state, p.Events())
	}
	return lines.String()
}
