package vault

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// sharedFiles is a directory that the session reads.
type sharedFiles string

// replace puts what create has made in the place of a name, in one step.
func (s sharedFiles) replace(name string, create func(dir *os.Root, temporary string) error) error {
	dir, err := safefile.OpenRoot(string(s))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	temporary := name + ".new"
	_ = dir.Remove(temporary) // It is there only after a failure.
	_ = dir.MkdirAll(filepath.Dir(name), 0o700)
	if err := create(dir, temporary); err != nil {
		return err
	}
	return dir.Rename(temporary, name)
}

func (s sharedFiles) write(name string, content []byte, mode fs.FileMode) error {
	return s.replace(name, func(dir *os.Root, temporary string) error {
		f, err := dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = f.Write(content)
		return errors.Join(err, f.Close())
	})
}

func (s sharedFiles) link(name, target string) error {
	return s.replace(name, func(dir *os.Root, temporary string) error { return dir.Symlink(target, temporary) })
}
