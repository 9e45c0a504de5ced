package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// ScanOptions describes a scan.
type ScanOptions struct {
	Scope Scope
	// Base is nil, or the checkpoint that the result will be compared with. What that
	// holds is not skipped for being ignored, so a new ignore rule hides no change.
	Base *Checkpoint
	// Limit is the size that the store may grow to. A file that does not fit is skipped, or with Whole fails the scan.
	Limit int64
	Whole bool
	// Background uses one core, and does not change a mode in order to read a file.
	Background bool
	// Files, unless it is nil, counts the files as they are read.
	Files *atomic.Int64
}

// ErrNoRoom means that a whole checkpoint does not fit.
var ErrNoRoom = errors.New("the checkpoint does not fit")

// scanner reads a project into the store.
type scanner struct {
	ScanOptions
	ctx   context.Context
	fail  context.CancelCauseFunc
	store *Store
	// cached is when the checkpoint whose trees serve as the cache was begun.
	cached int64
	// workers has room for each further goroutine that may read a directory.
	workers chan struct{}
	// measuring is true if sizes are only added to measured, and nothing is read or stored.
	measuring bool
	measured  atomic.Int64

	// modes is locked while a file's mode is changed, so that no worker records that mode for another hard link to the file.
	modes sync.RWMutex

	mu     sync.Mutex
	result *Checkpoint
}

// place is what holds for the entries of one directory.
type place struct {
	path  string
	depth int
	rules *git.Ignore
	// rulesChanged is false if the cached trees were made under the same rules.
	rulesChanged bool
	// ignored is true in an ignored directory, and large in one that is held only for the sake of some of its files.
	ignored, large bool
	// gitDir is the git directory at or above the path, or "".
	gitDir  string
	tracked trackedFunc
}

// Scan stores the present state of a project. The result is not in the list until it is saved.
func (s *Store) Scan(ctx context.Context, o ScanOptions) (*Checkpoint, error) {
	o.Limit = min(o.Limit, s.Size()+spareDisk(s.dir))
	previous := s.latest()
	if s.objects.Damaged {
		previous = nil
	}
	if previous == nil && o.Whole { // This finds a project that is too large before any of it is read.
		measure := &scanner{ScanOptions: o, store: s, measuring: true}
		measure.Files = nil
		if _, err := measure.run(ctx, nil); err != nil {
			return nil, err
		}
	}
	c, err := (&scanner{ScanOptions: o, store: s}).run(ctx, previous)
	if err != nil {
		return nil, err
	}
	return c, s.objects.Flush()
}

// spareDisk returns how much can be written without filling the disk.
func spareDisk(dir string) int64 {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil || st.Blocks == 0 {
		return 1 << 50
	}
	block := int64(st.Bsize) //nolint:unconvert,nolintlint // It has 32 bits on macOS.
	return max(0, int64(st.Bavail)*block-min(256<<20, int64(st.Blocks)*block/10))
}

func (s *scanner) run(ctx context.Context, previous *Checkpoint) (*Checkpoint, error) {
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	if !s.Background {
		s.workers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))
	}
	if s.Files == nil {
		s.Files = new(atomic.Int64)
	}
	s.Files.Store(0)
	rules, hash := s.Scope.outerRules()
	c := &Checkpoint{Time: time.Now(), Scope: s.Scope, Rules: hash}
	c.Roots = slices.Clone(c.Roots)
	s.result = c
	if previous != nil {
		s.cached = previous.Time.UnixNano()
	}
	for i, root := range c.Roots {
		p := place{
			path: root.Path, rules: rules, rulesChanged: previous == nil || previous.Rules != hash,
			tracked: trackedIn(c.Repository),
		}
		if root.Path == c.GitDir {
			p.gitDir = root.Path
		}
		e, err := s.root(p, previous.root(root.Path))
		if err != nil {
			return nil, err
		}
		c.Roots[i] = Root{Path: root.Path, Mode: e.Mode, Tree: e.ID, Ctime: e.Ctime}
	}
	slices.SortFunc(c.Skips, func(a, b Skip) int { return strings.Compare(a.Path, b.Path) })
	c.Files = s.Files.Load()
	return c, context.Cause(s.ctx)
}

