// Package sig helps a wrapper process forward signals to its child, and stop or
// exit as the child did.
package sig

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Catch subscribes to the signals that a wrapper forwards, except those that
// were ignored when this process started.
func Catch(also ...syscall.Signal) chan os.Signal {
	caught := make(chan os.Signal, 32)
	for _, s := range append(also, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH) {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught
}

// ExitCode is a wait status as a shell reports it.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Stopped returns the signal that stopped a process, if one did. It tests the
// bits, because on darwin Go's own methods take SIGSTOP for a continuation.
func Stopped(status syscall.WaitStatus) (syscall.Signal, bool) {
	const stopped = 0x7f
	return syscall.Signal(status >> 8 & 0xff), status&0xff == stopped
}

// Grace is how long a program has to exit after SIGTERM, before it is killed.
const Grace = 5 * time.Second

// TreeVariable is set by a caller of nd7-exec whose signals to the command's process group
// are to reach the shell's other descendants too. Only the Linux broker reads it.
const TreeVariable = "ND7_SIGNAL_TREE"

// ForJob reports whether a shell or a terminal would send a signal to a program's whole process group.
func ForJob(s syscall.Signal) bool {
	return s == syscall.SIGCONT || s == syscall.SIGTSTP || s == syscall.SIGHUP
}
