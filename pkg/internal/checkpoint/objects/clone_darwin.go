package objects

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/fileflags"
)

// clone makes a private file that shares its blocks with f until either changes.
// A clone gets the file's flags and mode, and an immutable one could not be removed. A compressed one would be empty without its flag.
func clone(f *os.File, path string) error {
	if err := unix.Fclonefileat(int(f.Fd()), unix.AT_FDCWD, path, 0); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return err
	}
	return errors.Join(unix.Chflags(path, int(st.Flags&^fileflags.Locks)), os.Chmod(path, 0o600))
}
