package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// ScanOptions describes a scan.
type ScanOptions struct {
	Scope Scope
	// Base is nil, or the checkpoint that the result will be compared with. A directory that it
	// holds is not skipped as one that can be rebuilt, so a new ignore rule or tag hides no change.
	Base *Checkpoint
	// Limit is the size that the store may grow to. What does not fit is left out, the largest first.
	Limit int64
	// Whole fails the scan instead, if the store is so full that pruning could help.
	Whole bool
	// LastResort uses nearly all of the disk that is otherwise kept free.
	LastResort bool
	// Background uses one core and a part of the room, and does not change a mode in order to read a file.
	Background bool
	// Files, unless it is nil, counts the files as they are read.
	Files *atomic.Int64
}

// WithSpareRoom allows a quarter more than the store's limit, so that a session which has filled the store can still be undone.
func (o ScanOptions) WithSpareRoom(limits Limits) ScanOptions {
	o.Limit, o.LastResort = limits.Size+limits.Size/4, true
	return o
}

// scanner reads a project into the store.
type scanner struct {
	ScanOptions
	ctx   context.Context
	fail  context.CancelCauseFunc
	store *Store
	room  *room
	// previous has, for each root, nil or the checkpoint whose trees serve as the cache.
	previous []*Checkpoint
	// workers has room for each further goroutine that may read a directory.
	workers chan struct{}
	// entriesLeft is how many more entries the root that is being read may have.
	entriesLeft atomic.Int64
	skips       *skipList
	begun       time.Time

	// modes is locked while a file's mode is changed, so that no worker records that mode for another hard link to the file.
	modes sync.RWMutex
}

// place is what holds for the entries of one directory.
type place struct {
	path  string
	depth int
	// top is the root, or the directory in it that is at or above the path. grant is true if the user has granted that root.
	top   string
	grant bool
	// cached is when the reading that made the cached trees was begun.
	cached int64
	rules  *git.Ignore
	// rulesChanged is false if the cached trees were made under the same rules.
	rulesChanged bool
	// ignored is true in an ignored directory, and rebuilt in one that is held only for the sake of a repository in it.
	ignored, rebuilt bool
	// gitDir is the git directory at or above the path, or "".
	gitDir  string
	tracked trackedFunc
	// whole is true in a directory that is read as one, and again if this scan has read the entries before.
	whole, again bool
	skips        *skipList
}

// maxGrantEntries bounds the time that a granted directory adds to a start.
const maxGrantEntries = 100_000

// Scan stores the present state of a project. The result is not in the list until it is saved.
func (s *Store) Scan(ctx context.Context, o ScanOptions) (c *Checkpoint, err error) {
	if err := s.upgrade(); err != nil {
		return nil, err
	}
	if o.Files == nil {
		o.Files = new(atomic.Int64)
	}
	o.Scope.Roots = slices.Clone(o.Scope.Roots)
	scan := &scanner{ScanOptions: o, store: s}
	for _, root := range o.Scope.Roots {
		scan.previous = append(scan.previous, s.latest(root.Path))
	}
	if !o.Background {
		scan.workers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))
	}
	// A first checkpoint relies on objects that no one has read for long, so some are checked meanwhile.
	damaged := make(chan bool, 1)
	go func() { damaged <- o.Base == nil && s.objects.Scrub(ctx, 4<<20) }()
	c, err = scan.fit(ctx)
	if <-damaged && err == nil {
		c, err = scan.fit(ctx)
	}
	if err == nil {
		err = s.objects.Flush()
	}
	if err != nil {
		return nil, err
	}
	_ = s.objects.Merge(SpareDisk(s.dir, true)) // The next scan tries again.
	return c, nil
}

// run goes through the roots once. It begins with the git directory, which a command may be about to change.
func (s *scanner) run(ctx context.Context) (*Checkpoint, error) {
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	s.Files.Store(0)
	s.skips, s.begun = &skipList{}, time.Now()
	rules, hash := s.Scope.outerRules()
	c := &Checkpoint{Time: s.begun, Scope: s.Scope, Rules: hash}
	c.Roots = slices.Clone(c.Roots)
	for _, first := range []bool{true, false} {
		for i, root := range s.Scope.Roots {
			if (root.Path == c.GitDir) != first || s.ctx.Err() != nil {
				continue
			}
			p := place{path: root.Path, top: root.Path, rules: rules, rulesChanged: true, tracked: trackedIn(c.Repository), skips: &skipList{}}
			if previous := s.previous[i]; previous != nil {
				p.cached, p.rulesChanged = previous.Time.UnixNano(), previous.Rules != hash
			}
			if first || filepath.Base(root.Path) == dotGit {
				p.gitDir = root.Path
			}
			if p.grant = i > 0 && !first; p.grant && !within(root.Path, c.Repository) {
				p.rules, p.tracked = baseRules(root.Path), trackedIn("")
			}
			c.Roots[i] = s.root(&s.Scope.Roots[i], s.previous[i].root(root.Path), p)
		}
	}
	c.Skips, c.SkipCount = s.skips.largest()
	c.Files = s.Files.Load()
	return c, context.Cause(s.ctx)
}

