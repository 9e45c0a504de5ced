package agents

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// interruption says how the user of an agent stops its command.
type interruption struct {
	// use sets the agent up, and command starts its terminal interface.
	use     func(w *harness.Workspace) *mockapi.API
	command string
	stop    func(c agentScreen)
	// ending names the members of a tree that this ends without nd7.
	ending []string
	// without names the members that the test leaves out.
	without []string
	// graceful is true if the agent allows so much time that each member always sees its signals.
	graceful bool
}

// sameGroup names the members that are in the group of a shell without job control, and that end at SIGTERM.
var sameGroup = []string{"orphan", "job", "tidy-job", "foreground"}

// events matches what the probes have seen, in a tree's fates.
var events = regexp.MustCompile(` \[.*\]`)

var interruptions = map[string]interruption{
	"codex": {
		use: func(w *harness.Workspace) *mockapi.API {
			api, config := w.UseCodex()
			w.Write("~/.codex/config.toml", config+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", w.Project))
			return api
		},
		// Without nd7, Codex would otherwise start a server that outlives the test.
		command: "codex --no-daemon -m mock -s workspace-write go",
		ending:  slices.Concat(descendants, []string{"orphan"}),
		// The end of Codex's own sandbox also ends a daemon, which under nd7 lives until the session ends.
		without: []string{"daemon"},
		stop: func(c agentScreen) {
			// Esc ends only a command that has just started. It leaves an older one running, until /stop.
			c.Type(harness.Escape)
			c.Expect("Conversation interrupted")
			c.submit("/stop")
			c.Expect("Stopping all")
		},
	},
	"gemini": {
		use: func(w *harness.Workspace) *mockapi.API {
			api, _ := w.UseGemini()
			w.Write("~/.gemini/trustedFolders.json", `{"`+w.Project+`":"TRUST_FOLDER"}`)
			return api
		},
		command: "gemini --approval-mode=yolo -i go",
		ending:  slices.Concat(descendants, []string{"orphan"}),
		stop:    func(c agentScreen) { c.Type(harness.Escape) },
	},
	"opencode": {
		use:      (*harness.Workspace).UseOpenCode,
		command:  "opencode --auto --prompt go",
		ending:   sameGroup,
		graceful: true,
		stop: func(c agentScreen) {
			c.Type(harness.Escape)
			c.Expect("again to interrupt")
			c.Type(harness.Escape)
			c.Expect("interrupted")
		},
	},
	"copilot": {
		use: func(w *harness.Workspace) *mockapi.API {
			w.Write("~/.copilot/config.json", `{"trustedFolders": ["`+w.Project+`"]}`)
			return w.UseCopilot()
		},
		command: "copilot --yolo -i go",
		ending:  slices.Concat(sameGroup, []string{"stubborn-job"}),
		stop: func(c agentScreen) {
			c.Expect("interrupt")
			c.Type(harness.Escape)
			c.Expect("again to")
			c.Type(harness.Escape)
			c.ExpectNo("interrupt")
		},
	},
}

func TestEachAgentsInterruptWorksAsWithoutND7(t *testing.T) {
	t.Parallel()
	for name, i := range interruptions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := i.fates(t, "")
			if got := i.fates(t, "nd7 run "); got != want {
				t.Errorf("without nd7:\n%swith nd7:\n%s", want, got)
			}
		})
	}
}

// fates interrupts a tree in an agent that is started after a prefix.
func (i interruption) fates(t *testing.T, prefix string) string {
	w := harness.NewIn(t, harness.Work(fmt.Sprint(os.Getuid())))
	api := i.use(w)
	c := agentScreen{w, w.OnWindow(130, 40), api}
	c.Enter(prefix + i.command)
	c.turn()
	running := newTree(w, i.without...)
	c.bash(running.command)
	running.awaitStart()
	i.stop(c)
	fates := running.fates(i.ending...)
	if !i.graceful {
		return events.ReplaceAllString(fates, "")
	}
	return fates
}