// root returns the zero Entry if the directory has gone.
func (s *scanner) root(p place, old *Entry) (Entry, error) {
	parent, err := safefile.OpenRealDir(filepath.Dir(p.path))
	if err != nil {
		return Entry{}, err
	}
	defer parent.Close()
	e, err := stat(parent, filepath.Base(p.path))
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}, nil
	}
	if err == nil {
		e.Skipped = Held // A root is listed even if it is evicted.
		s.directory(parent, &e, old, p)
	}
	if err != nil || e.Kind != Directory || e.skipped() {
		return e, errors.Join(fmt.Errorf("cannot read the directory %s", p.path), err)
	}
	return e, nil
}

// unchanged reports whether the cache can be believed. A file that was written in
// the clock's tick before it was last read could have been written again in that tick.
func (s *scanner) unchanged(e, old *Entry) bool {
	tick := 50 * time.Millisecond
	if e.Ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return old != nil && old.Kind == e.Kind && old.status == e.status && e.Ctime < s.cached-int64(tick)
}

func (s *scanner) permit(parent safefile.Dir, e *Entry, bits uint32) (restore func()) {
	if s.Background {
		return func() {}
	}
	return permit(parent, e, bits)
}

// directory stores a directory's tree, and sets e.ID or e.Skipped.
func (s *scanner) directory(parent safefile.Dir, e, old *Entry, p place) {
	defer s.permit(parent, e, 0o500)()
	d, err := parent.Enter(e.Name)
	if err != nil {
		e.Skipped = Unreadable
		return
	}
	defer d.Close()
	cache, err := s.store.readTree(old)
	cached := err == nil && old.holds(Directory)
	entries, err := s.list(d, cache, cached && s.unchanged(e, old), p)
	if err != nil {
		e.Skipped = Unreadable
		return
	}
	p = s.enter(d, entries, cache, p)
	var subdirectories sync.WaitGroup
	for i := range entries {
		if s.ctx.Err() == nil {
			s.entry(d, &entries[i], cache.find(entries[i].Name), p, &subdirectories)
		}
	}
	subdirectories.Wait()
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind == 0 })
	s.noteSkips(entries, p)
	if cached && slices.Equal(entries, cache) {
		e.ID = old.ID
	} else if !s.measuring && s.ctx.Err() == nil {
		e.ID, err = s.store.objects.Put(entries.encode())
		s.check(err)
	}
}

func (s *scanner) check(err error) {
	if err != nil {
		s.fail(err)
	}
}

