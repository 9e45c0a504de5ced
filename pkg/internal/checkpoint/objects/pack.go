package objects

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// A pack is its objects, each an S2 block, then an index sorted by ID, then a trailer.
// An entry of the index is an ID, an offset and a length. The trailer is the count of entries, the index's CRC-32 and the magic.
const (
	magic       = "nd7pack1"
	idSize      = len(ID{})
	entrySize   = idSize + 8 + 4
	trailerSize = 4 + 4 + len(magic)
	packSuffix  = ".pack"
	// tempSuffix marks a file that is being written, or that a kill has left.
	tempSuffix = ".tmp"
)

var errBadPack = errors.New("it is not a whole pack")

// location is where an object lies in its pack.
type location struct {
	offset int64
	length int
}

// pack is a finished pack, which never changes.
type pack struct {
	path  string
	file  *os.File
	size  int64
	index index
}

type index []byte

func readIndex(r io.ReaderAt, size int64) (index, error) {
	trailer := make([]byte, trailerSize)
	if size < int64(trailerSize) {
		return nil, errBadPack
	}
	if _, err := r.ReadAt(trailer, size-int64(trailerSize)); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(trailer)) * int64(entrySize)
	start := size - int64(trailerSize) - length
	if string(trailer[8:]) != magic || start < 0 {
		return nil, errBadPack
	}
	x := make(index, length)
	if _, err := r.ReadAt(x, start); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(x) != binary.BigEndian.Uint32(trailer[4:]) {
		return nil, errBadPack
	}
	for i := range x.count() {
		if _, at := x.entry(i); at.offset < 0 || at.offset > start-int64(at.length) {
			return nil, errBadPack
		}
	}
	return x, nil
}

func (x index) count() int { return len(x) / entrySize }

func (x index) entry(i int) (ID, location) {
	e := x[i*entrySize:]
	return ID(e), location{int64(binary.BigEndian.Uint64(e[idSize:])), int(binary.BigEndian.Uint32(e[idSize+8:]))}
}

func (x index) find(id ID) (int, bool) {
	return sort.Find(x.count(), func(i int) int { return bytes.Compare(id[:], x[i*entrySize:][:idSize]) })
}

func openPack(path string) (*pack, error) {
	f, err := safefile.Open(path)
	if err != nil {
		return nil, err
	}
	p := &pack{path: path, file: f}
	p.size, err = f.Seek(0, io.SeekEnd)
	if err == nil {
		p.index, err = readIndex(f, p.size)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return p, nil
}

func (at location) read(f *os.File) ([]byte, error) {
	block := make([]byte, at.length)
	_, err := f.ReadAt(block, at.offset)
	return block, err
}

// packWriter writes a pack under a temporary name, so that no reader sees a part of one.
type packWriter struct {
	file    *os.File
	out     *bufio.Writer
	size    int64
	entries map[ID]location
}

func newPackWriter(dir string) (*packWriter, error) {
	f, err := os.CreateTemp(dir, "*"+tempSuffix)
	if err != nil {
		return nil, err
	}
	return &packWriter{file: f, out: bufio.NewWriterSize(f, 256<<10), entries: map[ID]location{}}, nil
}

func (w *packWriter) add(id ID, block []byte) error {
	w.entries[id] = location{w.size, len(block)}
	w.size += int64(len(block))
	_, err := w.out.Write(block)
	return err
}

// These bound the memory that an index in the making takes, and what a later collection has to copy.
const (
	maxPackEntries = 1 << 15
	maxPackSize    = 128 << 20
)

func (w *packWriter) full() bool { return len(w.entries) >= maxPackEntries || w.size >= maxPackSize }

// small reports whether a pack is worth merging. Each one takes a descriptor, and time in every search.
func (p *pack) small() bool { return p.index.count() < maxPackEntries/4 && p.size < maxPackSize/4 }

func (w *packWriter) finish() (*pack, error) {
	x := make(index, 0, len(w.entries)*entrySize)
	for _, id := range slices.SortedFunc(maps.Keys(w.entries), func(a, b ID) int { return bytes.Compare(a[:], b[:]) }) {
		x = append(x, id[:]...)
		x = binary.BigEndian.AppendUint64(x, uint64(w.entries[id].offset))
		x = binary.BigEndian.AppendUint32(x, uint32(w.entries[id].length))
	}
	trailer := binary.BigEndian.AppendUint32(nil, uint32(x.count()))
	trailer = binary.BigEndian.AppendUint32(trailer, crc32.ChecksumIEEE(x))
	_, _ = w.out.Write(x) // Flush returns the first error.
	_, _ = w.out.Write(append(trailer, magic...))
	path := filepath.Join(filepath.Dir(w.file.Name()), rand.Text()+packSuffix)
	err := w.out.Flush()
	if err == nil {
		err = os.Rename(w.file.Name(), path)
	}
	if err != nil {
		w.discard()
		return nil, err
	}
	return &pack{path: path, file: w.file, size: w.size + int64(len(x)+trailerSize), index: x}, nil
}

func (w *packWriter) discard() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name()) // A collection removes it otherwise.
}