// root reads a root. A grant that is too large when it is first read is marked so, and stays out.
func (s *scanner) root(root *Root, old *Entry, p place) Root {
	s.entriesLeft.Store(math.MaxInt64)
	if p.grant && root.entry() == nil && (s.Base == nil || !s.Base.HasRoot(root.Path)) {
		s.entriesLeft.Store(maxGrantEntries)
	}
	e := Entry{Kind: Directory, Skipped: TooLarge}
	if root.Skipped != TooLarge && root.Path != "/" {
		e = s.readRoot(old, p)
	}
	if s.entriesLeft.Load() < 0 {
		root.Skipped = TooLarge
		s.room.forget(root.Path)
		e = Entry{Kind: Directory, Skipped: TooLarge}
	}
	switch {
	case e.Kind == 0:
		return Root{Path: root.Path}
	case !p.grant && !e.holds(Directory):
		s.fail(fmt.Errorf("cannot read the directory %s", p.path))
	case e.skipped():
		s.skips.add(root.Path, &e, root.Path)
	default:
		s.skips.addAll(p.skips)
	}
	read := Root{Path: root.Path, Mode: e.Mode, Tree: e.ID, Ctime: e.Ctime, Skipped: e.Skipped, File: e.Kind == File}
	if read.File {
		read.Size = e.Size
	}
	return read
}

// readRoot returns an entry whose Kind is 0 if the root has gone.
func (s *scanner) readRoot(old *Entry, p place) (e Entry) {
	parent, err := safefile.OpenRealDir(filepath.Dir(p.path))
	if err == nil {
		defer parent.Close()
		e, err = stat(parent, filepath.Base(p.path))
	}
	switch {
	case err != nil:
		e.Kind = Directory
		e.failed(err)
	case e.Kind == Directory:
		e.Skipped = Held // A root is listed even if it is evicted.
		s.directory(parent, &e, old, p)
	case e.Kind == File && hasJournal(p.path): // That lies outside the root, and the database is of no use without it.
		e.Skipped = Torn
	case e.Kind == File && p.grant:
		p.path = filepath.Dir(p.path)
		if found := s.settleFile(parent, e.Name, s.readUnit(parent, e.Name, true, nil, p), p).find(e.Name); found != nil {
			return *found
		}
		e.Kind = 0
	default:
		e.Skipped = Unreadable
	}
	return e
}

// unchanged reports whether the cache can be believed. A file that was written in
// the clock's tick before it was last read could have been written again in that tick.
func (s *scanner) unchanged(e, old *Entry, p place) bool {
	tick := 50 * time.Millisecond
	if e.Ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return old != nil && old.Kind == e.Kind && old.status == e.status && e.Ctime < p.cached-int64(tick)
}

// intact reports whether the store has a cached entry's content, as far as it knows.
func (s *scanner) intact(old *Entry) bool {
	return !old.skipped() && (old.Kind != File || !s.store.objects.Damaged() || s.store.objects.Check(old.content()) == nil)
}

func (s *scanner) permit(parent safefile.Dir, e *Entry, bits uint32) (restore func()) {
	if s.Background {
		return func() {}
	}
	return permit(parent, e, bits)
}

// stopped reports whether the reading of the root has been given up.
func (s *scanner) stopped() bool { return s.ctx.Err() != nil || s.entriesLeft.Load() < 0 }

// directory stores a directory's tree, and sets e.ID or e.Skipped.
func (s *scanner) directory(parent safefile.Dir, e, old *Entry, p place) {
	defer s.permit(parent, e, 0o500)()
	d, err := parent.Enter(e.Name)
	if err != nil {
		e.failed(err)
		return
	}
	defer d.Close()
	cache, err := s.store.readTree(old)
	cached := err == nil && old.holds(Directory)
	entries, err := s.list(d, cache, cached && s.unchanged(e, old, p), p)
	if err != nil {
		e.failed(err)
		return
	}
	if isCache(d, entries) && s.skipRebuildable(parent, e, old, &p) {
		e.Skipped = Rebuildable
		return
	}
	if !p.again {
		s.entriesLeft.Add(-int64(len(entries)))
	}
	p = s.enter(d, entries, cache, p)
	if !p.whole && p.isUnit(entries) {
		entries, e.Skipped = s.readWhole(d, entries, cache, p)
	} else {
		entries = s.readInTurns(d, entries, cache, p)
	}
	switch {
	case e.skipped():
	case cached && slices.Equal(entries, cache):
		e.ID = old.ID
	case !s.room.measuring() && !s.stopped():
		e.ID, err = s.store.objects.Put(entries.encode())
		s.check(err)
		// An entry can have gone long after the parent was listed, and the directory's ctime is all that says when.
		if now, err := stat(d, "."); err == nil && now.Mode == e.Mode {
			e.Ctime = now.Ctime
		}
	}
}

