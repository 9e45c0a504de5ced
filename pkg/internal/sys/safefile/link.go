package safefile

import (
	"os"
	"path/filepath"
)

// LinkTarget returns the real path of the regular file that a symlink names, or of
// the file that it would name if that existed. It follows no second symlink at the end.
func LinkTarget(link string) (string, bool) {
	target, err := os.Readlink(link)
	if err != nil {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(link) + "/" + target
	}
	dir, name := filepath.Split(target)
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return "", false
	}
	target = filepath.Join(dir, name)
	info, err := os.Lstat(target)
	return target, err != nil || info.Mode().IsRegular()
}

// Resolve returns the real path of a name, which may be relative to a directory. It returns "" for one that does not exist.
func Resolve(from, name string) string {
	if !filepath.IsAbs(name) {
		name = from + "/" + name
	}
	resolved, _ := filepath.EvalSymlinks(name)
	return resolved
}
