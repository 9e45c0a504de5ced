package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
)

// supervise starts the program and passes signals and stops between it and the calling shell.
// Both are in one process group, so the terminal signals both.
func (r *run) supervise(box sandbox, signals chan os.Signal) (int, error) {
	tty := openTerminal()
	defer tty.close()
	if code, err := box.start(); err != nil {
		return code, err
	}
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case s := <-signals:
				if s := s.(syscall.Signal); tty.forwards(s) {
					_ = box.Signal(s) // Wait reports a program that is gone
				}
			}
		}
	}()
	for {
		status, err := box.Wait()
		stopSignal, stopped := sig.Stopped(status)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return CodeFailed, err
		case !stopped:
			return sig.ExitCode(status), nil
		// With no terminal there is no shell to continue nd7. A stop for reading
		// or writing the terminal has stopped nd7 already.
		case tty.file != nil && stopSignal != syscall.SIGTTIN && stopSignal != syscall.SIGTTOU:
			sig.Raise(stopSignal)
			_ = box.Signal(syscall.SIGCONT)
		}
	}
}

// forwards reports whether the program should get a signal that nd7 got.
func (t terminal) forwards(s syscall.Signal) bool {
	switch s {
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH:
		return !t.foreground() // the terminal sends these to its whole foreground group
	case syscall.SIGCONT:
		return t.file == nil // otherwise nd7 stopped too, and passes it on as it wakes
	default:
		return s != syscall.SIGPIPE
	}
}

// terminal is the controlling terminal. Its file is nil if there is none.
type terminal struct {
	file *os.File
	// held is true if nd7 started in the foreground.
	held bool
}

func openTerminal() terminal {
	f, _ := os.OpenFile("/dev/tty", os.O_RDWR|unix.O_NONBLOCK, 0)
	t := terminal{file: f}
	t.held = t.foreground()
	return t
}

// group returns the foreground process group, or 0.
func (t terminal) group() int {
	if t.file == nil {
		return 0
	}
	group, _ := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	return int(int32(group))
}

func (t terminal) foreground() bool { return t.group() != 0 && t.group() == unix.Getpgrp() }

// close takes the terminal back from a group that has ended. A shell in a PID
// namespace cannot name nd7's group, so it cannot hand the terminal back itself.
func (t terminal) close() {
	if t.file == nil {
		return
	}
	if group := t.group(); t.held && group != 0 && errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
		signal.Ignore(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(int(t.file.Fd()), unix.TIOCSPGRP, unix.Getpgrp()) // the calling shell will take it otherwise
	}
	_ = t.file.Close()
}
