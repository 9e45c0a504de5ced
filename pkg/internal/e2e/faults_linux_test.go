package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// Every process of a session inherits the pipe, so its end shows that none is left.
func TestKillingAnyProcessAtAnyStage(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		const work = `sleep 600 & while :; do touch ~/escaped; nd7-exec -c 'setsid sleep 600 & touch ~/escaped running'; done`
		for round := range 40 {
			r, pipe, err := os.Pipe()
			w.Must(err)
			cmd := w.Cmd("nd7", "run", "bash", "-c", work)
			cmd.Stdout, cmd.Stderr = pipe, pipe
			w.Must(cmd.Start())
			_ = pipe.Close()
			victim := cmd.Process.Pid
			if round%2 == 1 {
				victim = childOf(w, victim)
			}
			time.Sleep(time.Duration(round*round) * 30 * time.Microsecond)
			if round >= 36 {
				w.Eventually("a command has run", func() bool { return os.Remove(w.Path("running")) == nil })
			}
			w.Must(syscall.Kill(victim, syscall.SIGKILL))
			w.Must(r.SetReadDeadline(time.Now().Add(harness.Timeout / 4)))
			said, err := io.ReadAll(r)
			_, _ = cmd.Wait(), r.Close()
			if code := cmd.ProcessState.ExitCode(); err != nil || (round%2 == 1 && (code != 125 || !strings.Contains(string(said), "broker"))) {
				w.T.Fatalf("round %d: exit %d, %v\n%s", round, code, err, said)
			}
			_ = os.Remove(w.Path("running"))
		}
		w.Absent("~/escaped")
		w.Run("true").OK()
		w.Sh("ls ~/.nd7/sessions").Prints("")
	})
}

// childOf waits for nd7 run's broker.
func childOf(w *harness.Workspace, parent int) (pid int) {
	for end := time.Now().Add(harness.Timeout); time.Now().Before(end); time.Sleep(200 * time.Microsecond) {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", parent))
		for _, thread := range threads {
			_, err := fmt.Sscan(w.Read(fmt.Sprintf("/proc/%d/task/%s/children", parent, thread.Name())), &pid)
			if err == nil && strings.HasPrefix(w.Read(fmt.Sprintf("/proc/%d/cmdline", pid)), "nd7-broker") {
				return pid
			}
		}
	}
	w.T.Fatal("no broker started")
	return 0
}

func TestKillingAGrantOrAnExitLosesNothing(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	s.Allow(w.Outside).OK()
	for round := range 20 {
		delay := time.Duration(round) * 500 * time.Microsecond
		cmd := w.Cmd("nd7", "allow", w.Mkdir(fmt.Sprint("~/grant", round)))
		w.Must(cmd.Start())
		time.Sleep(delay)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		s.Floor(fmt.Sprintf("nd7-exec -c 'touch ~/escaped; sleep 600' & sleep %f; kill -KILL $!", delay.Seconds()))
		s.Command("touch ~/outside/a").OK()
	}
	w.Absent("~/escaped")
	w.Eventually("each command has gone with its exit", func() bool { return s.Floor("pgrep -x sleep").Code == 1 })
	s.Revoke(w.Outside).OK()
}

func TestAForkStormEndsWithTheSession(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		gone := w.WatchFIFO("alive")
		w.Write("storm", `hop() { [ -e storm ] && hop & }; for i in {1..4}; do hop; done`)
		s := w.Start()
		s.Floor("(bash storm; setsid bash storm; nd7-exec -c 'bash storm') >alive 2>&1").OK()
		gone(func() { s.End().OK() })
	})
}

// onSmallHome runs a script with the home directory on a file system of one megabyte.
func onSmallHome(w *harness.Workspace, script string) harness.Result {
	w.T.Helper()
	w.Need("unshare")
	home := w.Mkdir("~/small")
	return w.Do(w.Cmd("unshare", "-Urm", "bash", "-c", `mount -t tmpfs -o size=1m none "$0" && export HOME=$0 ND7_TEST_HOME=$0
		fill() { cat /dev/zero > ~/filler 2>/dev/null; }
		start() {
			mkfifo go ready; nd7 run --quiet bash -c "echo > ready; read < go; $1" & read < ready
		}
		`+script, home))
}

func TestAFullOrReadOnlyHome(t *testing.T) {
	for fault, cause := range map[string]string{"fill": "no space left", "mount -o remount,ro,bind ~": "read-only file system"} {
		t.Run(cause, func(t *testing.T) {
			w := newWorkspace(t)
			w.OwnBinaries("~/bin")
			onSmallHome(w, fault+"; nd7 run touch ran").Fails(125, cause)
			w.Absent("ran")
		})
	}
	w := newWorkspace(t)
	w.OwnBinaries("~/bin")
	second := w.Mkdir("~/second")
	// The port and the first command make both of nd7's processes close the replaced record, whose space would come free later.
	onSmallHome(w, fmt.Sprintf(`start "nd7-exec -c true; echo > ready; read < go; for i in {1..99}; do nd7-exec -c 'touch %[1]s/a'; done; nd7-exec -c '! touch %[2]s/a'"
		nd7 allow %[1]s --connect 1; echo > go; read < ready; fill; nd7 allow %[2]s && echo granted; echo > go; wait $!`, w.Outside, second)).
		OK().Says("no space left", "log is incomplete").Lacks("granted\n")
	w.Holds("~/outside/a", "")
	w.Absent("~/second/a")
}

func TestGarbageFloodsAndSilenceOnEverySocket(t *testing.T) {
	w := newWorkspace(t)
	w.Need("curl")
	w.Online()
	s := w.Start("--network", "filter")
	proxy := strings.TrimSpace(s.Floor("echo ${HTTPS_PROXY#http://}").Out)
	for i, target := range [][]string{
		{"unix", "/dev/nd7/exit"}, {"unix", "/dev/nd7/desk"}, {"tcp", proxy}, {"tcp", harness.PublicHost + ":443"}, {"udp", "127.0.0.53:53"},
	} {
		s.Floor(fmt.Sprintf("%s >done%d 2>&1 & until [ -s done%[2]d ]; do sleep 0.05; done; cat done%[2]d", helper("garbage", target[0], target[1]), i)).Prints("sent\n")
	}
	w.Dir = w.Path("~/.nd7/sessions/" + s.PID)
	w.Background("sh", "-c", "exec "+helper("garbage", "unix", "control")+" > ~/done")
	w.Dir = w.Project
	w.Eventually("the garbage has been sent to the control socket", func() bool { return w.Read("~/done") == "sent\n" })

	s.Command(harness.Curl("https://listed.example")).Refused()
	s.Allow("--host", "listed.example", w.Outside).OK()
	s.Command(harness.Curl("https://listed.example") + " > ~/outside/a").OK()
	s.RunWithHook("touch ~/escaped").Says("nd7 allow")
	s.End().OK()
}
