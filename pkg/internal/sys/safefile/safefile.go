// Package safefile is the one place that opens files through no symlink. It reads and writes
// them so that a reader never sees half of one, and a hostile one cannot stall or flood the reader.
package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Write replaces a file with a complete new one, or leaves it as it was.
func Write(name string, data []byte, mode fs.FileMode) error {
	tmp, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name)+".*")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	err = errors.Join(err, tmp.Chmod(mode), tmp.Close())
	if err == nil {
		err = os.Rename(tmp.Name(), name)
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
	}
	return err
}

// Create makes a private file, and fails with fs.ErrExist if anything has the name.
func Create(name, content string) error { return workingDir.CreateWith(name, []byte(content)) }

// Open opens a regular file for reading. It neither follows a symlink at the end
// of name nor waits on a FIFO.
func Open(name string) (*os.File, error) { return workingDir.Open(name, unix.O_RDONLY) }

// OpenFileOrDir is Open, but opens a directory too.
func OpenFileOrDir(name string) (*os.File, error) { return workingDir.OpenFileOrDir(name) }

// OpenRoot is [os.OpenRoot], which alone would follow a symlink at the end of dir, and wait on a FIFO.
func OpenRoot(dir string) (*os.Root, error) {
	root, err := os.OpenRoot(dir + "/.")
	if err != nil {
		return nil, err
	}
	opened, _ := root.Stat(".") // Without either status the two are not the same.
	named, _ := os.Lstat(dir)
	if !os.SameFile(opened, named) {
		_ = root.Close()
		return nil, describe(dir, unix.ENOTDIR)
	}
	return root, nil
}

// Read returns the content of a file, as [Open] finds it, of at most limit bytes.
func Read(name string, limit int64) ([]byte, error) { return workingDir.Read(name, limit) }

// ReadLinked is Read for a file that may be a symlink, as users link their settings from a dotfiles directory.
func ReadLinked(name string, limit int64) ([]byte, error) {
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	return Read(target, limit)
}

// OpenReal is [Open] for a path that has no symlink in any part.
func OpenReal(path string) (*os.File, error) {
	dir, err := OpenRealDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Open(filepath.Base(path), unix.O_RDONLY)
}

// ReadReal is [Read] for a path that has no symlink in any part.
func ReadReal(path string, limit int64) ([]byte, error) {
	dir, err := OpenRealDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Read(filepath.Base(path), limit)
}

// Owner returns the uid of the user who owns a file.
func Owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// Lock waits for an exclusive lock on a directory. Closing the result, or dying, releases it.
func Lock(dir string) (io.Closer, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX)
		switch {
		case err == nil:
			return f, nil
		case !errors.Is(err, unix.EINTR):
			_ = f.Close()
			return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
		}
	}
}

// RemoveAll removes a tree even where its directories have been made read-only,
// as Go's module cache is.
func RemoveAll(dir string) error {
	if err := os.RemoveAll(dir); err == nil {
		return nil
	}
	// The root keeps a directory that is swapped for a symlink from leading outside.
	if root, err := OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(p string, d fs.DirEntry, _ error) error {
			if d != nil && d.IsDir() {
				_ = root.Chmod(p, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(dir)
}
