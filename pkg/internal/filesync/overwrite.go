package filesync

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// overwrite gives an existing text file new content and keeps its inode. Like
// replace, it fails with errBusy if the file has changed since it was read.
func (f *file) overwrite(data []byte) error {
	if same(data, f.content) {
		return nil
	}
	fd, err := unix.Openat(f.fd(), f.name(), unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	opened := os.NewFile(uintptr(fd), f.path)
	defer opened.Close()
	if f.stat(f.name()) != f.version {
		return errBusy
	}
	if err := writeOver(opened, data, len(f.content)); err != nil {
		return errors.Join(err, writeOver(opened, f.content, 0))
	}
	// The writer that replaced the file meanwhile may not have seen this change.
	written := f.stat(f.name())
	if written.inode != f.version.inode {
		return errBusy
	}
	f.content = data
	f.version = written
	return nil
}

// writeOver covers the old content with one write, padded with empty lines, so that the file is never empty or cut short.
func writeOver(file *os.File, data []byte, oldSize int) error {
	padding := bytes.Repeat([]byte("\n"), max(0, oldSize-len(data)))
	if _, err := file.WriteAt(slices.Concat(data, padding), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}