func (p *place) turn(name string) int { return git.Turn(name, p.gitDir != "") }

// readInTurns reads a directory's entries. In a git directory it lists them again for each turn.
func (s *scanner) readInTurns(d safefile.Dir, entries, cache tree, p place) (read tree) {
	if !slices.ContainsFunc(entries, func(e Entry) bool { return p.turn(e.Name) != 1 }) {
		return s.read(d, entries, cache, p)
	}
	for turn := range git.LastTurn + 1 {
		if turn > 0 && p.gitDir != "" {
			if now, err := s.list(d, nil, false, p); err == nil {
				entries = now
			}
		}
		due := func(t tree) tree {
			return slices.DeleteFunc(slices.Clone(t), func(e Entry) bool { return p.turn(e.Name) != turn })
		}
		read = append(read, s.read(d, due(entries), due(cache), p)...)
	}
	return read.sorted()
}

// read reads some entries of a directory, and returns those that are still there.
func (s *scanner) read(d safefile.Dir, entries, cache tree, p place) tree {
	entries = s.readOnce(d, entries, cache, p)
	if !p.whole && !s.room.measuring() && !s.stopped() && !slices.Equal(entries, cache) {
		entries = s.settleFiles(d, entries, cache, p)
	}
	for i := range entries {
		if e := &entries[i]; e.skipped() {
			p.skips.add(p.path+"/"+e.Name, e, p.top)
		}
	}
	return entries
}

func (s *scanner) readOnce(d safefile.Dir, entries, cache tree, p place) tree {
	var subdirectories sync.WaitGroup
	for i := range entries {
		if !s.stopped() {
			s.entry(d, &entries[i], cache.find(entries[i].Name), p, &subdirectories)
		}
	}
	subdirectories.Wait()
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind == 0 })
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
	return s.statAll(d, names, p)
}

// statAll returns the entries that some names have.
func (s *scanner) statAll(d safefile.Dir, names []string, p place) (tree, error) {
	slices.Sort(names)
	entries := make(tree, 0, len(names))
	s.modes.RLock()
	defer s.modes.RUnlock()
	for _, name := range slices.Compact(names) {
		if s.transient(name, p) {
			continue
		}
		e, err := stat(d, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENAMETOOLONG) {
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
	if entries.find(dotGit) != nil && (p.depth > 0 || p.grant) {
		p.rules, p.tracked = baseRules(p.path), trackedIn(p.path)
		p.ignored, p.rebuilt = false, false
	}
	file, old := entries.find(git.IgnoreFile), cache.find(git.IgnoreFile)
	p.rulesChanged = p.rulesChanged || (file == nil) != (old == nil) || (file != nil && !s.unchanged(file, old, p)) ||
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
		return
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
		return
	case s.unchanged(e, old, p) && s.intact(old):
		*e = *old
	case e.Kind == Symlink:
		var err error
		e.Target, err = d.Readlink(e.Name)
		e.failed(err)
	default:
		s.file(d, e, old, p)
	}
	if !p.again && !s.room.measuring() {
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

// file reads a file once. Its status is from before the read, so the next reading notices a change that this one missed.
func (s *scanner) file(d safefile.Dir, e, old *Entry, p place) {
	if e.Skipped = s.admit(e, old, p); e.skipped() {
		// A file that has only been touched needs no room.
		if !s.room.measuring() && old.holds(File) && old.Size == e.Size && s.intact(old) && s.begins(d, old) {
			e.Skipped, e.ID = Held, old.ID
		}
		return
	}
	f, err := s.open(d, e)
	if err != nil {
		e.failed(err)
		return
	}
	defer f.Close()
	opened, err := s.stat(f, e.Name)
	if err != nil {
		e.failed(err)
		return
	}
	content, err := s.store.objects.PutFile(s.ctx, f, min(opened.Size, e.Size+e.Size/2+objects.ChunkSize))
	if _, unreadable := errors.AsType[objects.ReadError](err); !unreadable {
		s.check(err)
	}
	e.status = opened.status
	e.ID, e.Size = content.ID, content.Size
	e.failed(err)
}

// begins reports whether a file begins with the content that an entry has for it.
func (s *scanner) begins(d safefile.Dir, e *Entry) bool {
	now, err := s.statAll(d, []string{e.Name}, place{})
	if err != nil || len(now) == 0 {
		return false
	}
	f, err := s.open(d, &now[0])
	if err != nil {
		return false
	}
	defer f.Close()
	content, err := objects.Hash(s.ctx, f, e.Size)
	return err == nil && content == e.content()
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
