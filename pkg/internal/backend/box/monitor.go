package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

// monitorName is the name under which nd7 starts itself again on macOS, as the
// leader of the session that has the pseudo-terminal. The program cannot be the
// leader: the kernel ignores Ctrl-Z for a group that has no parent in its
// session, and macOS revokes the terminal when its leader exits, as in a restart.
const monitorName = "nd7-monitor"

// monitorRequest has one field set.
type monitorRequest struct {
	Start     *process
	Signal    syscall.Signal
	Terminate bool
}

// monitorReport answers a Start, or tells of a stop or an exit.
type monitorReport struct {
	Status syscall.WaitStatus
	Err    string
}

// monitor makes the program a child of monitorName.
type monitor struct {
	pid      int
	mu       sync.Mutex
	requests *os.File
	reports  *json.Decoder
}

// startMonitor gives the first of files, a pseudo-terminal, to a new session. The monitor exits when requests is closed.
func startMonitor(self string, files []*os.File) (*monitor, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	reports, theirReports, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReports.Close()
	child, err := os.StartProcess(self, []string{monitorName}, &os.ProcAttr{
		Dir: "/", Env: []string{}, Files: []*os.File{files[0], files[1], files[2], theirRequests, theirReports},
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	})
	if err != nil {
		return nil, errors.Join(err, requests.Close(), reports.Close())
	}
	go func() { _, _ = child.Wait() }()
	return &monitor{pid: child.Pid, requests: requests, reports: json.NewDecoder(reports)}, nil
}

func (m *monitor) send(request monitorRequest) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return json.NewEncoder(m.requests).Encode(request)
}

func (m *monitor) start(p process) error {
	if err := m.send(monitorRequest{Start: &p}); err != nil {
		return err
	}
	_, err := m.Wait()
	return err
}

func (m *monitor) Signal(s syscall.Signal) error { return m.send(monitorRequest{Signal: s}) }

func (m *monitor) programIn(all proc.Job) proc.Job {
	return slices.DeleteFunc(all.Below(m.pid), func(p proc.Info) bool { return p.PID == m.pid })
}

func (m *monitor) terminate() error { return m.send(monitorRequest{Terminate: true}) }

func (m *monitor) Wait() (syscall.WaitStatus, error) {
	var report monitorReport
	if err := m.reports.Decode(&report); err != nil {
		return 0, fmt.Errorf("%s has ended: %w", monitorName, err)
	}
	if report.Err != "" {
		return 0, errors.New(report.Err)
	}
	return report.Status, nil
}

// monitorMain is the main function of monitorName.
func monitorMain() int {
	const requestsFD, reportsFD = 3, 4
	syscall.CloseOnExec(requestsFD)
	syscall.CloseOnExec(reportsFD)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP)
	serveMonitor(os.NewFile(requestsFD, "requests"), os.NewFile(reportsFD, "reports"))
	return 0
}

func serveMonitor(in io.Reader, out io.Writer) {
	program := &directParent{files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, foreground: true}
	report := func(status syscall.WaitStatus, err error) {
		r := monitorReport{Status: status}
		if err != nil {
			r.Err = err.Error()
		}
		_ = json.NewEncoder(out).Encode(r) // The next request notices that nd7 run has gone.
	}
	for requests := json.NewDecoder(in); ; {
		var request monitorRequest
		switch err := requests.Decode(&request); {
		case err != nil:
			return
		case request.Terminate:
			_ = program.terminate() // Wait reports a program that is gone.
		case request.Start == nil:
			_ = program.Signal(request.Signal)
		default:
			err := program.start(*request.Start)
			report(0, err)
			if err == nil {
				go reportUntilExit(program, report)
			}
		}
	}
}

func reportUntilExit(program parent, report func(syscall.WaitStatus, error)) {
	for stopped := true; stopped; {
		status, err := program.Wait()
		report(status, err)
		_, stopped = sig.Stopped(status)
	}
}
