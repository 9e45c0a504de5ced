package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
)

// mountPoints has the function that releases each directory that is held as one.
type mountPoints []func()

func (m *mountPoints) release() {
	for _, release := range slices.Backward(*m) {
		release()
	}
}

// hold makes an empty directory that lasts until the last session that holds it has ended.
// Sessions share it, because a process can remove another namespace's mount point, but not one of its own.
func (m *mountPoints) hold(path string) error {
	parent, err := os.OpenFile(filepath.Dir(path), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	fd, err := lockDirectory(int(parent.Fd()), name)
	// A session that is ending may be removing it.
	for tries := 0; tries < 100 && (errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist)); tries++ {
		time.Sleep(time.Millisecond)
		fd, err = lockDirectory(int(parent.Fd()), name)
	}
	if err != nil {
		_ = parent.Close()
		return fmt.Errorf("cannot use %s as a mount point: %w", path, err)
	}
	*m = append(*m, func() {
		_ = unix.Flock(fd, unix.LOCK_UN)
		if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
			if name == mounts.CopyDirName {
				git.RemoveEmptyWorktreeConfigs(filepath.Dir(path))
			}
			_ = unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR) // One that is not empty stays.
		}
		_ = unix.Close(fd)
		_ = parent.Close()
	})
	return nil
}

// lockDirectory makes a directory if it is missing, and returns a descriptor that holds a shared lock on it.
func lockDirectory(parent int, name string) (int, error) {
	if err := unix.Mkdirat(parent, name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return 0, err
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	var held, named unix.Stat_t
	err = errors.Join(unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB), unix.Fstat(fd, &held), unix.Fstatat(parent, name, &named, unix.AT_SYMLINK_NOFOLLOW))
	if err == nil && held.Ino != named.Ino {
		err = fs.ErrNotExist
	}
	if err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}
