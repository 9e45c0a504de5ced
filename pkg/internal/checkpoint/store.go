package checkpoint

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Version is the format of the stores that this package writes.
const Version = 2

const (
	infoName    = "store.json"
	listName    = "checkpoints"
	objectsName = "objects"
	maxJSONSize = 16 << 20
)

// Dir is the directory that has a store for each project.
type Dir string

// In returns that directory in ~/.nd7.
func In(stateDir string) Dir { return Dir(filepath.Join(stateDir, "checkpoints")) }

func (d Dir) path(project string) string {
	return filepath.Join(string(d), fmt.Sprintf("%.12x", sha256.Sum256([]byte(project))))
}

// Has reports whether a project has a store.
func (d Dir) Has(project string) bool {
	_, err := os.Lstat(filepath.Join(d.path(project), infoName))
	return err == nil
}

// Projects returns the path of each project that has a store, as it was spelled then.
func (d Dir) Projects() (projects []string) {
	stores, _ := os.ReadDir(string(d)) // There may be none.
	for _, store := range stores {
		var about info
		if readJSON(filepath.Join(string(d), store.Name(), infoName), &about) == nil {
			projects = append(projects, about.Project)
		}
	}
	return projects
}

// info is the content of store.json.
type info struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Token is part of the name of an undo's temporary file, so that no session can put a file of its own there.
	Token string `json:"token"`
}

// Store is one project's checkpoints. While it is open, none is pruned by another process.
type Store struct {
	dir  string
	info info
	lock *os.File
	// numbers are the checkpoints', in order. They are listed before the packs, so that all their objects are in sight.
	numbers []int
	objects *objects.Store
	finder  finder
	// made has the content that no checkpoint holds, such as that of a merge.
	made map[objects.ID][]byte
}

// errBusy means that another process has the store.
var errBusy = errors.New("another nd7 is using the project's checkpoints; try again when it has finished, and if it is suspended, continue it")

// Open opens a project's store, and makes it if there is none.
func (d Dir) Open(ctx context.Context, project string) (*Store, error) {
	return open(ctx, d.path(project), project, unix.LOCK_SH, time.Minute)
}

func open(ctx context.Context, dir, project string, how int, patience time.Duration) (_ *Store, err error) {
	s := &Store{dir: dir, made: map[objects.ID][]byte{}}
	s.finder.store = s
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	for s.lock == nil {
		if err := os.MkdirAll(filepath.Join(dir, listName), 0o700); err != nil {
			return nil, err
		}
		s.lock, err = lock(ctx, dir, how, patience)
		if err != nil {
			return nil, err
		}
	}
	if err := s.readInfo(project); err != nil {
		return nil, err
	}
	s.numbers, err = s.listNumbers()
	if err != nil {
		return nil, err
	}
	s.objects, err = objects.Open(filepath.Join(dir, objectsName))
	return s, err
}

