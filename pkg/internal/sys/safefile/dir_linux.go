package safefile

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// onlyReach opens a directory without the right to list it.
const onlyReach = unix.O_PATH

func openReal(path string, flags int) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// OpenPath returns an O_PATH descriptor, and follows no symlink anywhere in the
// path. If the last component is a symlink, the symlink itself is opened.
func OpenPath(path string) (int, error) { return openReal(path, onlyReach|unix.O_NOFOLLOW) }

// FDPath returns the path in /proc that refers to an open descriptor.
func FDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Chmod sets the mode of an entry. It goes through /proc, because fchmodat follows a symlink before Linux 6.6.
func (d Dir) Chmod(name string, mode uint32) error {
	fd, err := d.open(name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod(FDPath(fd), mode)
}

// Clone fails, since most of Linux's file systems cannot make a file that shares another's blocks.
func (Dir) Clone(*os.File, string) error { return unix.ENOTSUP }

// IdentityOf is zero for a missing file.
func IdentityOf(path string) Identity {
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &st)
	return Identity{st.Ino, st.Btime.Sec*1e9 + int64(st.Btime.Nsec)}
}

// Now returns a time that is no later than the ctime of any later change. The kernel's clock for files lags by some milliseconds.
func Now() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Every kernel has this clock.
	return time.Unix(now.Unix())
}
