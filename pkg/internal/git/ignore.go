package git

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Ignored reports whether the work tree's .gitignore files ignore a file, which is
// named from root. It reads no other list of exclusions, and where it is unsure it says no.
func Ignored(root, name string) bool {
	parts := strings.Split(name, "/")
	if slices.Contains(parts, ".git") { // Git adds nothing under that name.
		return true
	}
	lists := make([]string, len(parts))
	for end := range parts {
		data, _ := safefile.Read(filepath.Join(root, path.Join(parts[:end]...), ".gitignore"), maxFileSize) // Most directories have none.
		lists[end] = string(data)
		ignored := false
		for start := range end + 1 {
			ignored = applyIgnores(lists[start], path.Join(parts[start:end+1]...), end < len(parts)-1, ignored)
		}
		if ignored { // Nothing in an ignored directory can be included again.
			return true
		}
	}
	return false
}

// applyIgnores returns the verdict of the last pattern that matches, or else the earlier one.
func applyIgnores(list, name string, isDir, ignored bool) bool {
	for line := range strings.Lines(list) {
		pattern, negated := strings.CutPrefix(strings.TrimRight(line, " \r\n"), "!")
		pattern, onlyDirs := strings.CutSuffix(pattern, "/")
		if strings.HasPrefix(line, "#") || (onlyDirs && !isDir) {
			continue
		}
		if base, anywhere := strings.CutPrefix(pattern, "**/"); anywhere && !strings.Contains(base, "/") {
			pattern = base
		}
		subject := name
		if !strings.Contains(pattern, "/") {
			subject = path.Base(name)
		}
		matches, err := path.Match(strings.TrimPrefix(pattern, "/"), subject)
		switch unsure := err != nil || strings.Contains(pattern, "**") || strings.Contains(pattern, "["); {
		case unsure:
			ignored = ignored && !negated
		case matches:
			ignored = !negated
		}
	}
	return ignored
}
