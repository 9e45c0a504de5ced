package objects

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// ChunkSize is the size of the parts of a larger file.
const ChunkSize = 1 << 20

const cloneSuffix = ".clone"

// Content names the bytes of a file. Up to ChunkSize they are one object. For a
// larger file the ID is that of the list of its chunks' IDs, and the store has
// either those objects or a clone of the file.
type Content struct {
	ID   ID
	Size int64
}

func (c Content) chunked() bool { return c.Size > ChunkSize }

func (s *Store) clonePath(id ID) string { return filepath.Join(s.dir, id.String()+cloneSuffix) }

func sum(data []byte) (ID, error) { return sha256.Sum256(data), nil }

// split passes each chunk of at most size bytes to put, and then their list if there are several.
func split(ctx context.Context, f io.ReaderAt, size int64, put func([]byte) (ID, error)) (c Content, err error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var list []byte
	for more := true; more; {
		n, err := f.ReadAt((*buffer)[:min(ChunkSize, size-c.Size)], c.Size)
		if err != nil && !errors.Is(err, io.EOF) {
			return c, ReadError{err}
		}
		more = err == nil && c.Size+int64(n) < size
		if n == 0 && c.Size > 0 { // The file has shrunk.
			break
		}
		c.Size += int64(n)
		c.ID, err = put((*buffer)[:n])
		if err != nil || ctx.Err() != nil {
			return c, errors.Join(err, ctx.Err())
		}
		list = append(list, c.ID[:]...)
	}
	if c.chunked() {
		c.ID, err = put(list)
	}
	return c, err
}

// ReadError is a failure to read the file that is being added, and not one of the store.
type ReadError struct{ error }

// Hash returns the Content of a file, and stores nothing.
func Hash(ctx context.Context, f io.ReaderAt, size int64) (Content, error) {
	return split(ctx, f, size, sum)
}

// PutFile adds at most size bytes of a file. The store shares no inode with it.
func (s *Store) PutFile(ctx context.Context, f *os.File, size int64) (Content, error) {
	if size > ChunkSize && !s.noClones.Load() {
		if c, err := s.putClone(ctx, f, size); err == nil {
			return c, nil
		}
	}
	return split(ctx, f, size, s.Put)
}

// putClone hashes the clone and not the file, which may be changing.
func (s *Store) putClone(ctx context.Context, f *os.File, size int64) (Content, error) {
	temp := filepath.Join(s.dir, rand.Text()+tempSuffix)
	defer func() { _ = os.Remove(temp) }()
	if err := clone(f, temp); err != nil {
		s.noClones.Store(!errors.Is(err, unix.EXDEV)) // Other files may be on the store's own file system.
		return Content{}, err
	}
	cloned, err := safefile.Open(temp)
	if err != nil {
		return Content{}, err
	}
	defer cloned.Close()
	if actual, err := cloned.Seek(0, io.SeekEnd); err != nil || actual != size {
		return Content{}, errors.New("the file has changed its size")
	}
	c, err := Hash(ctx, cloned, size)
	if err != nil {
		return c, err
	}
	if _, err := os.Lstat(s.clonePath(c.ID)); err != nil { // Otherwise it replaces one that may be damaged.
		s.size.Add(size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsynced = append(s.unsynced, s.clonePath(c.ID))
	return c, os.Rename(temp, s.clonePath(c.ID))
}

// Chunks passes a file's bytes to use, in order. If it returns an error, those already passed may be wrong.
func (s *Store) Chunks(c Content, use func([]byte) error) error {
	ids := []ID{c.ID}
	if c.chunked() {
		cloned, err := safefile.Open(s.clonePath(c.ID))
		if !errors.Is(err, fs.ErrNotExist) {
			return s.readClone(cloned, err, c, use)
		}
		ids, err = s.chunkList(c.ID)
		if err != nil {
			return err
		}
	}
	for _, id := range ids {
		data, err := s.Get(id)
		if err == nil {
			err = use(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) readClone(f *os.File, err error, want Content, use func([]byte) error) error {
	if err != nil {
		return err
	}
	defer f.Close()
	var passed int64
	got, err := split(context.Background(), f, want.Size, func(data []byte) (ID, error) {
		id, _ := sum(data)
		if passed == want.Size { // This is the list.
			return id, nil
		}
		passed += int64(len(data))
		return id, use(data)
	})
	if err == nil && got != want {
		s.damaged.Store(true)
		_ = os.Rename(s.clonePath(want.ID), s.clonePath(want.ID)+badSuffix) // Otherwise the next read finds it again.
		err = fmt.Errorf("%w: the object %.12s has changed", ErrDamaged, want.ID)
	}
	return err
}

func (s *Store) chunkList(id ID) (ids []ID, err error) {
	list, err := s.Get(id)
	for chunk := range slices.Chunk(list[:len(list)-len(list)%idSize], idSize) {
		ids = append(ids, ID(chunk))
	}
	return ids, err
}

// Read returns all of a file's bytes.
func (s *Store) Read(c Content) (data []byte, err error) {
	err = s.Chunks(c, func(chunk []byte) error {
		data = append(data, chunk...)
		return nil
	})
	return data, err
}

// Check returns ErrDamaged if the store lacks a part of a file. It does not read the parts.
func (s *Store) Check(c Content) (err error) {
	ids := []ID{c.ID}
	if c.chunked() {
		if _, err := os.Lstat(s.clonePath(c.ID)); err == nil {
			return nil
		}
		ids, err = s.chunkList(c.ID)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, id := range ids {
		if p, _ := s.find(id); p == nil {
			return ErrDamaged
		}
	}
	return err
}
