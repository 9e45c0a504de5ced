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

// holdCalls answers the system calls that a filter alone cannot judge.
func (b *broker) holdCalls(record bool) error {
	holds := seccomp.Intercept{Execs: record, GroupSignals: !b.Reduced && b.ABI < landlock.HasScopes}
	if holds == (seccomp.Intercept{}) {
		return nil
	}
	listener, err := holds.Listen()
	switch {
	case err == nil:
		go func() {
			b.fail(fmt.Errorf("cannot answer the session's system calls any longer: %w", listener.Serve(b.judge)))
		}()
	case record:
		return fmt.Errorf("--record needs a seccomp listener, which WSL2 and some containers have taken: %w", err)
	default:
		b.refuseGroupSignals = true
	}
	return nil
}

func (b *broker) judge(c seccomp.Call) seccomp.Verdict {
	if c.Number == unix.SYS_KILL {
		return signalGroup(int(c.PID), unix.Signal(int32(c.Args[1])))
	}
	if chain := execChain(c); len(chain) > 0 {
		b.tell(wire.Exec, chain...)
	}
	return seccomp.Verdict{Proceed: true}
}

// signalGroup does for kill(0) what Landlock's scope would. The floor begins in
// nd7 run's group, which holds outsiders and so has no number here. A process
// that has left that group cannot name it to come back.
func signalGroup(caller int, signal unix.Signal) seccomp.Verdict {
	switch group, err := unix.Getpgid(caller); {
	case err != nil:
		return seccomp.Verdict{Errno: unix.ESRCH}
	case group != 0:
		return seccomp.Verdict{Proceed: true}
	}
	pids, _ := proc.All()
	for _, pid := range pids {
		if group, err := unix.Getpgid(pid); err == nil && group == 0 && errors.Is(unix.Kill(pid, signal), unix.EINVAL) {
			return seccomp.Verdict{Errno: unix.EINVAL}
		}
	}
	return seccomp.Verdict{}
}
