package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// onEachBackend runs a test with namespaces, reduced, and as on a Mac.
func onEachBackend(t *testing.T, test func(w *harness.Workspace)) {
	harness.EachMode(t, test)
	t.Run("mac", func(t *testing.T) {
		w := newWorkspace(t)
		w.PlayMac()
		test(w)
	})
}

func TestBeyondTheLimitTheLargestCommandIsKilled(t *testing.T) {
	onEachBackend(t, func(w *harness.Workspace) {
		s, _ := w.StartWithFrontEnd("--memory", "200MiB")
		await := func(file string) { w.Eventually(file+" is there", func() bool { return w.Exists(file) }) }
		// The agent's own memory does not count.
		s.Floor(harness.HoldMemory(220, "agent") + " >agent.out 2>&1 &").OK()
		await("agent")
		s.Floor("setsid nd7-exec -c '" + harness.HoldMemory(40, "small") + " >small.out 2>&1 &'").OK()
		await("small")
		w.Write("fits.release", "")
		s.Command(harness.HoldMemory(100, "fits")).OK().Prints("released\n")

		// Neither process is beyond the limit, and the second is an orphan in its shell's group.
		script := "(" + harness.HoldMemory(90, "orphan") + " >orphan.out &); " + harness.HoldMemory(90, "large") + "; touch went-on"
		s.Floor("setsid nd7-exec -c '" + script + "'").Exits(137)
		for _, survivor := range []string{"agent", "small"} {
			w.Write(survivor+".release", "")
			w.Eventually(survivor+" has lived to release its memory", func() bool { return w.Read(survivor+".out") == "released\n" })
		}
		w.Write("orphan.release", "")
		s.Command("true").OK()
		s.End().OK().Says("refused to give more memory to", "may have 200 MiB together")
		w.Absent("went-on")
		w.Holds("orphan.out", "")
	})
}

func TestAProgramThatIsNoAgentIsLimitedWhole(t *testing.T) {
	onEachBackend(t, func(w *harness.Workspace) {
		w.Write("held.release", "")
		w.Run(harness.HoldMemory(20, "held"), "--memory", "100MiB").OK()
		w.Write(harness.ConfigFile, w.Read(harness.ConfigFile)+"\nmemory: 100MiB\n")
		w.Run(harness.HoldMemory(150, "held") + "; true").Exits(137).Says("has killed it")
		w.Write("held.release", "")
		w.Run(harness.HoldMemory(150, "held"), "--memory", "none").OK()
	})
}

func TestMemoryThatForksShareCountsOnce(t *testing.T) {
	w := newWorkspace(t)
	w.Run(`perl -e '$held = "x" x (40 << 20); for (1..8) { fork or sleep 1, exit } 1 while wait > 0; print "done"'`, "--memory", "200MiB").OK().Prints("done")
}

func TestTheKernelPicksASessionsProcessesFirst(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		s := w.Start()
		s.Command("cat /proc/self/oom_score_adj").Prints("1000\n")
		s.Floor("cat /proc/self/oom_score_adj").Prints("900\n")
		w.Sh("cmp /proc/self/oom_score_adj /proc/" + s.PID + "/oom_score_adj").OK()
	})
}

func TestATimeoutEndsTheSession(t *testing.T) {
	onEachBackend(t, func(w *harness.Workspace) {
		w.Run("exit 3", "--timeout", "1h").Exits(3)
		w.Run("touch made; sleep 600", "--timeout", "2s", "--undo").Exits(124).Says("timeout of 2s")
		w.ND7("diff").OK().Says("made")
		w.ND7("status", "--all").OK().Says("timed out", "exit 3")
	})
}

func TestStopEndsASessionCleanly(t *testing.T) {
	onEachBackend(t, func(w *harness.Workspace) {
		other := w.Start("--name", "other")
		job := w.NewProbe("job", harness.InheritedGroup, harness.Tidy)
		s := w.Start("--name", "busy", "--undo", "bash", "-c", "nd7-exec -c '"+job.Command+`' >/dev/null 2>&1 & exec "$0" "$@"`)
		s.Floor(addServer).OK()
		job.AwaitStart()
		w.ND7("stop").Exits(1).Says("2 sessions are running")
		w.Sh("kill -STOP " + s.PID).OK()
		w.ND7("stop", "--session", "busy").OK().Says("has ended")
		s.End().Exits(143).Says("`nd7 stop` has ended the session", ".mcp.json")
		job.AwaitEnd()
		if events := strings.Join(job.Events(), " "); !strings.Contains(events, harness.Tidied) {
			w.T.Errorf("the command had no time to clean up: %s", events)
		}
		w.Absent(".mcp.json", "~/.nd7/sessions/"+s.PID)
		other.Floor("true").OK()
		w.ND7("status", "--all").OK().Says("stopped, 1 refused or held")
	})
}

