package git

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The format is that of gitformat-index(5).

// MaxIndexSize bounds an index.
const MaxIndexSize = 256 << 20

const (
	maxNameSize = 4096
	// statSize is that of the times, ids, mode and size with which a record begins.
	statSize   = 40
	timeOffset = 8
	modeOffset = 24
	sizeOffset = 36
)

// These are the parts of the flags that follow a record's ID.
const (
	assumeUnchangedFlag = 0x8000
	extendedFlag        = 0x4000
	stageShift          = 12
	nameLengthMask      = 0xfff
)

var errBadIndex = errors.New("it is damaged, or not an index of version 2, 3 or 4")

// indexRecord is one stage of one name. header is all that comes before the name, and flags is a copy from it.
type indexRecord struct {
	header, name []byte
	flags        uint16
}

func (r indexRecord) mode() uint32 { return binary.BigEndian.Uint32(r.header[modeOffset:]) }
func (r indexRecord) stage() int   { return int(r.flags >> stageShift & 3) }

func compareRecords(a, b indexRecord) int {
	return cmp.Or(bytes.Compare(a.name, b.name), a.stage()-b.stage())
}

// mayFollow requires the right order, and that a merged name has no other stage.
func (r indexRecord) mayFollow(previous indexRecord) bool {
	return compareRecords(previous, r) < 0 && (previous.stage() > 0 || !bytes.Equal(previous.name, r.name))
}

type indexReader struct {
	hash crypto.Hash
	read func(name string) ([]byte, error)
	// strict refuses what git reads without a check: a wrong checksum, length or order.
	strict bool
}

// merged parses an index, and if it is split, joins it with its shared index.
func (p indexReader) merged(data []byte) (*Index, error) {
	x, link, err := p.parse(data)
	if err != nil {
		return nil, err
	}
	r := recordReader{rest: link}
	if id := r.id(p.hash.Size()); !isNull(id) {
		if err := p.join(x, "sharedindex."+id, &r); err != nil {
			// The cause is not wrapped: the index is there, and its hash was the right one.
			return nil, fmt.Errorf("cannot read its shared index: %s", err.Error())
		}
	}
	if !p.strict {
		x.records = slices.DeleteFunc(x.records, func(r indexRecord) bool { return len(r.name) == 0 })
		slices.SortStableFunc(x.records, compareRecords)
		return x, nil
	}
	for i, record := range x.records {
		if len(record.name) == 0 || i > 0 && !record.mayFollow(x.records[i-1]) {
			return nil, errBadIndex
		}
	}
	return x, nil
}

// join applies a split index to its shared one. The first records have no names, and replace those that a bitmap marks.
func (p indexReader) join(x *Index, name string, link *recordReader) error {
	data, err := p.read(name)
	if err != nil {
		return err
	}
	shared, _, err := p.parse(data)
	if err != nil {
		return err
	}
	deleted, replaced := link.bitmap(len(shared.records)), link.bitmap(len(shared.records))
	own := x.records
	kept := shared.records[:0]
	for i, record := range shared.records {
		if replaced[i] {
			if len(own) == 0 || len(own[0].name) > 0 {
				return errBadIndex
			}
			record.header, record.flags = own[0].header, own[0].flags
			own = own[1:]
		}
		if !deleted[i] {
			kept = append(kept, record)
		}
	}
	if link.failed {
		return errBadIndex
	}
	// Of two records for one name and stage, that of the split index comes first and stays.
	x.records = slices.Concat(own, kept)
	slices.SortStableFunc(x.records, compareRecords)
	x.records = slices.CompactFunc(x.records, func(a, b indexRecord) bool { return compareRecords(a, b) == 0 })
	x.required = cmp.Or(x.required, shared.required)
	return nil
}

// bitmap reads one in the EWAH format, in which no bit from size on may be set. At the end of the input it is empty.
// Each marker word has a bit, the number of words that are full of that bit, and the number of literal words that follow.
func (r *recordReader) bitmap(size int) []bool {
	bits := make([]bool, size)
	if len(r.rest) == 0 {
		return bits
	}
	r.fixed(4) // This is the number of bits.
	words := recordReader{rest: r.bytes(8 * int(r.fixed(4)))}
	r.fixed(4) // This is the position of the last marker.
	at := 0
	add := func(word uint64) {
		for i := 0; word != 0; i, word = i+1, word>>1 {
			if at+i >= size {
				words.failed = true
			} else {
				bits[at+i] = word&1 != 0
			}
		}
		at += 64
	}
	for len(words.rest) > 0 && !words.failed {
		marker := words.fixed(8)
		run := int(uint32(marker >> 1))
		for ; marker&1 != 0 && run > 0 && !words.failed; run-- {
			add(^uint64(0))
		}
		at = min(at+64*run, size)
		for literals := marker >> 33; literals > 0 && !words.failed; literals-- {
			add(words.fixed(8))
		}
	}
	r.failed = r.failed || words.failed
	return bits
}

