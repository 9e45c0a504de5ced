// Package seccomp holds the system-call filters of a Linux session. They close
// what neither mounts nor Landlock can.
package seccomp

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program is a filter in classic BPF.
type Program []unix.SockFilter

// Options adds to the filter that every session has.
type Options struct {
	// PortRules refuses the ways to open a connection that Landlock's port rules miss.
	PortRules bool
}

// Session returns the filter for all of a session's processes.
func Session(o Options) Program {
	rules := []Program{
		// Typing into the user's shell.
		on(unix.SYS_IOCTL, argIn(1, refuse(unix.EPERM), unix.TIOCSTI, unix.TIOCLINUX)),
		// The user's kernel keyrings hold secrets, and no namespace separates them.
		on(unix.SYS_KEYCTL, refuse(unix.ENOSYS)),
		on(unix.SYS_ADD_KEY, refuse(unix.ENOSYS)),
		on(unix.SYS_REQUEST_KEY, refuse(unix.ENOSYS)),
		// A ring makes system calls that no filter sees.
		on(unix.SYS_IO_URING_SETUP, refuse(unix.ENOSYS)),
	}
	// Other families, vsock above all, reach past a network namespace.
	internet := allow
	if o.PortRules {
		const typeMask = 0xf
		internet = slices.Concat(
			Program{load(arg(1)), op(unix.BPF_ALU|unix.BPF_AND|unix.BPF_K, typeMask)},
			anyOf(argIn(2, allow, 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP), unix.SOCK_STREAM, unix.SOCK_DGRAM),
			refuse(unix.EPROTONOSUPPORT))
		fastOpen := func(flags int) Program { return argHas(flags, unix.MSG_FASTOPEN, refuse(unix.EOPNOTSUPP)) }
		rules = append(rules, on(unix.SYS_SENDTO, fastOpen(3)), on(unix.SYS_SENDMSG, fastOpen(2)), on(unix.SYS_SENDMMSG, fastOpen(3)))
	}
	return filter(append(rules, on(unix.SYS_SOCKET,
		argIn(0, allow, unix.AF_UNIX, unix.AF_NETLINK),
		argIn(0, internet, unix.AF_INET, unix.AF_INET6),
		refuse(unix.EAFNOSUPPORT)))...)
}

// NoGroupSignals refuses kill(0), but for job control. The group is the one way
// to name a process outside a PID namespace.
func NoGroupSignals() Program {
	return filter(on(unix.SYS_KILL, argIn(1, allow, 0, uint32(unix.SIGTSTP), uint32(unix.SIGCONT)), argIn(0, refuse(unix.EPERM), 0)))
}

// NoTruncation refuses the ways to empty a file that need no right to write it,
// where neither Landlock nor a mount does.
func NoTruncation() Program {
	readOnly := func(flags int) Program {
		return slices.Concat(Program{load(arg(flags)), op(unix.BPF_ALU|unix.BPF_AND|unix.BPF_K, unix.O_TRUNC|unix.O_ACCMODE)},
			anyOf(refuse(unix.EACCES), unix.O_TRUNC|unix.O_RDONLY, unix.O_TRUNC|unix.O_ACCMODE))
	}
	rules := []Program{on(unix.SYS_TRUNCATE, refuse(unix.EACCES)), on(unix.SYS_OPENAT, readOnly(2)), on(unix.SYS_OPENAT2, refuse(unix.ENOSYS))}
	if runtime.GOARCH == "amd64" {
		const open = 2 // arm64 has no such call
		rules = append(rules, on(open, readOnly(1)))
	}
	return filter(rules...)
}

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

// Offsets into struct seccomp_data. Both architectures are little-endian, so an
// argument's offset is that of its low half, which is all that an int uses.
const numberAt, archAt = 0, 4

func arg(i int) uint32 { return uint32(16 + 8*i) }

var allow = Program{op(unix.BPF_RET|unix.BPF_K, unix.SECCOMP_RET_ALLOW)}

func refuse(errno unix.Errno) Program {
	return Program{op(unix.BPF_RET|unix.BPF_K, unix.SECCOMP_RET_ERRNO|uint32(errno))}
}

func op(code uint16, k uint32) unix.SockFilter { return unix.SockFilter{Code: code, K: k} }

func load(offset uint32) unix.SockFilter { return op(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, offset) }

// when runs then if the test of the loaded word holds, and goes on after it.
func when(test uint16, k uint32, then Program) Program {
	return append(Program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: uint8(len(then))}}, then...)
}

// anyOf runs then if the loaded word is one of the values.
func anyOf(then Program, values ...uint32) Program {
	var p Program
	for i, v := range values[:len(values)-1] {
		p = append(p, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: v, Jt: uint8(len(values) - 1 - i)})
	}
	return append(p, when(unix.BPF_JEQ, values[len(values)-1], then)...)
}

func argIn(i int, then Program, values ...uint32) Program {
	return append(Program{load(arg(i))}, anyOf(then, values...)...)
}

func argHas(i int, bits uint32, then Program) Program {
	return append(Program{load(arg(i))}, when(unix.BPF_JSET, bits, then)...)
}

// on tries the checks for one system call, and allows it if none answers.
func on(number uint32, checks ...Program) Program {
	return when(unix.BPF_JEQ, number, append(slices.Concat(checks...), allow...))
}

// filter refuses every call of another architecture, whose numbers mean other things.
func filter(rules ...Program) Program {
	const x32 = 0x40000000
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	body := slices.Concat(Program{load(numberAt)}, when(unix.BPF_JGE, x32, refuse(unix.ENOSYS)), slices.Concat(rules...), allow)
	return slices.Concat(Program{load(archAt)}, when(unix.BPF_JEQ, native, body), refuse(unix.ENOSYS))
}
