// Package standin makes processes that receive signals in place of a command's.
//
// An agent stops a command by signalling the process group of the shell that it
// started, and often each of that shell's descendants. On Linux that shell is
// nd7-exec, and the real processes are the broker's children. A stand-in is where
// the agent looks, and reports each signal to the broker, which sees its socket
// close at SIGKILL. So the agent's own choice of processes, signals and grace applies.
package standin

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
)

//go:linkname beforeFork syscall.runtime_BeforeFork
func beforeFork()

//go:linkname afterFork syscall.runtime_AfterFork
func afterFork()

// Group is the process group that a stand-in is in.
type Group bool

// The groups.
const (
	SameGroup Group = false
	OwnGroup  Group = true
)

// reports holds the message for each standard signal, by its number.
type reports [32][]byte

// Start forks a stand-in. It sends a Signal message on the socket for each
// signal that it gets, and exits when the other end closes.
func Start(socket int, group Group) error {
	var messages reports
	for s := range messages {
		messages[s], _ = wire.Numbers(wire.Signal, s).Encode() // A number always encodes.
	}
	if errno := fork(uintptr(socket), group, &messages); errno != 0 {
		return errno
	}
	return nil
}

// fork returns only in the parent. The child has one thread and no working Go
// runtime, so it must not allocate, grow its stack or take a lock. It keeps every
// signal blocked, as beforeFork left them, and reads them from a descriptor.
//
//go:noinline
//go:norace
func fork(socket uintptr, group Group, messages *reports) syscall.Errno {
	const socketFD, signalFD = 0, 1
	var info unix.SignalfdSiginfo
	standard := uint64(1)<<(len(messages)-1) - 1
	events := [2]unix.PollFd{{Fd: socketFD, Events: unix.POLLIN}, {Fd: signalFD, Events: unix.POLLIN}}
	beforeFork()
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		afterFork()
		return errno
	}
	if group == OwnGroup {
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETPGID, 0, 0, 0, 0, 0, 0)
	}
	// With the command's output open, it would keep the agent from seeing the end of that.
	_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, socket, socketFD, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, signalFD, ^uintptr(0), 0, 0, 0, 0)
	_, _, errno = syscall.RawSyscall6(unix.SYS_SIGNALFD4, ^uintptr(0), uintptr(unsafe.Pointer(&standard)), unsafe.Sizeof(standard), 0, 0, 0)
	for errno == 0 || errno == unix.EINTR {
		_, _, errno = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0, 0)
		if events[socketFD].Revents != 0 {
			break
		}
		if errno == 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_READ, signalFD, uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info), 0, 0, 0)
		}
		if errno == 0 {
			message := messages[int(info.Signo)%len(messages)]
			_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, socketFD, uintptr(unsafe.Pointer(unsafe.SliceData(message))), uintptr(len(message)), 0, 0, 0)
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
