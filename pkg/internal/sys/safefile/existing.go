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
