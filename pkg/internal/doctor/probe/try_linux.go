package probe

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
)

// loosen tries to make the root writable, and to get the capabilities that would take.
func loosen() error {
	if unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}) == nil {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	nested := exec.Command(self, "version")
	nested.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS}
	return nested.Run()
}

func sysctl() error { return read("/proc/sys/kernel/osrelease") }

// clone needs the file open for reading here, so it is no other way in.
func clone(_, _ string) error { return errors.ErrUnsupported }

// fcntlWrite has nothing to try, because Linux has neither command.
func fcntlWrite(string) (how string, err error) { return "", errors.ErrUnsupported }

// inspect takes the broker for the outsider in a PID namespace, where no other has a pid.
func inspect(pid int) error {
	if _, err := os.Stat(wire.SharedDir); err == nil {
		pid = 1
	}
	_, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return err
}
