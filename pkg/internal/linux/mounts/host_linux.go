package mounts

import (
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Host is the broker's own mount namespace, from which every other is cloned. It
// has the user's files unmasked, and the session's own /proc.
type Host struct {
	namespace int
	stateDir  string
}

// Isolate stops mounts from propagating to or from the calling process's new
// mount namespace, and mounts a /proc for its new PID namespace.
func Isolate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot mount in a user namespace: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("cannot mount /proc in a user namespace: %w", err)
	}
	return nil
}

// NewHost creates the mount sources that the session's plans need. The first of
// the descriptors in terminals that is a terminal appears in the session as
// /dev/console.
func NewHost(p *policy.Policy, stateDir string, terminals []int) (*Host, error) {
	h := &Host{stateDir: stateDir}
	for _, r := range p.Rules {
		if r.Kind == policy.Private {
			if err := os.MkdirAll(BackingDir(stateDir, r.Path), 0o700); err != nil {
				return nil, err
			}
		}
	}
	err := errors.Join(
		mountNew("tmpfs", path.Dir(h.empty(true)), "mode=700"),
		os.Mkdir(h.empty(true), 0o500),
		os.WriteFile(h.empty(false), nil, 0o400),
		os.Mkdir(h.unreadable(true), 0),
		os.WriteFile(h.unreadable(false), nil, 0),
		makeDev(BackingDir(stateDir, DevDir), terminals))
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the session's mounts: %w", err)
	}
	h.namespace, err = OpenNamespace()
	return h, err
}

// OpenNamespace opens the calling thread's mount namespace.
func OpenNamespace() (int, error) {
	return unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func (h *Host) empty(dir bool) string {
	if dir {
		return path.Join(h.stateDir, "empty", "directory")
	}
	return path.Join(h.stateDir, "empty", "file")
}

func (h *Host) unreadable(dir bool) string { return h.empty(dir) + "-unreadable" }

func mountNew(fs, dir, options string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return unix.Mount(fs, dir, fs, unix.MS_NOSUID, options)
}

func makeDev(dev string, terminals []int) error {
	if err := mountNew("tmpfs", dev, "mode=755"); err != nil {
		return err
	}
	err := errors.Join(
		mountNew("devpts", dev+"/pts", "newinstance,ptmxmode=0666,mode=0600"),
		mountNew("tmpfs", dev+"/shm", "mode=1777"))
	bind := func(device, name string) {
		err = errors.Join(err, os.WriteFile(dev+"/"+name, nil, 0o600), unix.Mount(device, dev+"/"+name, "", unix.MS_BIND, ""))
		// Read-only keeps root from changing the real device's mode. It does not stop writes to a device.
		err = errors.Join(err, setReadOnly(unix.AT_FDCWD, dev+"/"+name, 0))
	}
	for _, name := range Devices {
		bind("/dev/"+name, name)
	}
	if name := terminalName(terminals); name != "" {
		bind(name, "console")
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		err = errors.Join(err, os.Symlink(target, dev+"/"+name))
	}
	return err
}

// terminalName returns the device file of the first descriptor that is a terminal.
func terminalName(fds []int) string {
	for _, fd := range fds {
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
			continue
		}
		name, _ := os.Readlink(safefile.FDPath(fd))
		open, err1 := os.Stat(safefile.FDPath(fd))
		named, err2 := os.Stat(name)
		if err1 == nil && err2 == nil && os.SameFile(open, named) {
			return name
		}
	}
	return ""
}
