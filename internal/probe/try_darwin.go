package probe

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

func loosen() error { return seatbelt.Apply("(version 1) (allow default)") }

func sysctl() error {
	_, err := unix.Sysctl("kern.osrelease")
	return err
}

func clone(name, to string) error {
	defer func() { _ = os.Remove(to) }()
	return unix.Clonefile(name, to, 0)
}

func inspect(pid int) error {
	_, err := unix.SysctlRaw("kern.procargs2", pid)
	return err
}
