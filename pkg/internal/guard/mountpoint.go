package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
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
	parent, err := safefile.OpenRealDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	dir, err := lockDirectory(parent, name)
	// A session that is ending may be removing it.
	for tries := 0; tries < 100 && (errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist)); tries++ {
		time.Sleep(time.Millisecond)
		dir, err = lockDirectory(parent, name)
	}
	if err != nil {
		parent.Close()
		return fmt.Errorf("cannot use %s as a mount point: %w", path, err)
	}
	*m = append(*m, func() {
		_ = unix.Flock(int(dir), unix.LOCK_UN)
		if unix.Flock(int(dir), unix.LOCK_EX|unix.LOCK_NB) == nil {
			if name == mounts.CopyDirName {
				git.RemoveEmptyWorktreeConfigs(filepath.Dir(path))
			}
			_ = unix.Unlinkat(int(parent), name, unix.AT_REMOVEDIR) // One that is not empty stays.
		}
		dir.Close()
		parent.Close()
	})
	return nil
}

// lockDirectory makes a directory if it is missing, and returns it with a shared lock.
func lockDirectory(parent safefile.Dir, name string) (safefile.Dir, error) {
	if err := unix.Mkdirat(int(parent), name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return 0, err
	}
	dir, err := parent.Enter(name)
	if err != nil {
		return 0, err
	}
	var held unix.Stat_t
	err = errors.Join(unix.Flock(int(dir), unix.LOCK_SH|unix.LOCK_NB), unix.Fstat(int(dir), &held))
	if err == nil && held.Ino != parent.Version(name).Inode {
		err = fs.ErrNotExist
	}
	if err != nil {
		dir.Close()
	}
	return dir, err
}
