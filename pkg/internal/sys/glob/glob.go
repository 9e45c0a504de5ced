// Package glob expands the path patterns in other programs' settings.
package glob

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
)

// MaxDirectories keeps a pattern for a whole disk from stalling its caller.
const MaxDirectories = 100_000

// errTooWide is the error for a pattern that reaches too many directories.
var errTooWide = errors.New("the pattern reaches too many directories to search")

// Quote returns the pattern that matches only a path.
func Quote(path string) string { return fnmatch.Quote(path) }

// Join returns the pattern for a pattern that is relative to a directory.
func Join(dir, pattern string) string { return filepath.Join(Quote(dir), pattern) }

// Split takes apart an absolute pattern that has wildcards only in its last name, or in a ** before that.
// It returns the directory, and the pattern from there on. For any other pattern both are "".
func Split(pattern string) (dir, names string) {
	pattern = filepath.Clean(strings.TrimSuffix(pattern, "/**") + "/")
	dir, names = filepath.Dir(pattern), filepath.Base(pattern)
	if filepath.Base(dir) == "**" {
		dir, names = filepath.Dir(dir), "**/"+names
	}
	dir, inDir := unquote(dir)
	if _, inNames := unquote(names); inDir >= 0 || inNames < 0 || !strings.ContainsAny(names[inNames:], "*?") {
		return "", ""
	}
	return dir, names
}

// Expand returns the paths that an absolute pattern matches. A pattern that ends in /** stands for
// its directory. A pattern without a wildcard stands for its path, even if that does not exist.
func Expand(pattern string) ([]string, error) {
	pattern = filepath.Clean(strings.TrimSuffix(pattern, "/**") + "/")
	literal, wildcard := unquote(pattern)
	// A name such as [id] is meant as it is, if something has it.
	if _, err := os.Lstat(literal); wildcard < 0 || (err == nil && !strings.Contains(pattern[wildcard:], "*")) {
		return []string{literal}, nil
	}
	slash := strings.LastIndexByte(pattern[:wildcard], '/') + 1
	base, _ := unquote(pattern[:slash])
	if !doublestar.ValidatePattern(pattern[slash:]) {
		return nil, doublestar.ErrBadPattern
	}
	tree := &boundedFS{FS: os.DirFS(base)}
	matches, err := doublestar.Glob(tree, pattern[slash:], doublestar.WithNoFollow())
	if tree.listed > MaxDirectories {
		return nil, errTooWide
	}
	for i, match := range matches {
		matches[i] = filepath.Join(base, match)
	}
	return matches, err
}

// unquote undoes Quote. It also returns the index of the pattern's first wildcard, or -1.
func unquote(pattern string) (path string, wildcard int) {
	var text []byte
	wildcard = -1
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		} else if wildcard < 0 && strings.IndexByte("*?[{", pattern[i]) >= 0 {
			wildcard = i
		}
		text = append(text, pattern[i])
	}
	return string(text), wildcard
}

// boundedFS lists only so many directories.
type boundedFS struct {
	fs.FS
	listed int
}

func (b *boundedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	b.listed++
	if b.listed > MaxDirectories {
		return nil, errTooWide
	}
	return fs.ReadDir(b.FS, name)
}

// Stat opens nothing, since opening a pipe would block.
func (b *boundedFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(b.FS, name) }
