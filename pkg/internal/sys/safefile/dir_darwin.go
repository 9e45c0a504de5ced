package safefile

import "golang.org/x/sys/unix"

func openReal(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_RDONLY|unix.O_NOFOLLOW_ANY|unix.O_CLOEXEC, 0)
}

// Chmod sets the mode of an entry.
func (d Dir) Chmod(name string, mode uint32) error {
	return unix.Fchmodat(int(d), name, mode, unix.AT_SYMLINK_NOFOLLOW)
}
