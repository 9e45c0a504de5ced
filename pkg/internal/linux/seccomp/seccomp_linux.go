// Package seccomp builds the system call filters of a Linux session. They block
// what neither mounts nor Landlock can.
package seccomp

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program is an assembled classic BPF filter.
type Program []unix.SockFilter

// Options selects additions to the filter that every session has.
type Options struct {
	// PortRules blocks the ways to open a connection that Landlock's port rules
	// do not check: TCP Fast Open, and protocols other than TCP and UDP.
	PortRules bool
}

// Session returns the filter for all of a session's processes.
func Session(o Options) Program {
	rules := []block{
		// These requests would type into the user's shell.
		onSyscall(unix.SYS_IOCTL, ifArgIn(1, refuse(unix.EPERM), unix.TIOCSTI, unix.TIOCLINUX)),
		// The user's kernel keyrings hold secrets, and no namespace separates them.
		onSyscall(unix.SYS_KEYCTL, refuse(unix.ENOSYS)),
		onSyscall(unix.SYS_ADD_KEY, refuse(unix.ENOSYS)),
		onSyscall(unix.SYS_REQUEST_KEY, refuse(unix.ENOSYS)),
		// Operations submitted through io_uring bypass seccomp.
		onSyscall(unix.SYS_IO_URING_SETUP, refuse(unix.ENOSYS)),
	}
	internet := allow()
	if o.PortRules {
		const typeMask = 0xf
		tcpOrUDP := ifArgIn(2, allow(), 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP)
		internet = slices.Concat(
			ifMaskedArgIn(1, typeMask, tcpOrUDP, unix.SOCK_STREAM, unix.SOCK_DGRAM),
			refuse(unix.EPROTONOSUPPORT))
		noFastOpen := func(flagsArg int) block { return ifArgHas(flagsArg, unix.MSG_FASTOPEN, refuse(unix.EOPNOTSUPP)) }
		rules = append(rules,
			onSyscall(unix.SYS_SENDTO, noFastOpen(3)),
			onSyscall(unix.SYS_SENDMSG, noFastOpen(2)),
			onSyscall(unix.SYS_SENDMMSG, noFastOpen(3)))
	}
	// Other address families, notably vsock, are not confined by a network namespace.
	rules = append(rules, onSyscall(unix.SYS_SOCKET,
		ifArgIn(0, allow(), unix.AF_UNIX, unix.AF_NETLINK),
		ifArgIn(0, internet, unix.AF_INET, unix.AF_INET6),
		refuse(unix.EAFNOSUPPORT)))
	return assemble(rules...)
}

// NoGroupSignals returns a filter that refuses kill(0, sig), except for job
// control. The caller's own process group is the only way to address a process
// outside its PID namespace.
func NoGroupSignals() Program {
	return assemble(onSyscall(unix.SYS_KILL,
		ifArgIn(1, allow(), 0, uint32(unix.SIGTSTP), uint32(unix.SIGCONT)),
		ifArgIn(0, refuse(unix.EPERM), 0)))
}

// NoTruncation returns a filter that refuses the ways to truncate a file without
// opening it for writing. It is for sessions in which neither Landlock nor a
// read-only mount does that.
func NoTruncation() Program {
	noReadOnlyTrunc := func(flagsArg int) block {
		return ifMaskedArgIn(flagsArg, unix.O_TRUNC|unix.O_ACCMODE, refuse(unix.EACCES),
			unix.O_TRUNC|unix.O_RDONLY, unix.O_TRUNC|unix.O_ACCMODE)
	}
	rules := []block{
		onSyscall(unix.SYS_TRUNCATE, refuse(unix.EACCES)),
		onSyscall(unix.SYS_OPENAT, noReadOnlyTrunc(2)),
		// The flags of openat2 are behind a pointer, which a filter cannot follow.
		onSyscall(unix.SYS_OPENAT2, refuse(unix.ENOSYS)),
	}
	if runtime.GOARCH == "amd64" {
		rules = append(rules, onSyscall(sysOpenAMD64, noReadOnlyTrunc(1)))
	}
	return assemble(rules...)
}

// sysOpenAMD64 is the number of open(2), which arm64 does not have.
const sysOpenAMD64 = 2

// Install applies the filter to every thread of this process, which must have no_new_privs.
func (p Program) Install() error {
	_, err := p.install(0)
	return err
}

func (p Program) install(flags uintptr) (int, error) {
	flags |= unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(p.Fprog())))
	if errno != 0 {
		return 0, fmt.Errorf("cannot install the seccomp filter: %w", errno)
	}
	return int(fd), nil
}

// Fprog returns the filter as the kernel takes it.
func (p Program) Fprog() *unix.SockFprog { return &unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]} }
