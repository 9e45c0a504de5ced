package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
)

// Unstaging is a file whose staged content is to give way to the committed one.
type Unstaging struct {
	// Staged are the IDs that the entry must have for that, and Committed is the ID that it gets. With "" it is removed.
	Staged    []string
	Committed string
}

// Unstage returns an index as `git restore --staged` would leave it, for some files by their names.
// It leaves out the optional extensions, which are caches. It returns nil if nothing changes.
func (r Repository) Unstage(index []byte, files map[string]Unstaging) ([]byte, error) {
	const countOffset, versionOffset, stageBits = 8, 4, 0x3000
	hashSize := r.hashSize()
	out := []byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x00")
	count, changed := uint32(0), false
	extensions, err := parseIndex(index, hashSize, func(name string, header []byte) {
		id, flags := header[statSize:][:hashSize], binary.BigEndian.Uint16(header[statSize+hashSize:])
		if u := files[name]; flags&stageBits == 0 && slices.Contains(u.Staged, hex.EncodeToString(id)) {
			changed = true
			committed, _ := hex.DecodeString(u.Committed) // It is an ID, or "".
			if len(committed) != hashSize {
				return
			}
			// Without the times and the size, git reads the file again.
			header = slices.Concat(make([]byte, modeOffset), header[modeOffset:][:4], make([]byte, statSize-modeOffset-4), committed, header[statSize+hashSize:])
		}
		if flags&extendedFlag != 0 {
			binary.BigEndian.PutUint32(out[versionOffset:], 3)
		}
		out = append(append(out, header...), name...)
		out = append(out, make([]byte, 8-(len(header)+len(name))%8)...)
		count++
	})
	if err != nil || !changed {
		return nil, err
	}
	if hasExtension(extensions, splitExtension) {
		return nil, errors.New("the index is split")
	}
	if hasExtension(extensions, sparseExtension) {
		out = append(out, sparseExtension+"\x00\x00\x00\x00"...)
	}
	binary.BigEndian.PutUint32(out[countOffset:], count)
	if hashSize == sha256.Size {
		sum := sha256.Sum256(out)
		return append(out, sum[:]...), nil
	}
	sum := sha1.Sum(out)
	return append(out, sum[:]...), nil
}
