package run

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/session"
)

// supervisor passes signals and stops between the program and the calling shell, and restarts the program when the record says so.
type supervisor struct {
	beforeRestart func()
	// started is called after each start of the program.
	started func()
	// terminated is called when the session is to end. Its argument is "" if a signal has told nd7 so.
	terminated func(auditlog.Ending)
	box        box.Box
	program    *program
	session    *control.Session
	// relay is nil unless the session has a terminal of its own.
	relay  *terminal.Relay
	report *report.Report
	tty    controllingTerminal
	// overdue is nil unless the session has a timeout.
	overdue <-chan time.Time
}

// supervise returns when the program has ended for good.
func (v supervisor) supervise(signals chan os.Signal) (int, error) {
	v.tty = openTerminal()
	defer v.tty.close()
	for first := true; ; first = false {
		record, err := v.session.Record()
		if err != nil {
			return CodeFailed, err
		}
		if !first {
			v.prepareRestart(record)
		}
		if code, err := v.box.Start(record, v.program.Program); err != nil {
			return code, err
		}
		v.started()
		if code, restart, err := v.await(signals); err != nil || !restart {
			return code, err
		}
	}
}

func (v supervisor) prepareRestart(record *session.Record) {
	v.beforeRestart()
	v.program.prepareRestart(record, v.session.Env)
	_ = v.report.Logged("restarted " + control.AgentTitle(record))
	if v.relay != nil {
		v.relay.Reset()
	}
}

// waited is the result of a box's Wait.
type waited struct {
	status syscall.WaitStatus
	err    error
}

// await returns when the running program has ended.
func (v supervisor) await(signals chan os.Signal) (code int, restart bool, err error) {
	results := make(chan waited)
	wait := func() {
		status, err := v.box.Wait()
		results <- waited{status, err}
	}
	go wait()
	narrowed, ending := false, false
	end := sync.OnceFunc(func() {
		ending = true
		_ = v.box.End() // Wait reports a program that is gone.
	})
	for {
		select {
		case s := <-signals:
			if s == syscall.SIGTERM && v.session.Stopping() {
				v.terminated(auditlog.Stopped)
				end()
				continue
			}
			if s == syscall.SIGTERM || s == syscall.SIGHUP {
				v.terminated("")
				ending = ending || restart // The program is ending already, so its successor would outlive the signal.
			}
			v.forward(s.(syscall.Signal))
		case <-v.overdue:
			v.terminated(auditlog.TimedOut)
			end()
		case <-v.program.changed:
			record, err := v.session.Record()
			if err != nil {
				continue
			}
			if record.Stop { // nd7 may have been started with SIGTERM ignored.
				v.terminated(auditlog.Stopped)
				end()
			} else if due, narrows := v.program.restartDue(record); due && (!restart || narrows != narrowed) {
				restart, narrowed = true, narrows
				_ = v.box.Terminate(narrows) // Wait reports a program that is gone.
			}
		case result := <-results:
			stopSignal, stopped := sig.Stopped(result.status)
			if result.err != nil {
				return CodeFailed, false, result.err
			}
			if !stopped {
				return sig.ExitCode(result.status), restart && !ending, nil
			}
			v.stopToo(stopSignal)
			go wait()
		}
	}
}

// forward passes a signal on. Without a relay the program is in nd7's process group, so the terminal signals both.
func (v supervisor) forward(s syscall.Signal) {
	switch {
	case v.relay != nil && s == syscall.SIGWINCH:
		v.relay.Resize()
	case v.relay != nil && s == syscall.SIGCONT:
		v.relay.Resume()
	case v.relay != nil && s != syscall.SIGPIPE, v.relay == nil && v.tty.forwards(s):
		_ = v.box.Signal(s) // Wait reports a program that is gone.
	}
}

// stopToo stops nd7 as the program has stopped, and continues the program when the shell continues nd7.
func (v supervisor) stopToo(s syscall.Signal) {
	switch {
	case v.relay != nil:
		v.relay.Suspend()
		v.suspend(s)
		v.relay.Resume()
	// With no terminal there is no shell to continue nd7. A stop for reading
	// or writing the terminal has stopped nd7 already.
	case v.tty.file == nil || s == syscall.SIGTTIN || s == syscall.SIGTTOU:
		return
	default:
		v.suspend(s)
	}
	_ = v.box.Signal(syscall.SIGCONT)
}

// suspend returns when nd7 is continued. It enforces no limit meanwhile, so the commands of a session that has one stop too.
func (v supervisor) suspend(s syscall.Signal) {
	if v.program.started.Limits != (session.Limits{}) {
		program, commands := v.box.Jobs()
		running := slices.Concat(append(commands, program)...)
		running.Signal(syscall.SIGSTOP)
		defer running.Signal(syscall.SIGCONT)
	}
	sig.Raise(s)
}

// forwards reports whether the program should get a signal that nd7 got.
func (t controllingTerminal) forwards(s syscall.Signal) bool {
	switch s {
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH:
		return !t.foreground() // the terminal sends these to its whole foreground group
	case syscall.SIGCONT:
		return t.file == nil // otherwise nd7 stopped too, and passes it on as it wakes
	default:
		return s != syscall.SIGPIPE
	}
}

// controllingTerminal is nd7's own terminal. Its file is nil if there is none.
type controllingTerminal struct {
	file *os.File
	// held is true if nd7 started in the foreground.
	held bool
}

func openTerminal() controllingTerminal {
	f, _ := os.OpenFile("/dev/tty", os.O_RDWR|unix.O_NONBLOCK, 0)
	t := controllingTerminal{file: f}
	t.held = t.foreground()
	return t
}

// group returns the foreground process group, or 0.
func (t controllingTerminal) group() int {
	if t.file == nil {
		return 0
	}
	group, _ := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	return int(int32(group))
}

func (t controllingTerminal) foreground() bool { return t.group() != 0 && t.group() == unix.Getpgrp() }

// close takes the terminal back from a group that has ended. A shell in a PID
// namespace cannot name nd7's group, so it cannot hand the terminal back itself.
func (t controllingTerminal) close() {
	if t.file == nil {
		return
	}
	if group := t.group(); t.held && group != 0 && errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
		signal.Ignore(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(int(t.file.Fd()), unix.TIOCSPGRP, unix.Getpgrp()) // the calling shell will take it otherwise
	}
	_ = t.file.Close()
}
