package checkpoint

import (
	"crypto/sha256"
	"hash/maphash"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	ignoreFileName = ".gitignore"
	maxIgnoreSize  = 256 << 10
	// alwaysIgnored holds where no rule says otherwise, so also without a repository.
	alwaysIgnored = "node_modules/\n.venv/\n__pycache__/\n"
)

// ignoreRules returns the patterns that apply in a directory, the weakest first. They are parsed only if they are needed.
type ignoreRules func() []gitignore.Pattern

func noRules() []gitignore.Pattern { return nil }

func components(path string) []string { return strings.Split(path[1:], "/") }

// with adds the patterns of a file, which apply below a directory.
func (r ignoreRules) with(dir string, read func() []byte) ignoreRules {
	return sync.OnceValue(func() []gitignore.Pattern {
		patterns := slices.Clip(r())
		for line := range strings.Lines(strings.TrimPrefix(string(read()), "\ufeff")) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, components(dir)))
			}
		}
		return patterns
	})
}

func (r ignoreRules) match(path string, isDir bool) bool {
	return gitignore.NewMatcher(r()).Match(components(path), isDir)
}

func baseRules(dir string) ignoreRules {
	return ignoreRules(noRules).with(dir, func() []byte { return []byte(alwaysIgnored) })
}

// outerRules returns the rules that come from outside the project, and their hash.
func (s Scope) outerRules() (ignoreRules, objects.ID) {
	rules := baseRules(s.Project())
	hash := sha256.New()
	add := func(dir, file string) {
		data, _ := safefile.Read(file, maxIgnoreSize) // Most of these files do not exist.
		hash.Write(append(data, 0))
		rules = rules.with(dir, func() []byte { return data })
	}
	for _, file := range s.Excludes {
		add(s.Repository, file)
	}
	for dir := s.Repository; dir != s.Project() && within(s.Project(), dir); {
		add(dir, filepath.Join(dir, ignoreFileName))
		dir = filepath.Join(dir, components(s.Project()[len(dir):])[0])
	}
	return rules, objects.ID(hash.Sum(nil))
}

// trackedFunc reports whether git tracks a file, or any file in a directory.
type trackedFunc func(path string) bool

// trackedIn reads the index of a work tree when it is first asked. It keeps only hashes of the names, to save memory.
func trackedIn(root string) trackedFunc {
	seed := maphash.MakeSeed()
	names := sync.OnceValue(func() []uint64 {
		var hashes []uint64
		last := ""
		_ = git.Tracked(root, func(name string) { // Without an index nothing is tracked.
			hashes = append(hashes, maphash.String(seed, name))
			for dir := path.Dir(name); dir != "." && dir != "/" && !within(last, dir); dir = path.Dir(dir) {
				hashes = append(hashes, maphash.String(seed, dir))
			}
			last = name
		})
		slices.Sort(hashes)
		return hashes
	})
	return func(path string) bool {
		name, ok := strings.CutPrefix(path, root+"/")
		if !ok || root == "" {
			return false
		}
		_, found := slices.BinarySearch(names(), maphash.String(seed, name))
		return found
	}
}
