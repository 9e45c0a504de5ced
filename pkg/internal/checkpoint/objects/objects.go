// Package objects is a content-addressed store. Several processes can add to one
// at once, since each writes files of its own and no finished file ever changes.
package objects

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

// ID is the SHA-256 of an object.
type ID [sha256.Size]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(idSize) {
		return fmt.Errorf("%q is not an object's ID", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// ErrDamaged means that an object is missing, or is not what its ID says.
var ErrDamaged = errors.New("the store of checkpoints is damaged")

const maxObjectSize = 512 << 20

// Store is one directory of objects. It is safe for concurrent use.
type Store struct {
	dir     string
	damaged atomic.Bool
	// bad has the names of the files that tell of damage.
	bad  sync.Map
	size atomic.Int64
	// noClones is true once the file system has refused a clone.
	noClones atomic.Bool

	mu     sync.RWMutex
	packs  []*pack
	writer *packWriter
	// unsynced are the files that have been added since the last Sync.
	unsynced []string
}

// Open reads the indexes of the packs that a directory has now.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	// Another process may be merging packs. It adds the new one before it removes the old, so a further look finds that.
	for seen, more := map[string]bool{}, true; more; {
		entries, err := os.ReadDir(dir)
		more = false
		for _, e := range entries {
			if err == nil && !seen[e.Name()] {
				seen[e.Name()] = true
				more = more || strings.HasSuffix(e.Name(), packSuffix)
				err = s.include(e)
			}
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// include takes note of a file of the directory, unless it has gone.
func (s *Store) include(e fs.DirEntry) error {
	if info, err := e.Info(); err == nil {
		s.size.Add(info.Size())
	}
	if strings.HasSuffix(e.Name(), badSuffix) {
		s.damaged.Store(true)
		s.bad.Store(e.Name(), true)
	}
	if !strings.HasSuffix(e.Name(), packSuffix) {
		return nil
	}
	switch p, err := openPack(filepath.Join(s.dir, e.Name())); {
	case err == nil:
		s.packs = append(s.packs, p)
	case errors.Is(err, errBadPack): // A loss of power can leave this.
		s.damaged.Store(true)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

// discard drops what has not been flushed.
func (s *Store) discard() {
	if s.writer != nil {
		s.size.Add(-s.writer.size - int64(len(s.writer.entries)*entrySize))
		s.writer.discard()
		s.writer = nil
	}
}

// Close drops what has not been flushed.
func (s *Store) Close() {
	s.discard()
	for _, p := range s.packs {
		_ = p.file.Close()
	}
	s.packs = nil
}

// Size returns how many bytes the store takes. A clone counts in full.
func (s *Store) Size() int64 { return s.size.Load() }

// find returns a copy that is not known to be damaged. It needs the lock.
func (s *Store) find(id ID) (*pack, int) {
	for _, p := range s.packs {
		if i, ok := p.index.find(id); ok && !s.isBad(p, id) {
			return p, i
		}
	}
	return nil, 0
}

func (s *Store) pending(id ID) bool {
	if s.writer == nil {
		return false
	}
	_, ok := s.writer.entries[id]
	return ok
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, s2.MaxEncodedLen(ChunkSize))) }}

// Put adds an object, unless the store has a copy of it that proves to be sound.
func (s *Store) Put(data []byte) (ID, error) {
	id := ID(sha256.Sum256(data))
	s.mu.RLock()
	p, _ := s.find(id)
	known := s.pending(id)
	s.mu.RUnlock()
	if p != nil && !known {
		_, err := s.Get(id)
		known = err == nil
	}
	if known {
		return id, nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	block := s2.Encode(*buffer, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	return id, s.add(id, block)
}

func (s *Store) add(id ID, block []byte) (err error) {
	if s.writer == nil {
		s.writer, err = newPackWriter(s.dir)
	}
	if err != nil || s.pending(id) {
		return err
	}
	s.size.Add(int64(len(block) + entrySize))
	if err := s.writer.add(id, block); err != nil || !s.writer.full() {
		return err
	}
	return s.flush()
}

// Flush makes all that has been added visible, to other processes too.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flush()
}

func (s *Store) flush() error {
	if s.writer == nil {
		return nil
	}
	p, err := s.writer.finish()
	s.writer = nil
	if err == nil {
		s.packs = append(s.packs, p)
		s.unsynced = append(s.unsynced, p.path)
	}
	return err
}

// Sync writes what has been flushed to the disk.
func (s *Store) Sync() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range append(s.unsynced, s.dir) {
		if failure := SyncFile(path); !errors.Is(failure, fs.ErrNotExist) { // Whoever merges a pack writes the result to the disk.
			err = errors.Join(err, failure)
		}
	}
	s.unsynced = nil
	return err
}

// SyncFile writes a file or directory to the disk.
func SyncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Get returns an object, from any copy that matches its ID.
func (s *Store) Get(id ID) (data []byte, err error) {
	for {
		s.mu.RLock()
		p, i := s.find(id)
		s.mu.RUnlock()
		if p == nil {
			return s.getPending(id)
		}
		if _, data, err = s.load(p, i); !errors.Is(err, ErrDamaged) {
			return data, err
		}
	}
}

// getPending is Get for an object that was in no finished pack a moment ago.
func (s *Store) getPending(id ID) (data []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, i := s.find(id); p != nil {
		_, data, err = s.load(p, i)
		return data, err
	}
	if !s.pending(id) {
		_ = s.noteDamage(missingName) // Otherwise the next process finds it again.
		return nil, fmt.Errorf("%w: the object %.12s has changed or is missing", ErrDamaged, id)
	}
	if err := s.writer.out.Flush(); err != nil {
		return nil, err
	}
	block, err := s.writer.entries[id].read(s.writer.file)
	data, _ = decode(block) // This process has just encoded it.
	return data, err
}
