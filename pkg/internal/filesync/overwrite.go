package filesync

import (
	"bytes"
	"errors"
	"os"
	"slices"
)

// overwrite gives an existing text file new content and keeps its inode. Like
// replace, it fails with errBusy if the file has changed since it was read.
func (f *file) overwrite(data []byte) error {
	if same(data, f.content) {
		return nil
	}
	opened, err := f.dir.Open(f.name(), os.O_WRONLY)
	if err != nil {
		return err
	}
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
