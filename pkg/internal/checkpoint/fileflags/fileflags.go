// Package fileflags reads and changes the flags that macOS keeps for a file, as chflags(2) describes them.
package fileflags

import "golang.org/x/sys/unix"

// The flags, as sys/stat.h has them.
const (
	// Locks are UF_IMMUTABLE and UF_APPEND. The owner can set them, and either keeps a file from being replaced or removed.
	Locks = 0x2 | 0x4
	// Dataless is SF_DATALESS. The content is only in iCloud Drive or the like, and reading it downloads it.
	Dataless = 0x40000000
)

// Tests replace these, since no file has any flags on Linux.
var (
	// Of returns a file's flags.
	Of = of
	// Set changes those of an open file.
	Set = set
)

// Unlock clears the Locks of an open file until relock is called. It keeps the other flags, one of which says that the content is compressed.
func Unlock(fd int) (relock func()) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return func() {}
	}
	flags := Of(&st)
	if flags&Locks == 0 || Set(fd, flags&^Locks) != nil {
		return func() {}
	}
	return func() { _ = Set(fd, flags) } // It fails only if the file has gone.
}
