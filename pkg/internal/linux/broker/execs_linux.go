// This file logs the programs that a Linux session starts. The kernel blocks
// each exec while the broker looks its file up. That is for auditing and not
// for enforcement: a program that races the lookup can have another name logged.

package broker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/seccomp"
	"github.com/nd7-dev/nd7/pkg/internal/sys/interpreter"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

var descriptorPath = lazy.Regexp(`^/(?:dev|proc/self)/fd/(\d+)$`)

// execChain returns the real paths of an intercepted exec's program and of its
// interpreters. It returns nil for an exec that will fail, as most do in a
// search of PATH.
func execChain(c seccomp.Call) (chain []string) {
	process := fmt.Sprintf("/proc/%d", c.PID)
	cwd, _ := os.Readlink(process + "/cwd")
	name := readString(c, c.Args[0])
	dir := cwd
	if c.Number == unix.SYS_EXECVEAT {
		name = readString(c, c.Args[1])
		if int32(c.Args[0]) != unix.AT_FDCWD {
			dir, _ = os.Readlink(fmt.Sprintf("%s/fd/%d", process, int32(c.Args[0])))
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
	for ; len(chain) < interpreter.MaxDepth; dir = cwd {
		if name == "" {
			name = dir
		} else if !path.IsAbs(name) {
			name = dir + "/" + name
		}
		actual, next := inspectProgram(root, name)
		if actual == "" {
			return nil
		}
		chain = append(chain, actual)
		name = next
		if name == "" {
			break
		}
	}
	return chain
}

// readString reads a C string from the caller's memory.
func readString(c seccomp.Call, address uint64) string {
	buf := make([]byte, unix.PathMax)
	local := []unix.Iovec{{Base: &buf[0], Len: unix.PathMax}}
	// The read stops at a page that is not mapped, and a failed one leaves the text empty.
	_, _ = unix.ProcessVMReadv(int(c.PID), local, []unix.RemoteIovec{{Base: uintptr(address), Len: unix.PathMax}}, 0)
	text, _, _ := bytes.Cut(buf, []byte{0})
	return string(text)
}

// inspectProgram resolves a name under the caller's root, and returns its real
// path and its interpreter. Both are empty unless it is an executable file.
func inspectProgram(root int, name string) (actual, next string) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(root, name, how)
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 10; try++ { // A rename or a mount raced with the lookup.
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
	actual, _ = os.Readlink(safefile.FDPath(fd))
	if f, err := os.OpenFile(safefile.FDPath(fd), os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		defer f.Close()
		next = interpreter.Read(f).Path
	}
	return actual, next
}
