package proc

import (
	"fmt"
	"time"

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

// Started returns Start as a time.
func (p Info) Started() time.Time { return time.UnixMicro(int64(p.Start)) }

// All lists the processes, except the kernel and pid 1.
func All() (pids []int, err error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range table {
		if pid := int(table[i].Proc.P_pid); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// Peer returns the pid at the other end of a unix socket.
func Peer(fd int) (int, error) { return unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) }