// lock returns nil if the directory has been removed meanwhile.
func lock(ctx context.Context, dir string, how int, patience time.Duration) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for end := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err = unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		if ctx.Err() != nil || time.Now().After(end) {
			err = errBusy
			break
		}
	}
	locked, _ := f.Stat()
	named, _ := os.Stat(dir)
	if err != nil || !os.SameFile(locked, named) {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func (s *Store) readInfo(project string) error {
	path := filepath.Join(s.dir, infoName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := publish(path, info{Version, project, strings.ToLower(rand.Text()[:12])}, os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	err := readJSON(path, &s.info)
	if s.info.Version > Version {
		return fmt.Errorf("%s has format %d, and this nd7 reads up to %d: use a newer nd7", s.dir, s.info.Version, Version)
	}
	if err != nil {
		return fmt.Errorf("%w; to start again without them, remove %s", err, s.dir)
	}
	return nil
}

// Close releases the store.
func (s *Store) Close() {
	if s.objects != nil {
		s.objects.Close()
	}
	_ = s.lock.Close() // It may be nil.
}

// Size returns how many bytes the store's objects take.
func (s *Store) Size() int64 { return s.objects.Size() }

// upgrade keeps an older nd7 from a store to which this one adds. Each format only adds to the one before.
func (s *Store) upgrade() error {
	if s.info.Version == Version {
		return nil
	}
	s.info.Version = Version
	return publish(filepath.Join(s.dir, infoName), s.info, func(temp, path string) error {
		if err := objects.SyncFile(temp); err != nil {
			return err
		}
		return os.Rename(temp, path)
	})
}

// Scrub checks a part of the store. The next scan stores again what is damaged, if the project still has it.
func (s *Store) Scrub(ctx context.Context) { s.objects.Scrub(ctx, 64<<20) }

// publish makes a whole file appear. If move is os.Link, it fails with fs.ErrExist if the name is taken.
func publish[T info | *Checkpoint](path string, value T, move func(temp, path string) error) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(path), rand.Text()+".tmp")
	defer func() { _ = os.Remove(temp) }()
	if err := safefile.Create(temp, string(data)); err != nil {
		return err
	}
	return move(temp, path)
}

func readJSON[T info | Checkpoint](path string, value *T) error {
	data, err := safefile.Read(path, maxJSONSize)
	if err == nil && json.Unmarshal(data, value) != nil {
		return fmt.Errorf("%w: %s is not whole", objects.ErrDamaged, path)
	}
	return err
}

func (s *Store) path(number int) string {
	return filepath.Join(s.dir, listName, strconv.Itoa(number)+".json")
}

func (s *Store) listNumbers() (numbers []int, err error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, listName))
	for _, e := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(e.Name(), ".json")); err == nil && n > 0 {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Get returns a checkpoint by its number.
func (s *Store) Get(number int) (*Checkpoint, error) {
	if !slices.Contains(s.numbers, number) {
		return nil, fmt.Errorf("there is no checkpoint %d; `nd7 checkpoints` lists those that there are", number)
	}
	c := &Checkpoint{Number: number}
	if err := readJSON(s.path(number), c); err != nil {
		return nil, err
	}
	if len(c.Roots) == 0 {
		return nil, fmt.Errorf("%w: checkpoint %d has no project", objects.ErrDamaged, number)
	}
	return c, nil
}

// List returns the checkpoints of sessions that can be read, the oldest first.
func (s *Store) List() (list []*Checkpoint) {
	for _, number := range s.numbers {
		if c, err := s.Get(number); err == nil && c.Occasion != Base {
			list = append(list, c)
		}
	}
	return list
}

// latest returns the last checkpoint that has a root, or nil.
func (s *Store) latest(root string) *Checkpoint {
	for _, number := range slices.Backward(s.numbers) {
		if c, err := s.Get(number); err == nil && c.HasRoot(root) {
			return c
		}
	}
	return nil
}

// Save gives a checkpoint that Scan has returned its number, and adds it to the list.
func (s *Store) Save(c *Checkpoint) error {
	for {
		numbers, err := s.listNumbers()
		if err != nil {
			return err
		}
		c.Number = slices.Max(append(numbers, 0)) + 1
		err = publish(s.path(c.Number), c, os.Link)
		if err == nil {
			s.numbers = append(s.numbers, c.Number)
		}
		if !errors.Is(err, fs.ErrExist) { // Otherwise another session has taken the number.
			return err
		}
	}
}

// Sync makes a saved checkpoint outlast a loss of power. One outlasts a kill without it.
func (s *Store) Sync(c *Checkpoint) error {
	return errors.Join(s.objects.Sync(), objects.SyncFile(filepath.Join(s.dir, infoName)), objects.SyncFile(s.path(c.Number)), objects.SyncFile(filepath.Join(s.dir, listName)))
}

// Forget removes a checkpoint from the list. Its objects stay until the store is pruned.
func (s *Store) Forget(number int) error {
	s.numbers = slices.DeleteFunc(s.numbers, func(n int) bool { return n == number })
	if err := os.Remove(s.path(number)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Session is the checkpoints of one session, the oldest first.
type Session []*Checkpoint

// Sessions groups the checkpoints, in the order in which their sessions began.
func (s *Store) Sessions() (sessions []Session) {
	index := map[string]int{}
	for _, c := range s.List() {
		if _, known := index[c.Session]; !known {
			index[c.Session] = len(sessions)
			sessions = append(sessions, nil)
		}
		sessions[index[c.Session]] = append(sessions[index[c.Session]], c)
	}
	return sessions
}

// SessionOf returns the checkpoints of the session that has one.
func (s *Store) SessionOf(c *Checkpoint) Session {
	return slices.DeleteFunc(s.List(), func(other *Checkpoint) bool { return other.Session != c.Session })
}

// lastOwn returns the number of the last checkpoint that the session itself took.
func (s Session) lastOwn() int {
	for _, c := range slices.Backward(s) {
		if !c.ofUndo() {
			return c.Number
		}
	}
	return 0
}

// ByEnd returns sessions in the order in which they ended. A long session may have had short ones beside it.
func ByEnd(sessions []Session) []Session {
	return slices.SortedStableFunc(slices.Values(sessions), func(a, b Session) int { return a.lastOwn() - b.lastOwn() })
}

// End returns the checkpoint that was taken when the session ended, or nil.
func (s Session) End() *Checkpoint {
	if i := slices.IndexFunc(s, func(c *Checkpoint) bool { return c.Occasion == End }); i >= 0 {
		return s[i]
	}
	return nil
}
