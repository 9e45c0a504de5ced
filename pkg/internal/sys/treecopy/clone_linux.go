package treecopy

import (
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const findsHoles = true

// cloneAt fails, since Linux clones only into a file that exists.
func cloneAt(int, safefile.Dir, string, *unix.Stat_t) error { return unix.EOPNOTSUPP }

func cloneInto(in, out int) error { return unix.IoctlFileClone(out, in) }