// list returns a directory's entries as lstat sees them. It takes their names from the cache if the directory is unchanged.
func (s *scanner) list(d safefile.Dir, cache tree, unchanged bool, p place) (tree, error) {
	var names []string
	var err error
	if unchanged {
		names = make([]string, len(cache))
		for i := range cache {
			names[i] = cache[i].Name
		}
	} else if names, err = d.Names(maxNames); err != nil {
		return nil, err
	}
	slices.Sort(names)
	entries := make(tree, 0, len(names))
	s.modes.RLock()
	defer s.modes.RUnlock()
	for _, name := range slices.Compact(names) {
		if s.transient(name, p) {
			continue
		}
		e, err := stat(d, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// enter returns the place with the directory's own ignore rules, which begin again in a nested repository.
func (s *scanner) enter(d safefile.Dir, entries, cache tree, p place) place {
	if p.gitDir != "" {
		return p
	}
	if entries.find(dotGit) != nil && p.depth > 0 {
		p = place{path: p.path, depth: p.depth, rules: baseRules(p.path), rulesChanged: p.rulesChanged, tracked: trackedIn(p.path)}
	}
	file, old := entries.find(git.IgnoreFile), cache.find(git.IgnoreFile)
	p.rulesChanged = p.rulesChanged || (file == nil) != (old == nil) || (file != nil && !s.unchanged(file, old)) ||
		(entries.find(dotGit) == nil) != (cache.find(dotGit) == nil)
	if file != nil {
		p.rules = p.rules.With(p.path, func() []byte {
			data, _ := d.Read(git.IgnoreFile, maxIgnoreSize) // A list that cannot be read ignores nothing.
			return data
		})
	}
	return p
}

// entry stores one entry. It sets Kind to 0 if the entry has gone.
func (s *scanner) entry(d safefile.Dir, e, old *Entry, p place, subdirectories *sync.WaitGroup) {
	e.Skipped = s.skipReason(d, e, old, &p)
	switch {
	case e.skipped():
	case e.Kind == Directory:
		select {
		case s.workers <- struct{}{}:
			inner := p
			subdirectories.Go(func() {
				defer func() { <-s.workers }()
				s.directory(d, e, old, inner)
			})
		default:
			s.directory(d, e, old, p)
		}
	case s.unchanged(e, old) && !old.skipped():
		*e = *old
		s.Files.Add(1)
	case e.Kind == Symlink:
		var err error
		e.Target, err = d.Readlink(e.Name)
		e.failed(err)
		s.Files.Add(1)
	default:
		s.file(d, e)
		s.Files.Add(1)
	}
}

// failed records the outcome of reading an entry.
func (e *Entry) failed(err error) {
	if errors.Is(err, fs.ErrNotExist) {
		e.Kind = 0
	} else if err != nil {
		e.Skipped = Unreadable
	}
}

func (s *scanner) fits(size int64) bool {
	if s.measuring {
		return s.measured.Add(size) <= s.Limit
	}
	return s.store.Size()+size <= s.Limit
}

// file reads a file again, a few times, if it changes while it is read. Its status
// is from before the read, so the next scan notices a change that this one missed.
func (s *scanner) file(d safefile.Dir, e *Entry) {
	const tries = 3
	if !s.fits(e.Size) {
		e.Skipped = NoRoom
		if s.Whole {
			s.fail(ErrNoRoom)
		}
	}
	if e.skipped() || s.measuring {
		return
	}
	f, err := s.open(d, e)
	if err != nil {
		e.failed(err)
		return
	}
	defer f.Close()
	limit := e.Size + e.Size/2 + objects.ChunkSize
	after, err := s.stat(f, e.Name)
	for try := 0; err == nil && try < tries && (try == 0 || after.status != e.status); try++ {
		var content objects.Content
		content, err = s.store.objects.PutFile(s.ctx, f, min(after.Size, limit))
		e.status = after.status
		e.ID, e.Size = content.ID, content.Size
		if _, unreadable := errors.AsType[objects.ReadError](err); !unreadable {
			s.check(err)
		}
		if err == nil {
			after, err = s.stat(f, e.Name)
		}
	}
	e.failed(err)
}

// open opens a file, even one whose mode forbids its owner to read it.
func (s *scanner) open(d safefile.Dir, e *Entry) (*os.File, error) {
	if e.Mode&0o400 == 0 {
		s.modes.Lock()
		defer s.modes.Unlock()
		defer s.permit(d, e, 0o400)()
	}
	return d.Open(e.Name, unix.O_RDONLY)
}

func (s *scanner) stat(f *os.File, name string) (Entry, error) {
	s.modes.RLock()
	defer s.modes.RUnlock()
	var st unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &st)
	return entryOf(name, &st), err
}

const maxSkips = 100

// noteSkips lists what the user would miss. In a large ignored directory that is the directory, and not each entry.
func (s *scanner) noteSkips(entries tree, p place) {
	for i := range entries {
		e := &entries[i]
		if !e.skipped() || e.Skipped == NotAFile || e.Skipped == Hidden {
			continue
		}
		skip := Skip{ui.Escape(p.path + "/" + e.Name), e.Skipped.String()}
		if p.large {
			skip = Skip{ui.Escape(p.path), "large and ignored, but for some files"}
		}
		s.mu.Lock()
		s.result.SkipCount++
		if len(s.result.Skips) < maxSkips {
			s.result.Skips = append(s.result.Skips, skip)
		}
		s.mu.Unlock()
		if p.large {
			return
		}
	}
}
