package git

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

const (
	defaultBlockSize = 4096
	maxBlockSize     = 1<<24 - 1
	// maxBlockOverhead is what a block with one record can need besides: the table's header, its own, and one offset with the count.
	maxBlockOverhead = 28 + blockHeaderSize + 3 + 2
)

// update adds one table to the stack.
func (s *reftable) update(updates []RefUpdate, logs map[string][]logRecord) ([]FileUpdate, error) {
	oldest := s.tables[0]
	if err := checkHashes(updates, oldest.hashSize); err != nil {
		return nil, err
	}
	first := s.tables[len(s.tables)-1].maxUpdateIndex + 1
	last := first
	// Git will merge the records into blocks of its own size, and could never compact the stack again if one did not fit.
	blockSize := cmp.Or(oldest.blockSize, defaultBlockSize)
	var refs, entries []byte
	for _, u := range updates {
		records := [][]byte{u.record()}
		if u.setsLog() {
			// The entries from the first that differs get new update indexes, since there may be none free between the old ones.
			old, added := logs[u.Name], u.Log
			for len(old) > 0 && len(added) > 0 && old[0].LogEntry == added[0] {
				old, added = old[1:], added[1:]
			}
			for i, e := range slices.Backward(added) {
				e.Message = e.Message[:min(len(e.Message), blockSize/2)] // Git cuts it there too.
				records = append(records, e.record(logKey(u.Name, first+uint64(i))))
				last = max(last, first+uint64(i))
			}
			for _, r := range slices.Backward(old) {
				records = append(records, recordStart(logKey(u.Name, r.updateIndex), deletion))
			}
		}
		if slices.ContainsFunc(records, func(r []byte) bool { return len(r) > blockSize-maxBlockOverhead }) {
			return nil, fmt.Errorf("the ref %q or an entry in its log is too long for a reftable", u.Name)
		}
		refs = append(refs, records[0]...)
		entries = append(entries, slices.Concat(records[1:]...)...)
	}
	data, err := oldest.sibling(first, last, refs, entries)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("0x%012x-0x%012x-%08x.ref", first, last, crc32.ChecksumIEEE(slices.Concat(refs, entries)))
	list := strings.Join(append(slices.Clone(s.names), name, ""), "\n")
	return []FileUpdate{{tablesDir + "/" + name, data}, {tablesList, []byte(list)}}, nil
}

// sibling returns a table of the same version and hash. It has one block of refs and at most one of logs, so it needs no index.
func (t tableFile) sibling(first, last uint64, refs, entries []byte) ([]byte, error) {
	// This leaves room for entries that grow when they are compressed.
	blockSize := max(defaultBlockSize, 2*(max(len(refs), len(entries))+maxBlockOverhead))
	if blockSize > maxBlockSize {
		return nil, fmt.Errorf("the changes to refs and their logs do not fit in one table of %d bytes", maxBlockSize/2)
	}
	header := appendFixed(slices.Clone(t.data[:len("REFT")+1]), 3, uint64(blockSize))
	header = append(appendFixed(appendFixed(header, 8, first), 8, last), t.hashID...)
	file := bytes.NewBuffer(appendBlock(slices.Clone(header), refBlock, refs))
	logStart := 0
	if len(entries) > 0 {
		logStart = file.Len()
		block := appendBlock(nil, logBlock, entries)
		file.Write(block[:blockHeaderSize])
		stream := zlib.NewWriter(file)
		_, err := stream.Write(block[blockHeaderSize:])
		if err := cmp.Or(err, stream.Close()); err != nil {
			return nil, err
		}
	}
	footer := header
	for _, position := range []int{0, 0, 0, logStart, 0} {
		footer = appendFixed(footer, 8, uint64(position))
	}
	file.Write(appendFixed(footer, 4, uint64(crc32.ChecksumIEEE(footer))))
	return file.Bytes(), nil
}

// appendBlock counts what comes before as part of the block. The only offset that it lists is that of the first record.
func appendBlock(before []byte, blockType byte, records []byte) []byte {
	start := len(before) + blockHeaderSize
	block := appendFixed(append(before, blockType), 3, uint64(start+len(records)+3+2))
	return appendFixed(appendFixed(append(block, records...), 3, uint64(start)), 2, 1)
}

// recordStart shares nothing with the key before.
func recordStart(key string, kind int) []byte {
	return append(appendNumber([]byte{0}, len(key)<<3|kind), key...)
}

func logKey(name string, updateIndex uint64) string {
	return string(appendFixed([]byte(name+"\x00"), 8, ^updateIndex))
}

// record has the table's least update index.
func (u RefUpdate) record() []byte {
	start := func(kind int) []byte { return appendNumber(recordStart(u.Name, kind), 0) }
	switch other, symbolic := strings.CutPrefix(u.Target, symbolicPrefix); {
	case u.Target == "":
		return start(deletion)
	case symbolic:
		return appendText(start(symbolicRef), other)
	case u.Peeled != "":
		return appendID(start(peeledRef), u.Target+u.Peeled)
	}
	return appendID(start(plainRef), u.Target)
}

func (e LogEntry) record(key string) []byte {
	name, email, _ := strings.Cut(strings.TrimSuffix(e.Who, ">"), " <")
	record := appendID(recordStart(key, logUpdate), e.Old+e.New)
	record = appendNumber(appendText(appendText(record, name), email), int(e.Time))
	return appendText(appendFixed(record, 2, uint64(e.Zone)), e.Message+"\n")
}
