package treecopy

import (
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// findsHoles is false, since lseek on macOS cannot be relied on to tell holes from data. Gnulib does without it too.
const findsHoles = false

// cloneAt makes a file that has another's blocks, mode, times and flags. The clone of a locked file could not be removed.
// Apple advises against cloning a directory in one call.
func cloneAt(in int, d safefile.Dir, name string, st *unix.Stat_t) error {
	if st.Flags&(unix.UF_IMMUTABLE|unix.UF_APPEND) != 0 {
		return unix.EPERM
	}
	return unix.Fclonefileat(in, int(d), name, 0)
}

// cloneInto fails, since macOS clones only to a new name.
func cloneInto(_, _ int) error { return unix.EOPNOTSUPP }
