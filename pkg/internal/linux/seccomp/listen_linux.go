package seccomp

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Holds says which calls wait for an answer. A process can have only one listener.
type Holds struct {
	Execs bool
	// GroupSignals is kill(0).
	GroupSignals bool
}

// Listen holds the calls of this process, and of all that it starts.
func (h Holds) Listen() (Listener, error) {
	notify := Program{op(unix.BPF_RET|unix.BPF_K, unix.SECCOMP_RET_USER_NOTIF)}
	var rules []Program
	if h.Execs {
		rules = append(rules, on(unix.SYS_EXECVE, notify), on(unix.SYS_EXECVEAT, notify))
	}
	if h.GroupSignals {
		rules = append(rules, on(unix.SYS_KILL, argIn(0, notify, 0)))
	}
	fd, err := filter(rules...).install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	return Listener(fd), err
}

// Listener is the descriptor on which held calls arrive.
type Listener int

// Call is the kernel's seccomp_notif.
type Call struct {
	id        uint64
	PID, _    uint32
	Number, _ uint32
	_         uint64
	Args      [6]uint64
}

// Verdict is what becomes of a held call. The zero value has it return 0 without being made.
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

// Serve answers calls, and returns only on a failure.
func (l Listener) Serve(judge func(Call) Verdict) error {
	for {
		var c Call
		if err := ioctl(l, unix.SECCOMP_IOCTL_NOTIF_RECV, &c); errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return err
		}
		v := judge(c)
		r := response{id: c.id, errno: -int32(v.Errno)}
		if v.Proceed {
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		for errors.Is(ioctl(l, unix.SECCOMP_IOCTL_NOTIF_SEND, &r), unix.EINTR) { // any other error means that the caller was killed
			continue
		}
	}
}

func ioctl[T any](l Listener, request uintptr, arg *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(unsafe.Pointer(arg))); errno != 0 {
		return errno
	}
	return nil
}
