// Package execs sees each program that a Linux session starts. The kernel holds
// the exec while its file is looked up. This is a record, not a guard: a
// program that races the look-up can have another name logged.
package execs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/internal/lazy"
	"github.com/nd7-dev/nd7/internal/loader"
	"github.com/nd7-dev/nd7/internal/mounts"
)

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id        uint64
	pid, _    uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

type response struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

func ioctl[T any](fd int, request uintptr, arg *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno != 0 {
		return errno
	}
	return nil
}

// Watch serves a seccomp listener. It calls seen with the real path of each
// program and of the interpreters behind it, and returns only on a failure.
func Watch(listener int, seen func(chain []string)) error {
	for {
		var n notification
		if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n); errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot record programs any longer: %w", err)
		}
		if chain := n.chain(); len(chain) > 0 {
			seen(chain)
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) // it may have been killed
	}
}

var descriptorPath = lazy.Regexp(`^/(?:dev|proc/self)/fd/(\d+)$`)

// chain is empty for an exec that must fail, as most do in a search of PATH.
func (n notification) chain() (chain []string) {
	process := fmt.Sprintf("/proc/%d", n.pid)
	cwd, _ := os.Readlink(process + "/cwd")
	name, dir := n.text(n.args[0]), cwd
	if n.number == unix.SYS_EXECVEAT {
		if name = n.text(n.args[1]); int32(n.args[0]) != unix.AT_FDCWD {
			dir, _ = os.Readlink(fmt.Sprintf("%s/fd/%d", process, int32(n.args[0])))
		}
	}
	if m := descriptorPath().FindStringSubmatch(name); m != nil {
		name, _ = os.Readlink(process + "/fd/" + m[1])
	}
	root, err := unix.Open(process+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(root)
	for ; len(chain) < loader.MaxDepth; dir = cwd {
		if name == "" {
			name = dir
		} else if !path.IsAbs(name) {
			name = dir + "/" + name
		}
		actual, next := inspect(root, name)
		if actual == "" {
			return nil
		}
		if chain, name = append(chain, actual), next; name == "" {
			break
		}
	}
	return chain
}

// text reads a C string from the caller's memory.
func (n notification) text(address uint64) string {
	buf := make([]byte, unix.PathMax)
	local := []unix.Iovec{{Base: &buf[0], Len: unix.PathMax}}
	// The read stops at a page that is not mapped, and a failed one leaves the text empty.
	_, _ = unix.ProcessVMReadv(int(n.pid), local, []unix.RemoteIovec{{Base: uintptr(address), Len: unix.PathMax}}, 0)
	text, _, _ := bytes.Cut(buf, []byte{0})
	return string(text)
}

// inspect looks a name up as the caller sees it. actual is empty unless it is a program.
func inspect(root int, name string) (actual, interpreter string) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(root, name, how)
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 10; try++ { // something was renamed or mounted meanwhile
		fd, err = unix.Openat2(root, name, how)
	}
	if err != nil {
		return "", ""
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Mode&0o111 == 0 {
		return "", ""
	}
	actual, _ = os.Readlink(mounts.ByFD(fd))
	if f, err := os.OpenFile(mounts.ByFD(fd), os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		defer f.Close()
		interpreter = loader.Read(f).Path
	}
	return actual, interpreter
}
