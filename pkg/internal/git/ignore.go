package git

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// IgnoreFile is the name of a directory's own list of ignored files.
const IgnoreFile = ".gitignore"

// Ignore is the lists of ignored files that apply in a directory. A nil one ignores nothing. It is safe for concurrent use.
type Ignore struct {
	weaker   *Ignore
	dir      string
	patterns func() []ignorePattern
}

type ignorePattern struct {
	glob
	// anchored is false if the pattern is for a file's own name, at any depth.
	anchored, negated, onlyDirs bool
}

// With adds a stronger list, which applies below a directory. It is read when it is first needed.
func (ig *Ignore) With(dir string, read func() []byte) *Ignore {
	return &Ignore{ig, strings.TrimSuffix(dir, "/") + "/", sync.OnceValue(func() []ignorePattern { return parseIgnore(string(read())) })}
}

// Matches reports whether the last pattern that matches a path ignores it. It does not look at the directories above the path.
func (ig *Ignore) Matches(path string, isDir bool) bool {
	for ; ig != nil; ig = ig.weaker {
		name, below := strings.CutPrefix(path, ig.dir)
		if !below {
			continue
		}
		names := strings.Split(name, "/")
		for _, p := range slices.Backward(ig.patterns()) {
			subject := names
			if !p.anchored {
				subject = names[len(names)-1:]
			}
			if (isDir || !p.onlyDirs) && p.matches(subject) {
				return !p.negated
			}
		}
	}
	return false
}

func parseIgnore(list string) (patterns []ignorePattern) {
	for line := range strings.SplitSeq(strings.TrimPrefix(list, byteOrderMark), "\n") {
		line = trimSpaces(beforeNUL(strings.TrimSuffix(line, "\r")))
		if line == "" || line[0] == '#' {
			continue
		}
		var p ignorePattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.onlyDirs = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.glob = compileGlob(strings.TrimPrefix(line, "/"))
		patterns = append(patterns, p)
	}
	return patterns
}

// trimSpaces removes the spaces at the end of a line, but for one that is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	return line[:min(len(line), len(trimmed)+backslashes%2)]
}

// Ignored reports whether a work tree's own .gitignore files ignore a file below its root. A directory's path ends in a slash.
func Ignored(root, file string) bool {
	file, isDir := strings.CutSuffix(file, "/")
	names := strings.Split(strings.TrimPrefix(file, root+"/"), "/")
	var rules *Ignore
	at := root
	for i, name := range names {
		list := readSmall(filepath.Join(at, IgnoreFile))
		rules = rules.With(at, func() []byte { return list })
		at = filepath.Join(at, name)
		// Git adds nothing under the name .git, and includes nothing again that is in an ignored directory.
		if name == DotGit || rules.Matches(at, isDir || i < len(names)-1) {
			return true
		}
	}
	return false
}
