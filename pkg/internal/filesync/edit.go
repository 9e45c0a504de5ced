package filesync

import (
	"cmp"
	"io/fs"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Edit changes an existing text file, which it reads once it holds the file's lock. The path has no symlinks.
// It overwrites the file, for the reason that [Spec.InPlace] gives.
func Edit(path string, lock Lock, change func([]byte) ([]byte, error)) error {
	f, err := openFile(path, safefile.OpenRealDir)
	if err != nil {
		return err
	}
	defer f.close()
	release, err := lock.Acquire()
	if err != nil {
		return err
	}
	defer release()
	f.refresh()
	if f.content == nil {
		return cmp.Or(f.err, fs.ErrNotExist)
	}
	changed, err := change(f.content)
	if err != nil {
		return err
	}
	return f.overwrite(changed)
}
