package checkpoint

import (
	"crypto/sha256"
	"hash/maphash"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	maxIgnoreSize = 256 << 10
	// alwaysIgnored holds where no rule says otherwise, so also without a repository.
	alwaysIgnored = "node_modules/\n.venv/\n__pycache__/\n"
)

func baseRules(dir string) *git.Ignore {
	var none *git.Ignore
	return none.With(dir, func() []byte { return []byte(alwaysIgnored) })
}

// outerRules returns the rules that come from outside the project, and their hash.
func (s Scope) outerRules() (*git.Ignore, objects.ID) {
	rules := baseRules(s.Project())
	hash := sha256.New()
	hash.Write([]byte(alwaysIgnored))
	add := func(dir, file string) {
		data, _ := safefile.ReadLinked(file, maxIgnoreSize) // Most of these files do not exist.
		hash.Write(append(data, 0))
		rules = rules.With(dir, func() []byte { return data })
	}
	for _, file := range s.Excludes {
		add(s.Repository, file)
	}
	for dir := s.Repository; dir != s.Project() && within(s.Project(), dir); {
		add(dir, filepath.Join(dir, git.IgnoreFile))
		name, _, _ := strings.Cut(s.Project()[len(dir)+1:], "/")
		dir = filepath.Join(dir, name)
	}
	return rules, objects.ID(hash.Sum(nil))
}

// Ignoring says which paths the rules in a checkpoint ignore. It is not safe for concurrent use.
type Ignoring struct {
	store *Store
	at    *Checkpoint
	// rules has those for the entries of each directory.
	rules map[string]*git.Ignore
}

// Ignoring returns that of a checkpoint's project.
func (s *Store) Ignoring(c *Checkpoint) Ignoring { return Ignoring{s, c, map[string]*git.Ignore{}} }

// Outermost returns the outermost ignored path at or above a path, within its repository, or "".
// output is true if that is a directory which only tools make.
func (ig Ignoring) Outermost(path string, isDir bool) (ignored string, output bool) {
	dir := filepath.Dir(path)
	if !ig.isTop(dir) {
		if ignored, output := ig.Outermost(dir, true); ignored != "" {
			return ignored, output
		}
	}
	if !ig.in(dir).Matches(path, isDir) {
		return "", false
	}
	return path, isDir && (slices.Contains(toolDirs, filepath.Base(path)) || ig.store.finder.read(ig.at, path+"/"+cacheTag) != nil)
}

func (ig Ignoring) isTop(dir string) bool {
	e, _ := ig.store.Find(ig.at, dir+"/"+dotGit) // A damaged store fails the comparison too.
	return dir == ig.at.Project() || (e != nil && e.Name == dotGit)
}

func (ig Ignoring) in(dir string) *git.Ignore {
	if ig.rules[dir] == nil {
		rules := baseRules(dir)
		if dir == ig.at.Project() {
			rules, _ = ig.at.outerRules()
		} else if !ig.isTop(dir) {
			rules = ig.in(filepath.Dir(dir))
		}
		ig.rules[dir] = rules.With(dir, func() []byte { return ig.store.finder.read(ig.at, dir+"/"+git.IgnoreFile) })
	}
	return ig.rules[dir]
}

// trackedFunc reports whether git tracks a file, or any file in a directory.
type trackedFunc func(path string) bool

// trackedIn reads the index of a work tree when it is first asked. It keeps only hashes of the names, to save memory.
func trackedIn(root string) trackedFunc {
	seed := maphash.MakeSeed()
	names := sync.OnceValue(func() []uint64 {
		var hashes []uint64
		last := ""
		_ = git.At(root).Tracked(func(name string) { // Without an index nothing is tracked.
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
