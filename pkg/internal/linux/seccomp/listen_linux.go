package seccomp

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Intercept selects the system calls that block until a listener responds. A
// process can have only one listener.
type Intercept struct {
	// Execs selects execve and execveat.
	Execs bool
	// GroupSignals selects kill(0, sig).
	GroupSignals bool
}

// Listen intercepts the selected calls of this process and its future descendants.
func (i Intercept) Listen() (Listener, error) {
	fd, err := i.program().install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	return Listener(fd), err
}

func (i Intercept) program() Program {
	notify := ret(unix.SECCOMP_RET_USER_NOTIF)
	var rules []block
	if i.Execs {
		rules = append(rules, onSyscall(unix.SYS_EXECVE, notify), onSyscall(unix.SYS_EXECVEAT, notify))
	}
	if i.GroupSignals {
		rules = append(rules, onSyscall(unix.SYS_KILL, ifArgIn(0, notify, 0)))
	}
	return assemble(rules...)
}

// Listener is the descriptor on which intercepted calls arrive.
type Listener int

// Call is the kernel's seccomp_notif.
type Call struct {
	id        uint64
	PID, _    uint32
	Number, _ uint32
	_         uint64
	Args      [6]uint64
}

// Verdict is the response to an intercepted call. The zero value makes the call
// return 0 without running.
type Verdict struct {
	Proceed bool
	Errno   unix.Errno
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// Serve responds to each intercepted call with handle's verdict. It returns only
// on an error.
func (l Listener) Serve(handle func(Call) Verdict) error {
	for {
		var c Call
		err := ioctl(l, unix.SECCOMP_IOCTL_NOTIF_RECV, &c)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		}
		if err != nil {
			return err
		}
		v := handle(c)
		r := response{id: c.id, errno: -int32(v.Errno)}
		if v.Proceed {
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		l.send(&r)
	}
}

// send retries on EINTR. Any other error means that the caller was killed.
func (l Listener) send(r *response) {
	for {
		err := ioctl(l, unix.SECCOMP_IOCTL_NOTIF_SEND, r)
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func ioctl[T any](l Listener, request uintptr, arg *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(unsafe.Pointer(arg))); errno != 0 {
		return errno
	}
	return nil
}
