package probe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

func loosen() error { return seatbelt.Apply("(version 1) (allow default)") }

func sysctl() error {
	_, err := unix.Sysctl("kern.osrelease")
	return err
}

func clone(name, to string) error {
	err := unix.Clonefile(name, to, 0)
	if err == nil {
		_ = os.RemoveAll(to) // The clone was made, whether or not it can be removed.
	}
	return err
}

// fcntlWrite succeeds unless both commands fail with EPERM. The kernel asks the
// sandbox before it reads the argument, so an invalid argument and an empty
// scratch file are enough.
func fcntlWrite(dir string) (how string, err error) {
	const makeCompressed, transferExtents = 80, 110
	name := filepath.Join(dir, "fcntl")
	f, err := os.OpenFile(name, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Sprintf("nothing is known, because there is no scratch file: %v", err), nil
	}
	defer func() { _ = os.Remove(name) }()
	defer f.Close()
	for _, command := range []int{makeCompressed, transferExtents} {
		_, err := unix.FcntlInt(f.Fd(), command, -1)
		if !errors.Is(err, unix.EPERM) {
			return fmt.Sprintf("fcntl %d passed the sandbox, with the result %v", command, err), nil
		}
	}
	return "", unix.EPERM
}

func inspect(pid int) error {
	_, err := unix.SysctlRaw("kern.procargs2", pid)
	return err
}
