// Package spelling finds how a volume spells a name. The usual volume of a Mac finds a
// file by a name in any case and Unicode form, while nd7 compares and hashes paths as text.
package spelling

import (
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Volume returns the name that a file system has for the entry at a path, or "". It follows no symlink at the end.
type Volume func(path string) string

// Correct returns a path with its last name as the volume spells it. A nil Volume changes nothing.
func (v Volume) Correct(path string) string {
	if v == nil {
		return path
	}
	dir, typed := filepath.Split(path)
	// The answer can also be the name of a mounted volume, or of another hard link.
	if stored := v(path); Same(stored, typed) {
		return dir + stored
	}
	return path
}

// Same reports whether two names or paths differ at most in case and Unicode form.
func Same(a, b string) bool { return strings.EqualFold(norm.NFD.String(a), norm.NFD.String(b)) }
