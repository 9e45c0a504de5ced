package git

import (
	"cmp"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// maxSearchedPath leaves room for the names of a repository's files. A longer path cannot be opened at once.
const maxSearchedPath = unix.PathMax - 64

// Search finds the repositories below some directories, at any depth. It has no limit that a session
// could exceed. It lists a directory again only if that has changed, and so a second search costs one lstat for each.
type Search struct {
	// names are further entries to look for, and cache is the file that keeps the listings.
	names []string
	cache string
	// roots has what has been searched, and earlier what the cache has.
	roots, earlier map[string]*directory
	// listings counts the directories that have been listed.
	listings atomic.Int64
}

// Found is the result of a search. Each list is sorted.
type Found struct {
	// WorkTrees have something with the name .git, and GitDirs are the directories that git may take for a git directory.
	WorkTrees, GitDirs []string
	// Named are the directories that have one of the search's names.
	Named []string
	// Unsearched are the directories that are too deep, and those of other users that git can enter and nd7 cannot list.
	Unsearched []string
	// Directories counts those that were searched.
	Directories int64
}

// directory is what a search remembers.
type directory struct {
	Path string
	// Listed is the version that the rest describes. It is zero if a change could have left that as it is.
	Listed safefile.Version
	Inner  []*directory
	// Candidate is true if it has an entry that the file system may take for .git or HEAD.
	Candidate bool
	// Named is true if it has one of the search's names.
	Named bool
}

// pass is one search.
type pass struct {
	*Search
	skip  func(dir string) bool
	began time.Time
	// first is true below a root that is new.
	first bool
	// workers has room for each further goroutine.
	workers chan struct{}

	visited atomic.Int64

	mu sync.Mutex
	Found
}

// Below searches some real paths. It follows no symlink, and does not enter what skip accepts, unless that is one of the roots.
func (s *Search) Below(roots []string, skip func(dir string) bool) Found {
	if s.roots == nil {
		s.roots = map[string]*directory{}
	}
	p := &pass{Search: s, skip: skip, began: time.Now(), workers: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))}
	for _, root := range roots {
		p.first = s.roots[root] == nil
		if p.first {
			s.roots[root] = cmp.Or(s.earlier[root], &directory{Path: root})
		}
		p.visit(s.roots[root])
	}
	for _, list := range []*[]string{&p.WorkTrees, &p.GitDirs, &p.Named, &p.Unsearched} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	p.Directories = p.visited.Load()
	return p.Found
}

func (p *pass) add(list *[]string, dir string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, dir)
}

// visit reports whether there is a repository at or below a directory.
func (p *pass) visit(d *directory) (found bool) {
	var st unix.Stat_t
	if len(d.Path) > maxSearchedPath {
		p.add(&p.Unsearched, d.Path)
		return false
	}
	if unix.Lstat(d.Path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return false
	}
	version := safefile.VersionOf(&st)
	const enter, list = 0o100, 0o400
	if version.Mode&enter == 0 && (p.first || (version == d.Listed && d.Inner == nil)) {
		*d = directory{Path: d.Path, Listed: version} // The user has closed it, and nothing in it can change until its mode does.
		return false
	}
	if version.Mode&(enter|list) != enter|list && safefile.Chmod(d.Path, uint32(st.Mode)|enter|list) == nil { //nolint:unconvert,nolintlint // It has 16 bits on macOS.
		defer func() {
			if !found { // A repository must stay open to be compared.
				_ = safefile.Chmod(d.Path, uint32(st.Mode)) //nolint:unconvert,nolintlint // As above.
			}
		}()
	}
	if version != d.Listed {
		p.list(d, version)
	}
	found = p.classify(d)
	return p.visitAll(d.Inner) || found
}

func (p *pass) visitAll(dirs []*directory) bool {
	if len(dirs) == 0 {
		return false
	}
	p.visited.Add(int64(len(dirs)))
	var wait sync.WaitGroup
	found := make([]bool, len(dirs))
	for i, d := range dirs {
		if p.skip(d.Path) {
			continue
		}
		// A goroutine costs more than the lstat of a directory that has no others in it.
		if d.Inner != nil || d.Listed == (safefile.Version{}) {
			select {
			case p.workers <- struct{}{}:
				wait.Go(func() {
					found[i] = p.visit(d)
					<-p.workers
				})
				continue
			default:
			}
		}
		found[i] = p.visit(d)
	}
	wait.Wait()
	return slices.Contains(found, true)
}

func (p *pass) list(d *directory, version safefile.Version) {
	before := map[string]*directory{}
	for _, inner := range d.Inner {
		before[inner.Path] = inner
	}
	*d = directory{Path: d.Path}
	p.listings.Add(1)
	entries, err := safefile.ReadDir(d.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && unix.Access(d.Path, unix.X_OK) == nil {
		p.add(&p.Unsearched, d.Path)
	}
	if err == nil && version.SettledAt(p.began) {
		d.Listed = version
	}
	for _, e := range entries {
		d.Candidate = d.Candidate || mayBe(e.Name(), DotGit) || mayBe(e.Name(), "HEAD")
		d.Named = d.Named || slices.ContainsFunc(p.names, func(name string) bool { return len(name) == len(e.Name()) && strings.EqualFold(name, e.Name()) })
		if !e.IsDir() {
			continue
		}
		path := strings.TrimSuffix(d.Path, "/") + "/" + e.Name()
		if before[path] == nil {
			before[path] = &directory{Path: path}
		}
		d.Inner = append(d.Inner, before[path])
	}
}

// mayBe reports whether a file system may take one name for another. A Mac's ignores case, and HFS+ some invisible characters too.
func mayBe(name, other string) bool {
	if len(name) <= len(other) {
		return strings.EqualFold(name, other)
	}
	return strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) })
}

// classify asks the file system, and so finds what git finds.
func (p *pass) classify(d *directory) (found bool) {
	if d.Named {
		p.add(&p.Named, d.Path)
	}
	if !d.Candidate {
		return false
	}
	if has(d.Path, DotGit) {
		p.add(&p.WorkTrees, d.Path)
		found = true
		// It counts before it is complete, since the next session protects it as it is.
		if repo := At(d.Path); repo.GitDir == repo.dotGit() {
			p.add(&p.GitDirs, repo.GitDir)
		}
	}
	if isGitDir(d.Path) || (hasHead(d.Path) && has(d.Path, CommonDirFile)) {
		p.add(&p.GitDirs, d.Path)
		found = true
	}
	return found
}
