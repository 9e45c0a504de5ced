// Package glob expands the path patterns in other programs' settings.
package glob

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	special = `*?[]{}\`
	// maxDirectories keeps a pattern for a whole disk from stalling its caller.
	maxDirectories = 100_000
)

// ErrTooWide is the error for a pattern that reaches too many directories.
var ErrTooWide = errors.New("the pattern reaches too many directories to search")

// Quote returns the pattern that matches only a path.
func Quote(path string) string {
	var quoted strings.Builder
	for i := range len(path) {
		if strings.IndexByte(special, path[i]) >= 0 {
			quoted.WriteByte('\\')
		}
		quoted.WriteByte(path[i])
	}
	return quoted.String()
}

// Join returns the pattern for a pattern that is relative to a directory.
func Join(dir, pattern string) string { return filepath.Join(Quote(dir), pattern) }

// Expand returns the paths that an absolute pattern matches. A pattern that ends in /** stands for
// its directory. A pattern without a wildcard stands for its path, even if that does not exist.
func Expand(pattern string) ([]string, error) {
	pattern = filepath.Clean(strings.TrimSuffix(pattern, "/**") + "/")
	// A name such as [id] is more likely meant as it is, if something has it.
	if _, err := os.Lstat(pattern); err == nil && !strings.Contains(pattern, "*") {
		return []string{pattern}, nil
	}
	if !doublestar.ValidatePattern(pattern) {
		return nil, doublestar.ErrBadPattern
	}
	// With a last part that is a wildcard, the base is all that has none.
	base, rest := doublestar.SplitPattern(strings.TrimSuffix(pattern, "/") + "/*")
	if rest == "*" {
		return []string{base}, nil
	}
	tree := &boundedFS{FS: os.DirFS(base)}
	matches, err := doublestar.Glob(tree, strings.TrimSuffix(rest, "/*"), doublestar.WithNoFollow())
	if tree.listed > maxDirectories {
		return nil, ErrTooWide
	}
	for i, match := range matches {
		matches[i] = filepath.Join(base, match)
	}
	return matches, err
}

// boundedFS lists only so many directories.
type boundedFS struct {
	fs.FS
	listed int
}

func (b *boundedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	b.listed++
	if b.listed > maxDirectories {
		return nil, ErrTooWide
	}
	return fs.ReadDir(b.FS, name)
}

// Stat opens nothing, since opening a pipe would block.
func (b *boundedFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(b.FS, name) }