// parse reads one file. It also returns the content of the extension that says that the index is split.
func (p indexReader) parse(data []byte) (x *Index, link []byte, err error) {
	hashSize := p.hash.Size()
	end := max(0, len(data)-hashSize)
	r := recordReader{rest: data[:end]}
	version, count, ok := p.header(&r, int64(end))
	if !ok {
		return nil, nil, errBadIndex
	}
	x = &Index{hash: p.hash, version: version, records: make([]indexRecord, count)}
	room := readBudget
	var record indexRecord
	for i := range x.records {
		if record, ok = p.record(&r, version, record.name); !ok {
			return nil, nil, errBadIndex
		}
		if err := room.spend(len(record.name)); err != nil {
			return nil, nil, err
		}
		x.records[i] = record
	}
	for len(r.rest) > 0 && !r.failed {
		signature := string(r.bytes(4))
		switch content := r.bytes(int(r.fixed(4))); {
		case r.failed || signature == sparseExtension:
		case signature == "link":
			link = content
		case signature[0] < 'A' || signature[0] > 'Z':
			x.required = signature
		}
	}
	// With index.skipHash the checksum is zeros.
	sum := data[end:]
	if p.strict && (r.failed || len(bytes.Trim(sum, "\x00")) > 0 && !bytes.Equal(sum, checksum(p.hash, data[:end]))) {
		return nil, nil, errBadIndex
	}
	return x, link, nil
}

// header reads that of an index of some size.
func (p indexReader) header(r *recordReader, size int64) (version uint64, count int, ok bool) {
	magic, version, count := string(r.bytes(4)), r.fixed(4), int(r.fixed(4))
	return version, count, !r.failed && magic == "DIRC" && version >= 2 && version <= 4 && int64(count) <= size/int64(statSize+p.hash.Size()+4)
}

// record reads the one that follows a name.
func (p indexReader) record(r *recordReader, version uint64, name []byte) (_ indexRecord, ok bool) {
	start := r.rest
	r.bytes(statSize + p.hash.Size())
	flags := uint16(r.fixed(2))
	if flags&extendedFlag != 0 {
		r.bytes(2)
	}
	header := start[:len(start)-len(r.rest)]
	// Version 4 says how much to drop from the name before, and has no padding.
	kept := 0
	if version == 4 {
		kept = len(name) - r.number()
	}
	length := bytes.IndexByte(r.rest, 0)
	if r.failed || length < 0 || kept < 0 || kept+length > maxNameSize || p.strict && int(flags&nameLengthMask) != min(kept+length, nameLengthMask) {
		return indexRecord{}, false
	}
	if version == 4 {
		name = slices.Concat(name[:kept], r.bytes(length))
		r.bytes(1)
	} else {
		name = r.bytes(length)
		r.bytes(padding(len(header) + length))
	}
	return indexRecord{header, name, flags}, true
}

// names visits those in an index of some size that is not split. It holds only a few records at a time.
func (p indexReader) names(from io.Reader, size int64, visit func(name string)) error {
	in := bufio.NewReaderSize(from, 16*maxNameSize)
	next := func(read func(*recordReader) bool) bool {
		window, _ := in.Peek(2 * maxNameSize) // A short one is enough at the end, and otherwise fails below.
		r := recordReader{rest: window}
		ok := read(&r)
		_, _ = in.Discard(len(window) - len(r.rest))
		return ok
	}
	var version uint64
	var count int
	var record indexRecord
	ok := next(func(r *recordReader) (ok bool) {
		version, count, ok = p.header(r, size)
		return ok
	})
	for ; ok && count > 0; count-- {
		ok = next(func(r *recordReader) (ok bool) {
			if record, ok = p.record(r, version, record.name); ok && len(record.name) > 0 {
				visit(string(record.name))
			}
			return ok
		})
	}
	if !ok {
		return errBadIndex
	}
	return nil
}

// padding is the number of zeros that end a record of some size, before version 4.
func padding(size int) int { return 8 - size%8 }

func checksum(hash crypto.Hash, data []byte) []byte {
	h := hash.New()
	h.Write(data)
	return h.Sum(nil)
}
