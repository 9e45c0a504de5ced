package layers

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// cloneFile makes a file that shares another's blocks, and has its mode and times.
func cloneFile(from, to string, _ fs.FileInfo) error {
	return unix.Clonefile(from, to, unix.CLONE_NOFOLLOW)
}
