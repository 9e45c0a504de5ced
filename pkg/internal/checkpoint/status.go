package checkpoint

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// maxNames and maxDepth bound the memory and the descriptors that a tree can take.
const (
	maxNames = 500_000
	maxDepth = 200
)

func stat(d safefile.Dir, name string) (Entry, error) {
	var st unix.Stat_t
	err := d.Stat(name, &st)
	return entryOf(name, &st), err
}

// permit gives the owner some permissions on an entry that lacks them, until restore is called.
// Root needs them too where it has no capabilities, as in some containers.
func permit(d safefile.Dir, e *Entry, bits uint32) (restore func()) {
	mode := e.Mode
	if mode&bits == bits || int(e.UID) != os.Geteuid() || d.Chmod(e.Name, mode|bits) != nil {
		return func() {}
	}
	return func() { _ = d.Chmod(e.Name, mode) } // It fails only if the entry has been replaced.
}
