package safefile

import (
	"io/fs"
	"os"
)

// Existing returns an entry for each of some paths that exists. It reads no directory.
func Existing(paths []string) (entries []fs.DirEntry) {
	for _, name := range paths {
		if info, err := os.Lstat(name); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	return entries
}

// Exists reports whether there is anything at a path, even a symlink that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsRegular reports whether a path is itself a regular file, and no symlink to one.
func IsRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}
