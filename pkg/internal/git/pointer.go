package git

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// A pointer is a file that holds a path: a work tree's .git, or the commondir or gitdir in a git directory.

// DotGit is the name of a work tree's git directory, or of the pointer to it.
const DotGit = ".git"

// CommonDirFile leads git from a git directory to the one that has its config and hooks.
const CommonDirFile = "commondir"

// pointerText returns the path in a pointer as it is written, or "".
func pointerText(file string, content []byte) string {
	text := beforeNUL(strings.TrimRight(string(content), "\r\n"))
	if filepath.Base(file) != DotGit {
		return text
	}
	if path, ok := strings.CutPrefix(text, "gitdir: "); ok {
		return path
	}
	return ""
}

// PointerText returns the path in a .git file or symlink as it is written, or "".
func PointerText(file string) string {
	link, _ := os.Readlink(file) // It may be a file.
	return cmp.Or(link, pointerText(file, readSmall(file)))
}

// ParsePointer returns the path to which a file with some content points, or "". It resolves no symlink.
func ParsePointer(file string, content []byte) string {
	return absolute(filepath.Dir(file), pointerText(file, content))
}

// Target returns the path to which a .git leads, by its content or as a symlink, or "".
// plain is false if that may be wrong, because it has a ".." after a name. Git writes no such path.
func Target(file string, content []byte, link string) (path string, plain bool) {
	text := cmp.Or(link, pointerText(file, content))
	return absolute(filepath.Dir(file), text), filepath.Clean(text) == strings.TrimSuffix(strings.TrimPrefix(text, "./"), "/")
}

// IsOrdinaryCommonDir reports whether a commondir is one that git writes for a linked work tree.
func IsOrdinaryCommonDir(file string, content []byte) bool {
	dir, text := filepath.Dir(file), pointerText(file, content)
	return IsLinked(dir) && (text == "../.." || text == commonDir(dir))
}

// Pointer is [ParsePointer] with the content that the file has now.
func Pointer(file string) string { return ParsePointer(file, readSmall(file)) }

// MovedPointer is [Pointer] for the .git of a work tree that git knows as root, and that nd7 finds at another path.
func MovedPointer(root, foundAt string) string {
	return ParsePointer(filepath.Join(root, DotGit), readSmall(filepath.Join(foundAt, DotGit)))
}

// follow returns the real path to which a file points, or "" if nothing is there.
func follow(file string) string {
	text := pointerText(file, readSmall(file))
	if text == "" {
		return ""
	}
	return safefile.Resolve(filepath.Dir(file), text)
}

// SymbolicRef returns the ref that the content of a HEAD names, or "".
func SymbolicRef(head []byte) string {
	if name, ok := strings.CutPrefix(string(head), "ref:"); ok {
		return strings.TrimSpace(name)
	}
	return ""
}

// readSmall returns nothing for what cannot be read, as most files that git looks for do not exist.
func readSmall(file string) []byte {
	data, _ := safefile.Read(file, maxFileSize)
	return data
}

// absolute takes a relative path to be in dir. It leaves an empty one empty.
func absolute(dir, path string) string {
	switch {
	case path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
