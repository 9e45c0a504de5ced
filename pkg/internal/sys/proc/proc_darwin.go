package proc

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Lookup asks sysctl. For a process that is gone the answer is short, which is an error.
func Lookup(pid int) (Info, error) {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Info{}, fmt.Errorf("process %d: %w", pid, err)
	}
	start := k.Proc.P_starttime
	return Info{PID: pid, Parent: int(k.Eproc.Ppid), Start: uint64(start.Sec)*1e6 + uint64(start.Usec)}, nil
}

// Peer returns the pid at the other end of a unix socket.
func Peer(fd int) (int, error) { return unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) }
