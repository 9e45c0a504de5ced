package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestRunIsTransparentToItsProgram(t *testing.T) {
	w := newWorkspace(t)
	w.Run("echo out; echo err >&2; exit 9").Exits(9).Prints("out\n").Quiet()
	w.Run("kill -KILL $$").Exits(128 + 9)
	w.ND7("run", "echo", "--quiet", "--write").OK().Prints("--quiet --write\n").Says("write    ~/project", "hidden   ~/.ssh, ~/.aws", "network  on port 443, only")
	w.Sh("echo in | nd7 run --quiet cat - <(echo more)").OK().Prints("in\nmore\n")
	w.Sh("nd7 run --quiet sh -c 'echo out > /dev/stdout' > ~/outside/log").OK()
	w.Holds("~/outside/log", "out\n")
	w.Sh(`trap '' HUP; nd7 run --quiet sh -c 'kill -HUP $$; echo survived'`).OK().Prints("survived\n")
	w.Sh("ls ~/.nd7/sessions").Prints("")
}

func TestRunPassesSignalsOnAndCleansUp(t *testing.T) {
	w := newWorkspace(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT} {
		s := w.Start()
		w.Must(s.Process.Process.Signal(signal))
		w.Eventually("the record has gone", func() bool { return !w.Exists("~/.nd7/sessions/" + s.PID) })
		s.End().Exits(128 + int(signal))
	}
}

func TestRunRefusesBadInput(t *testing.T) {
	w := newWorkspace(t)
	w.Write("plain", "")
	w.Mkdir("~/.nd7/inner")
	w.Mkdir("a\x1b[2Jb")
	w.ND7("run").Fails(2, "name a program")
	w.ND7("run", "--wirte", "x", "true").Fails(2, "unknown flag: --wirte")
	w.ND7("run", "no-such-program").Fails(127, "no-such-program is not on PATH")
	w.ND7("run", "./plain").Fails(126, "permission denied")
	w.Sh("PATH=/var/empty "+w.Bin+"/nd7 run claude").Fails(127, "install Claude Code")
	for _, flag := range []string{"--write", "--read", "--hide", "--project"} {
		w.Run("touch ran", flag, "missing").Fails(125, "missing does not exist")
		w.Run("touch ran", flag, "a\x1b[2Jb").Fails(125, "control character").Lacks("\x1b")
		w.Run("touch ran", flag, "~/.nd7/inner").Fails(125, "nd7's own")
	}
	w.Run("touch ran", "--connect", "70000").Fails(125, "not a port")
	w.Run("touch ran", "--write", "/").Fails(125, "cannot be made writable")
	w.Run("touch ran", "--hide", "~").Fails(125, "the session needs")
	w.Absent("ran", "~/.nd7/sessions")
}

func TestTheHomeDirectoryIsAProjectOnlyByName(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir(".git")
	w.Dir = w.Mkdir("sub")
	w.ND7("run", "true").OK().Says("--project " + w.Project)
	w.Dir = w.Home
	w.Run("touch a").Fails(125, "--project "+w.Home)
	w.Run("touch a && ! cat .ssh/id_ed25519", "--project", ".").OK()
}

func TestAKilledRunFailsClosedAndIsCleanedUp(t *testing.T) {
	w := newWorkspace(t)
	gone := w.WatchFIFO("alive")
	w.Sh("mkfifo go").OK()
	// While it is open, the FIFO keeps a line for a job that reads late.
	gate, err := os.OpenFile(w.Path("go"), os.O_RDWR, 0)
	w.Must(err)
	defer gate.Close()
	s := w.Start()
	s.Allow(w.Outside).OK()
	s.Command("touch ~/outside/before").OK()
	s.Floor("(read x <> go; nd7-exec -c 'touch ~/outside/after') >alive 2>/dev/null &").OK()
	gone(func() {
		w.Must(s.Process.Process.Kill())
		s.End()
		w.Write("go", "\n") // on macOS the job is still running
	})
	w.Absent("~/outside/after")
	if !w.Exists("~/.nd7/sessions/" + s.PID) {
		t.Error("a killed run cleaned up")
	}
	w.ND7("status").OK().Prints("no session is running\n")
	w.Run("true").OK()
	w.Sh("ls ~/.nd7/sessions").Prints("")
}

func TestOnATerminal(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("PS1=ready> ", "TERM=dumb")
	w.Write("program", "exec "+harness.Helper("echo-terminal"))
	tty := w.OnTerminal(w.Cmd("/bin/bash", "--norc", "-i"))
	tty.Type("nd7 run bash program\n")
	tty.Expect("started")
	w.Must(pty.Setsize(tty.File, &pty.Winsize{Rows: 50, Cols: 132}))
	tty.Expect("size 50 132")
	tty.Type("\x03")
	tty.Expect("interrupted 1")
	for range 2 {
		tty.Type("\x1a")
		tty.Expect("Stopped")
		tty.Expect("ready> ")
		tty.Type("fg\n")
		tty.Expect("nd7 run bash program")
		tty.Type("again\n")
		tty.Expect("got again and interrupts: 1") // one interrupt, not one from the terminal and one from nd7
	}
	tty.Type("end\n")
	tty.Expect("ready> ")
	tty.Type("echo status $?; nd7 run sh -c 'echo asle''ep; exec sleep 600'\n")
	tty.Expect("status 7")
	tty.Expect("asleep")
	tty.Type("\x03")
	tty.Expect("ready> ")
	// Full-screen programs take Ctrl-Z as a key, and stop their own group.
	tty.Type("echo status $?; nd7 run sh -c 'kill -TSTP 0; echo cont''inued'\n")
	tty.Expect("status 130")
	tty.Expect("Stopped")
	tty.Type("fg\n")
	tty.Expect("continued")
}

func TestNoTypingIntoTheUsersShell(t *testing.T) {
	w := newWorkspace(t)
	if legacy := w.Read("/proc/sys/dev/tty/legacy_tiocsti"); legacy == "0\n" && os.Getuid() != 0 {
		harness.Skip(t, "a kernel with dev.tty.legacy_tiocsti=1, for the control")
	}
	tty := w.OnTerminal(w.Cmd("/bin/bash", "-c", "nd7 probe type; echo outside $?; nd7 run --quiet nd7 probe type; echo inside $?; sleep 600"))
	tty.Expect("outside 0")
	tty.Expect("not permitted")
	tty.Expect("inside 1")
}
