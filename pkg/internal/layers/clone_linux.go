package layers

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// cloneTree makes a directory whose files share their blocks with those of another. It follows no symlink.
func cloneTree(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
	case info.IsDir():
		err = cloneDir(from, to)
	case info.Mode().IsRegular():
		err = cloneFile(from, to)
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(from)
		return errors.Join(err, os.Symlink(target, to))
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(to, info.Mode().Perm()), os.Chtimes(to, time.Time{}, info.ModTime()))
}

func cloneDir(from, to string) error {
	entries, err := os.ReadDir(from)
	if err := errors.Join(err, os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	for _, e := range entries {
		// The user's own tool may be removing its temporary files.
		if err := cloneTree(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func cloneFile(from, to string) error {
	source, err := safefile.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	clone, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlFileClone(int(clone.Fd()), int(source.Fd())), clone.Close())
}
