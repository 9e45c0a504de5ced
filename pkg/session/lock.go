package session

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// lockName is a file that a session keeps locked while it lives. A pid says
// nothing to a process in another PID namespace or on another host.
const lockName = "lock"

// held is the locks of this process, by path.
var held = struct {
	sync.Mutex
	files map[string]*os.File
}{files: map[string]*os.File{}}

func (s Store) lockPath(pid int) string { return filepath.Join(s.Path(pid), lockName) }

func (s Store) lock(pid int) error {
	f, err := os.OpenFile(s.lockPath(pid), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	held.Lock()
	defer held.Unlock()
	held.files[f.Name()] = f
	return unix.Flock(int(f.Fd()), unix.LOCK_EX)
}

func (s Store) unlock(pid int) {
	held.Lock()
	defer held.Unlock()
	if f := held.files[s.lockPath(pid)]; f != nil {
		_ = f.Close()
		delete(held.files, f.Name())
	}
}

func (s Store) lockedByAnother(pid int) bool {
	held.Lock()
	defer held.Unlock()
	if held.files[s.lockPath(pid)] != nil {
		return false
	}
	f, err := os.Open(s.lockPath(pid))
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