// On a Mac nd7 knows of such a process only while it follows the commands' memory.
func TestStopEndsWhatACommandHasLeftBehind(t *testing.T) {
	harness.OnePass(t)
	onEachBackend(t, func(w *harness.Workspace) {
		s, _ := w.StartWithFrontEnd("--memory", "1GiB")
		orphan := w.NewProbe("orphan", harness.InheritedGroup, harness.Stubborn)
		s.Floor("setsid nd7-exec -c '" + orphan.Command + " >/dev/null 2>&1 &'").OK()
		orphan.AwaitStart()
		w.ND7("stop").OK()
		orphan.AwaitEnd()
	})
}

func TestStopEndsAProgramThatIgnoresItAndOneThatIsSuspended(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start()
	deaf := w.NewProbe("deaf", harness.OwnSession, harness.Stubborn)
	s.Floor(deaf.Command + " >/dev/null 2>&1 &").OK()
	deaf.AwaitStart()
	s.Floor("nd7 stop").Exits(1).Says("does not work inside a session")
	w.ND7("stop").OK()
	deaf.AwaitEnd()

	a := w.StartFakeAgent("")
	a.Type(harness.CtrlZ)
	a.Expect("Stopped")
	w.ND7("stop").OK()
	a.Enter("wait; echo status $((6 * 7))")
	a.Expect("status 42")
}

func TestStatusShowsUseAndAllGrants(t *testing.T) {
	w := newWorkspace(t)
	w.Write(harness.ConfigFile, "host: [config.example]\n")
	s := w.Start("--write", w.Outside, "--env", "MADE_UP_TOKEN", "--without", "java", "--memory", "1GiB", "--timeout", "90m")
	s.Allow("--host", "live.example").OK()
	s.Command(harness.HoldMemory(100, "held") + " >/dev/null 2>&1 &").OK()
	w.Eventually("the memory is taken", func() bool { return w.Exists("held") })
	w.ND7("status").OK().Says("write ~/outside (flag), from the start", "env MADE_UP_TOKEN, from", "without java, from", "host config.example (config)", "host live.example", "of which tests has 10", "1.0 GiB of memory", "1h30m in all")
	var status struct {
		Sessions []struct{ Use struct{ Memory int } }
	}
	w.Must(json.Unmarshal([]byte(w.ND7("status", "--json").OK().Out), &status))
	if memory := status.Sessions[0].Use.Memory; memory < 100<<20 || memory > 200<<20 {
		t.Errorf("the session is said to have %d bytes", memory)
	}
}

func TestALimitThatIsWrongIsRefused(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	for flag, cause := range map[string]string{"--memory=8": "not a size", "--memory=1,5GB": "not a size", "--timeout=30": "with its unit", "--timeout=-1h": "at least 1s"} {
		w.Run("true", flag).Fails(2, cause)
	}
}

func TestAnAgentThatLeadsASessionIsNotKilled(t *testing.T) {
	w := newWorkspace(t)
	s, _ := w.StartWithFrontEnd() // This installs the stand-in for the agent.
	s.End().OK()
	script := harness.HoldMemory(150, "agent") + " & until [ -e agent ]; do sleep 0.05; done; nd7-exec -c '" + harness.HoldMemory(120, "command") + "'; echo $?; touch agent.release; wait"
	w.ND7("run", "--memory", "100MiB", w.Path("~/tools/claude"), "setsid", "bash", "-c", script).OK().Prints("137\nreleased\n")
}

func TestTheCommandsOfASuspendedSessionWithALimitStopToo(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	a := w.StartFakeAgent("--timeout 1h")
	sleep := fmt.Sprint("sleep 600.", os.Getpid()) // No other run of the tests has this command line.
	a.Enter(sleep + " >/dev/null 2>&1 &")
	a.Told()
	state := func() string { return w.Sh("ps -o state= -p $(pgrep -xf '" + sleep + "')").Out }
	a.Type(harness.CtrlZ)
	a.Expect("Stopped")
	w.Eventually("the command has stopped", func() bool { return state() == "T\n" })
	a.Enter("fg")
	w.Eventually("it goes on", func() bool { return state() == "S\n" })
}

func TestStopEndsTheQuestionAtExit(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Write("plant.sh", addServer)
	window := w.OnWindow(100, 30)
	window.Enter("nd7 run sh plant.sh")
	window.Expect(question)
	w.ND7("stop").OK()
	w.Absent(".mcp.json")
	w.Approve()
	w.Holds(".mcp.json", server+"\n")
}

func TestATimeoutEndsTheQuestionAtExit(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Setenv("ND7_TEST_ANSWER_TIMEOUT=1h")
	w.Write("plant.sh", addServer)
	window := w.OnWindow(100, 30)
	window.Enter("nd7 run --timeout 10s sh plant.sh; echo status $?")
	window.Expect(question)
	window.Type("y")
	window.Expect("status 0")
	window.Enter("echo next $?")
	window.Expect("next 0")
	w.Absent(".mcp.json")
	w.Approve()
	w.Holds(".mcp.json", server+"\n")
}
