package layers

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// cloneFile makes a file that shares another's blocks, and has its mode and times.
func cloneFile(from, to string, info fs.FileInfo) error {
	source, err := safefile.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	clone, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlFileClone(int(clone.Fd()), int(source.Fd())), clone.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}
