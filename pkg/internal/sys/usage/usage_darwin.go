package usage

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rusageInfo is XNU's rusage_info_v0. Its times are in ticks of hw.tbfrequency.
type rusageInfo struct {
	_            [16]byte
	user, system uint64
	_            [5]uint64
	footprint    uint64
	_            [2]uint64
}

// measure makes the system call behind libproc's proc_pid_rusage, which answers for any process of the same user.
// The footprint is what Activity Monitor shows as memory.
func measure(pid int, _ bool) (p Process, err error) {
	const procInfo, callPIDRusage, version = 336, 9, 0
	var info rusageInfo
	if _, _, errno := syscall.Syscall6(procInfo, callPIDRusage, uintptr(pid), version, 0, uintptr(unsafe.Pointer(&info)), 0); errno != 0 {
		return p, errno
	}
	p.Memory = int64(info.footprint)
	if frequency, err := unix.SysctlUint64("hw.tbfrequency"); err == nil {
		p.CPU = time.Duration(float64(info.user+info.system) / float64(frequency) * float64(time.Second))
	}
	if k, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil {
		p.Name = unix.ByteSliceToString(k.Proc.P_comm[:])
	}
	return p, nil
}
