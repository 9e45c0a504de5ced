package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"strings"
)

// The format is that of git's Documentation/technical/reftable. Only the refs are read, and not their logs.

// The kinds of record, by what follows the name.
const (
	deletedRef = iota
	plainRef
	peeledRef
	symbolicRef
)

// maxRefName bounds a name. Each record can repeat the one before, so a small table could otherwise fill the memory.
const maxRefName = 1 << 10

// readReftable returns the refs in a git directory's tables, or none if one of those is damaged.
func readReftable(gitDir string) refTargets {
	refs := refTargets{}
	room := int64(maxRefsSize)
	for name := range strings.FieldsSeq(string(readReal(gitDir+"/reftable/tables.list", maxFileSize))) {
		table := readReal(gitDir+"/reftable/"+filepath.Base(name), room)
		if !refs.addTable(table) {
			return nil
		}
		room -= int64(len(table))
	}
	return refs
}

// addTable applies a table that is newer than those before, and reports whether it is whole.
func (refs refTargets) addTable(table []byte) bool {
	const headerSize, hashIDSize, footerSize = 24, 4, 68
	if len(table) < headerSize+footerSize || !bytes.HasPrefix(table, []byte("REFT")) {
		return false
	}
	at, hashSize := headerSize, 20
	if version := table[4]; version == 2 {
		if string(table[at:at+hashIDSize]) == "s256" {
			hashSize = 32
		}
		at += hashIDSize
	}
	// The blocks of refs come first. The length of the very first counts the header too.
	for start := 0; at+4 <= len(table) && table[at] == 'r'; start = at {
		end := start + int(binary.BigEndian.Uint32(table[at:])&0xffffff)
		if end < at+6 || end > len(table) {
			return false
		}
		// A block ends in offsets of three bytes each, and their count.
		recordsEnd := end - 2 - 3*int(binary.BigEndian.Uint16(table[end-2:]))
		if recordsEnd < at+4 || !refs.addRecords(table[at+4:recordsEnd], hashSize) {
			return false
		}
		at = len(table) - len(bytes.TrimLeft(table[end:], "\x00"))
	}
	return true
}

func (refs refTargets) addRecords(records []byte, hashSize int) bool {
	r := recordReader{rest: records}
	name := ""
	for len(r.rest) > 0 {
		shared, lengthAndKind := r.number(), r.number()
		if shared > len(name) {
			return false
		}
		name = name[:shared] + r.text(lengthAndKind>>3)
		r.number() // This says when the ref was last changed.
		switch kind := lengthAndKind & 7; kind {
		case deletedRef:
			delete(refs, name)
		case plainRef, peeledRef:
			refs[name] = hex.EncodeToString([]byte(r.text(hashSize)))
			r.text((kind - plainRef) * hashSize)
		case symbolicRef:
			refs[name] = r.text(r.number())
		default:
			return false
		}
		if r.failed || len(name) > maxRefName || len(refs) > maxRefs {
			return false
		}
	}
	return true
}

// recordReader holds the bytes that have not been read yet. Once it has failed, what it returns means nothing.
type recordReader struct {
	rest   []byte
	failed bool
}

func (r *recordReader) text(length int) string {
	if length > len(r.rest) {
		r.failed = true
		return ""
	}
	text := string(r.rest[:length])
	r.rest = r.rest[length:]
	return text
}

// number reads seven bits from each byte, the highest first. Each further byte also adds one to what came before.
func (r *recordReader) number() int {
	const maxBytes = 8
	n := -1
	for i, b := range r.rest[:min(len(r.rest), maxBytes)] {
		n = (n+1)<<7 | int(b&0x7f)
		if b < 0x80 {
			r.rest = r.rest[i+1:]
			return n
		}
	}
	r.failed = true
	return 0
}
