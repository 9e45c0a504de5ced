package git

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"
)

// The format is that of git's Documentation/technical/reftable.

const (
	tablesDir  = "reftable"
	tablesList = tablesDir + "/tables.list"
)

// The kinds of record, by what follows the key.
const (
	deletion    = 0
	plainRef    = 1
	peeledRef   = 2
	symbolicRef = 3
	logUpdate   = 1
)

const (
	refBlock = 'r'
	logBlock = 'g'
	// blockTypes also has those of the indexes by key and by object, which are not read.
	blockTypes      = "rgio"
	blockHeaderSize = 4
	// The footer repeats the header, and adds the positions of five sections and a checksum.
	footerRestSize = 5*8 + 4
	// logKeySuffix is the size of what follows a ref's name in the key of a log record: a zero, and the inverted update index.
	logKeySuffix = 1 + 8
)

var errBadTable = errors.New("it is damaged")

// reftable is a stack of tables, oldest first. A record replaces those with its key in older tables.
type reftable struct {
	names           []string
	tables          []tableFile
	targets, peeled map[string]string
}

type tableFile struct {
	// data is the file without its footer.
	data                            []byte
	headerSize, hashSize, blockSize int
	maxUpdateIndex, logStart        uint64
	// hashID is in the header from version 2.
	hashID []byte
}

func (s *RefStore) readTables(list []byte, snapshot Snapshot) error {
	stack, err := readReftable(list, snapshot.Read)
	s.format, s.Targets, s.Peeled = stack, stack.targets, stack.peeled
	return err
}

func readReftable(list []byte, read func(name string) ([]byte, error)) (*reftable, error) {
	stack := &reftable{names: strings.Fields(string(list)), targets: map[string]string{}, peeled: map[string]string{}}
	room := readBudget
	for _, name := range stack.names {
		if strings.Contains(name, "/") {
			return stack, fmt.Errorf("cannot read %s: %w", tablesList, errBadTable)
		}
		data, err := read(tablesDir + "/" + name)
		if err = cmp.Or(err, room.spend(len(data))); err == nil {
			err = stack.add(data, &room)
		}
		if err != nil {
			return stack, fmt.Errorf("cannot read the table %q: %w", name, err)
		}
	}
	return stack, nil
}

func parseTable(data []byte) (t tableFile, ok bool) {
	r := recordReader{rest: data}
	magic, version := string(r.bytes(4)), r.fixed(1)
	t.blockSize = int(r.fixed(3))
	r.fixed(8) // This is the least update index.
	t.maxUpdateIndex = r.fixed(8)
	t.hashSize = sha1.Size
	if version == 2 {
		t.hashID = r.bytes(4)
		t.hashSize = map[string]int{"sha1": sha1.Size, "s256": sha256.Size}[string(t.hashID)]
	}
	t.headerSize = len(data) - len(r.rest)
	end := len(data) - t.headerSize - footerRestSize
	if r.failed || magic != "REFT" || version < 1 || version > 2 || t.hashSize == 0 || end < t.headerSize {
		return t, false
	}
	t.data, r.rest = data[:end], data[end:]
	header := r.bytes(t.headerSize)
	r.bytes(3 * 8)
	t.logStart = r.fixed(8)
	r.bytes(8)
	return t, bytes.HasPrefix(data, header) && t.logStart <= uint64(end) && uint32(r.fixed(4)) == crc32.ChecksumIEEE(data[end:len(data)-4])
}

// add applies the refs of a table that is newer than those before.
func (s *reftable) add(data []byte, room *budget) error {
	t, ok := parseTable(data)
	s.tables = append(s.tables, t)
	if !ok || t.hashSize != s.tables[0].hashSize {
		return errBadTable
	}
	return t.records(refBlock, 0, room, func(name string, kind int, r *recordReader) {
		r.number() // This says when the ref was last changed.
		switch kind {
		case deletion:
			delete(s.targets, name)
		case plainRef:
			s.targets[name] = r.id(t.hashSize)
		case peeledRef:
			s.targets[name] = r.id(t.hashSize)
			s.peeled[s.targets[name]] = r.id(t.hashSize)
		case symbolicRef:
			s.targets[name] = symbolicPrefix + r.text()
		default:
			r.failed = true
		}
	})
}

func (s *reftable) readLogs() (map[string][]logRecord, error) {
	entries := map[string]LogEntry{}
	room := readBudget
	for i, t := range s.tables {
		err := t.records(logBlock, int(t.logStart), &room, func(key string, kind int, r *recordReader) {
			switch {
			case len(key) < logKeySuffix || kind > logUpdate:
				r.failed = true
			case kind == deletion:
				delete(entries, key)
			default:
				// The specification has the zone in minutes, but git stores the digits.
				entries[key] = LogEntry{
					Old: r.id(t.hashSize), New: r.id(t.hashSize), Who: r.text() + " <" + r.text() + ">",
					Time: int64(r.number()), Zone: int16(r.fixed(2)), Message: strings.TrimSuffix(r.text(), "\n"),
				}
			}
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the logs in the table %q: %w", s.names[i], err)
		}
	}
	logs := map[string][]logRecord{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(entries))) {
		name := key[:len(key)-logKeySuffix]
		logs[name] = append(logs[name], logRecord{entries[key], ^binary.BigEndian.Uint64([]byte(key[len(name)+1:]))})
	}
	return logs, nil
}

// records visits those in the run of blocks of one type that begins at start. visit must read each record's value.
func (t tableFile) records(blockType byte, start int, room *budget, visit func(key string, kind int, r *recordReader)) error {
	// recordCost is about what keeping a record takes, besides its key.
	const recordCost = 128
	for {
		// The very first block begins with the table's header, which counts in its length.
		at := max(start, t.headerSize)
		if at == len(t.data) || t.data[at] != blockType {
			if at < len(t.data) && strings.IndexByte(blockTypes, t.data[at]) < 0 {
				return errBadTable
			}
			return nil
		}
		file := recordReader{rest: t.data[at+1:]}
		length := int(file.fixed(3)) - (at - start) - blockHeaderSize
		if file.failed || length < 2 {
			return errBadTable
		}
		var block []byte
		if blockType == logBlock {
			if err := room.spend(length); err != nil {
				return err
			}
			block = file.inflate(length)
		} else {
			block = file.bytes(length)
		}
		if file.failed {
			return errBadTable
		}
		// A block ends in offsets of three bytes each, and their count.
		end := length - 2 - 3*int(binary.BigEndian.Uint16(block[length-2:]))
		r := recordReader{rest: block[:max(end, 0)], failed: end < 0}
		for key := ""; len(r.rest) > 0 && !r.failed; {
			shared, lengthAndKind := r.number(), r.number()
			if shared > len(key) {
				return errBadTable
			}
			key = key[:shared] + string(r.bytes(lengthAndKind>>3))
			if err := room.spend(len(key) + recordCost); err != nil {
				return err
			}
			visit(key, lengthAndKind&7, &r)
		}
		if r.failed {
			return errBadTable
		}
		start = len(t.data) - len(bytes.TrimLeft(file.rest, "\x00"))
	}
}

// inflate reads one zlib stream, which must hold length bytes.
func (r *recordReader) inflate(length int) (data []byte) {
	source := bytes.NewReader(r.rest)
	stream, err := zlib.NewReader(source)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(stream, int64(length)+1))
	}
	r.rest = r.rest[len(r.rest)-source.Len():]
	r.failed = r.failed || err != nil || len(data) != length
	return data
}
