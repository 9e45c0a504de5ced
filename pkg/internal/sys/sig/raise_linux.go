package sig

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is the kernel's struct sigaction. Its first word is the handler.
type Action [4]uint64

// Raise gives this process a signal's default effect, which os/signal cannot
// bring back. After a stop it returns when the process is continued.
func Raise(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var byDefault, saved Action
	swap(s, &byDefault, &saved)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
	swap(s, &saved, nil)
}

// swap installs a signal action and saves the old one. It fails only for SIGKILL
// and SIGSTOP, which have no handler.
func swap(s syscall.Signal, set, old *Action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), 8, 0, 0)
}
