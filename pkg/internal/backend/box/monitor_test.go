package box

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

func TestTheMonitorGivesEachProgramJobControl(t *testing.T) {
	master, slave, err := pty.Open()
	must(t, err)
	defer master.Close()
	defer slave.Close()
	self, err := os.Executable()
	must(t, err)
	m, err := startMonitor(self, []*os.File{slave, slave, slave})
	must(t, err)
	defer m.requests.Close()
	screen := bufio.NewReader(master)
	expect := func(text string) {
		t.Helper()
		for line := ""; !strings.Contains(line, text); {
			line, err = screen.ReadString('\n')
			must(t, err)
		}
	}
	start := func(script string) error {
		return m.start(process{Path: "/bin/sh", Args: toBytes([]string{"sh", "-c", script}), Env: toBytes([]string{"NAME=caf\xe9"})})
	}
	wait := func() syscall.WaitStatus {
		t.Helper()
		status, err := m.Wait()
		must(t, err)
		return status
	}

	must(t, start(`echo "$NAME" >/dev/tty; read line; echo "got $line"; read line`))
	expect("caf\xe9")
	_, err = master.WriteString("\x1a")
	must(t, err)
	if s, stopped := sig.Stopped(wait()); !stopped || s != syscall.SIGTSTP {
		t.Fatalf("Ctrl-Z did not stop the program: %v", s)
	}
	must(t, m.Signal(syscall.SIGCONT))
	_, err = master.WriteString("more\n")
	must(t, err)
	expect("got more")
	must(t, m.terminate())
	if code := sig.ExitCode(wait()); code != 128+int(syscall.SIGTERM) {
		t.Errorf("the terminated program exited %d", code)
	}

	must(t, start(`echo second >/dev/tty; exit 7`))
	expect("second")
	if code := sig.ExitCode(wait()); code != 7 {
		t.Errorf("the second program exited %d", code)
	}
	if m.start(process{Path: "/no/such/program"}) == nil {
		t.Error("a missing program started")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMain(m *testing.M) {
	if os.Args[0] == monitorName {
		os.Exit(monitorMain())
	}
	os.Exit(m.Run())
}
