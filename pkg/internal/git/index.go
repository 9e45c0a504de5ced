package git

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// MaxIndexSize bounds an index.
const MaxIndexSize = 256 << 20

const (
	maxNameSize = 4096
	sha1Size    = 20
	// statSize is that of the times, ids, mode and size with which an index entry begins.
	statSize     = 40
	modeOffset   = 24
	extendedFlag = 0x4000
)

var errBadIndex = errors.New("it is not an index of version 2, 3 or 4")

// Tracked calls visit with the name of each file in the index.
// With a split index that can include files that have since been removed.
func (r Repository) Tracked(visit func(name string)) error {
	return r.entries(func(name string, _ []byte, _ int) { visit(name) })
}

// Staged is what the index has of a file.
type Staged struct {
	// ID names its content.
	ID         string
	Conflicted bool
}

// Staged returns the entries of some files, by their names. With a split index they can be out of date.
func (r Repository) Staged(names []string) (map[string]Staged, error) {
	const stageBits = 0x30
	staged := map[string]Staged{}
	err := r.entries(func(name string, header []byte, hashSize int) {
		if slices.Contains(names, name) {
			staged[name] = Staged{hex.EncodeToString(header[statSize:][:hashSize]), header[statSize+hashSize]&stageBits != 0}
		}
	})
	return staged, err
}

func (r Repository) entries(visit func(name string, header []byte, hashSize int)) error {
	dir := r.GitDir
	if dir == "" {
		return nil
	}
	hashSize := sha1Size
	if r.format().last("extensions.objectformat").text == "sha256" {
		hashSize = sha256.Size
	}
	shared, _ := fs.Glob(os.DirFS(dir), "sharedindex.*")
	for _, name := range append([]string{"index"}, shared[:min(len(shared), maxNested)]...) {
		data, err := safefile.Read(filepath.Join(dir, name), MaxIndexSize)
		if err == nil {
			_, err = parseIndex(data, hashSize, func(name string, header []byte) { visit(name, header, hashSize) })
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot read %s: %w", filepath.Join(dir, name), err)
		}
	}
	return nil
}

// SameStaged reports whether two indexes stage the same content. `git status` rewrites an index only to refresh the times in it.
// A split index does not say what it stages, so it is the same as no other.
func SameStaged(a, b []byte) bool {
	digest := func(data []byte, hashSize int) []byte {
		h := sha256.New()
		extensions, err := parseIndex(data, hashSize, func(name string, header []byte) {
			h.Write(header[modeOffset:][:4])
			h.Write(header[statSize:])
			h.Write(append([]byte(name), 0))
		})
		if err != nil || isSplit(extensions) {
			return nil
		}
		return h.Sum(nil)
	}
	// Only the right size of hash gives an index's own checksum.
	hashSize := sha1Size
	if end := len(a) - sha256.Size; end > 0 && sha256.Sum256(a[:end]) == [sha256.Size]byte(a[end:]) {
		hashSize = sha256.Size
	}
	first := digest(a, hashSize)
	return first != nil && bytes.Equal(first, digest(b, hashSize))
}

// isSplit looks for the link extension. Each extension begins with its signature and its size.
func isSplit(extensions []byte) bool {
	const headerSize = 8
	for len(extensions) >= headerSize {
		if string(extensions[:4]) == "link" {
			return true
		}
		size := headerSize + int64(binary.BigEndian.Uint32(extensions[4:]))
		extensions = extensions[min(size, int64(len(extensions))):]
	}
	return false
}

// parseIndex reads the format that gitformat-index(5) describes. visit gets each entry's name, and the part before it.
func parseIndex(data []byte, hashSize int, visit func(name string, header []byte)) (extensions []byte, err error) {
	const headerSize = 12
	if len(data) < headerSize || string(data[:4]) != "DIRC" {
		return nil, errBadIndex
	}
	version := binary.BigEndian.Uint32(data[4:])
	if version < 2 || version > 4 {
		return nil, errBadIndex
	}
	count := binary.BigEndian.Uint32(data[8:])
	data = data[headerSize:]
	name := ""
	for range count {
		at := statSize + hashSize + 2
		if len(data) < at+2 {
			return nil, errBadIndex
		}
		if binary.BigEndian.Uint16(data[at-2:])&extendedFlag != 0 {
			at += 2
		}
		header := data[:at]
		strip := len(name)
		if version == 4 {
			var size int
			strip, size = offsetVarint(data[at:])
			at += size
		}
		length := bytes.IndexByte(data[at:], 0)
		if length < 0 || strip > len(name) || len(name)-strip+length > maxNameSize {
			return nil, errBadIndex
		}
		name = name[:len(name)-strip] + string(data[at:at+length])
		at += length + 1
		if version < 4 {
			at = (at + 7) &^ 7
		}
		data = data[min(at, len(data)):]
		if name != "" { // A split index leaves out the names that the shared one has.
			visit(name, header)
		}
	}
	return data, nil
}

// offsetVarint decodes git's variable-length number. It stops early at one that is larger than any name.
func offsetVarint(data []byte) (value, size int) {
	for i, c := range data {
		value = value<<7 | int(c&0x7f)
		if c&0x80 == 0 || value > maxNameSize {
			return value, i + 1
		}
		value++
	}
	return value, len(data)
}
