package broker

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/seccomp"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// interceptCalls starts a seccomp listener for the system calls that a static
// filter cannot decide, if the session needs one.
func (b *broker) interceptCalls(record bool) error {
	intercept := seccomp.Intercept{Execs: record, GroupSignals: !b.Reduced && b.ABI < landlock.HasScopes}
	if intercept == (seccomp.Intercept{}) {
		return nil
	}
	listener, err := intercept.Listen()
	switch {
	case err == nil:
		go func() {
			err := listener.Serve(b.handleCall)
			b.fail(fmt.Errorf("cannot answer the session's system calls any longer: %w", err))
		}()
	case record:
		return fmt.Errorf("--record needs a seccomp listener, which WSL2 and some containers have taken: %w", err)
	default:
		b.refuseGroupSignals = true
	}
	return nil
}

func (b *broker) handleCall(c seccomp.Call) seccomp.Verdict {
	if c.Number == unix.SYS_KILL {
		return signalGroup(int(c.PID), unix.Signal(int32(c.Args[1])))
	}
	if chain := execChain(c); len(chain) > 0 {
		b.notify(wire.Exec, chain...)
	}
	return seccomp.Verdict{Proceed: true}
}

// signalGroup emulates kill(0, sig) so that it reaches only the session, as
// Landlock's signal scope would. The floor starts in the process group of nd7
// run, which has members outside the session and has id 0 in this PID namespace.
// A process that has left that group cannot rejoin it.
func signalGroup(caller int, signal unix.Signal) seccomp.Verdict {
	group, err := unix.Getpgid(caller)
	switch {
	case err != nil:
		return seccomp.Verdict{Errno: unix.ESRCH}
	case group != 0:
		return seccomp.Verdict{Proceed: true}
	}
	pids, _ := proc.All()
	for _, pid := range pids {
		if group, err := unix.Getpgid(pid); err != nil || group != 0 {
			continue
		}
		err := unix.Kill(pid, signal)
		if errors.Is(err, unix.EINVAL) {
			return seccomp.Verdict{Errno: unix.EINVAL}
		}
	}
	return seccomp.Verdict{}
}
