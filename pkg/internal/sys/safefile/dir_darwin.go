package safefile

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const onlyReach = unix.O_RDONLY

func openReal(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW_ANY|unix.O_CLOEXEC, 0)
}

// Chmod sets the mode of an entry.
func (d Dir) Chmod(name string, mode uint32) error {
	return unix.Fchmodat(int(d), name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

// Clone makes a new file that shares another's blocks, and has its mode and times.
func (d Dir) Clone(from *os.File, name string) error {
	return unix.Fclonefileat(int(from.Fd()), int(d), name, 0)
}

// IdentityOf is zero for a missing file.
func IdentityOf(path string) Identity {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st)
	return Identity{st.Ino, st.Btim.Nano()}
}

// Now returns a time that is no later than the ctime of any later change, on a volume that keeps fractions of a second.
func Now() time.Time { return time.Now() }
