package git

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// sparseExtension says that an index can have directories as entries.
const sparseExtension = "sdir"

// With returns the content of an index in which some names have other entries. It is nil if there was no file and need be none.
// A changed entry has no stat data, so git compares its file by content. The result is not split, and has no optional extension.
//
// The new file must get the modification time of the old. Git trusts the stat data of only those entries that are older than that.
func (x *Index) With(changes map[string]IndexEntry) ([]byte, error) {
	if x.required != "" {
		return nil, fmt.Errorf("the index has the unknown extension %q, without which git cannot use it", x.required)
	}
	result := Index{hash: x.hash, version: x.version, records: make([]indexRecord, 0, len(x.records)+len(changes))}
	rest := x.records
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		before, _ := slices.BinarySearchFunc(rest, indexRecord{name: []byte(name)}, compareRecords)
		result.records = append(result.records, rest[:before]...)
		var old []indexRecord
		if old, rest = cutName(rest[before:], []byte(name)); x.entry(old) == changes[name] {
			result.records = append(result.records, old...)
		} else if err := result.add(name, changes[name]); err != nil {
			return nil, err
		}
	}
	result.records = append(result.records, rest...)
	if err := checkDirectories(result.records); err != nil || result.hash == 0 {
		return nil, err
	}
	return result.encode(), nil
}

func (x *Index) add(name string, e IndexEntry) error {
	for stage, s := range e {
		if s == (IndexStage{}) {
			continue
		}
		if !IsObjectID(s.ID) || !validIndexName(name, s.Mode) || stage > 0 && e[0] != (IndexStage{}) {
			return fmt.Errorf("git would refuse the entry for %q in its index", name)
		}
		for _, hash := range objectHashes {
			if len(s.ID) == 2*hash.Size() {
				x.hash = cmp.Or(x.hash, hash)
			}
		}
		if len(s.ID) != 2*x.hash.Size() {
			return errMixedHashes
		}
		r := indexRecord{header: appendID(make([]byte, statSize), s.ID), name: []byte(name), flags: s.flags | uint16(stage)<<stageShift}
		binary.BigEndian.PutUint32(r.header[modeOffset:], s.Mode)
		r.header = append(r.header, 0, 0) // encode fills in the flags.
		if s.extendedFlags != 0 {
			r.flags |= extendedFlag
			r.header = binary.BigEndian.AppendUint16(r.header, s.extendedFlags)
		}
		x.records = append(x.records, r)
	}
	return nil
}

func validIndexName(name string, mode uint32) bool {
	const directoryMode = 0o40000
	path, isDir := strings.CutSuffix(name, "/")
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, DotGit) {
			return false
		}
	}
	return isDir == (mode == directoryMode) && len(name) <= maxNameSize && !strings.Contains(name, "\x00")
}

func (r indexRecord) isDirectory() bool { return bytes.HasSuffix(r.name, []byte("/")) }

// checkDirectories fails if a record lies below another. Git allows that between different stages, as a conflict to resolve.
func checkDirectories(records []indexRecord) error {
	// prefixes are the earlier records with whose names the present one begins.
	var prefixes []indexRecord
	for _, r := range records {
		for len(prefixes) > 0 && !bytes.HasPrefix(r.name, prefixes[len(prefixes)-1].name) {
			prefixes = prefixes[:len(prefixes)-1]
		}
		for _, p := range prefixes {
			if p.isDirectory() || p.stage() == r.stage() && r.name[len(p.name)] == '/' {
				return fmt.Errorf("the index cannot have both %q and %q, since one is a directory of the other", p.name, r.name)
			}
		}
		prefixes = append(prefixes, r)
	}
	return nil
}

func (x *Index) encode() []byte {
	version, size, sparse := max(x.version, 2), 0, false
	for _, r := range x.records {
		if r.flags&extendedFlag != 0 {
			version = max(version, 3)
		}
		size += len(r.header) + len(r.name) + 8
		sparse = sparse || r.isDirectory()
	}
	data := append(make([]byte, 0, size+64), "DIRC"...)
	data = appendFixed(appendFixed(data, 4, version), 4, uint64(len(x.records)))
	var previous []byte
	for _, r := range x.records {
		flagsAt := len(data) + statSize + x.hash.Size()
		data = append(data, r.header...)
		binary.BigEndian.PutUint16(data[flagsAt:], r.flags&^nameLengthMask|uint16(min(len(r.name), nameLengthMask)))
		kept, zeros := 0, padding(len(r.header)+len(r.name))
		if version == 4 {
			for kept < min(len(previous), len(r.name)) && previous[kept] == r.name[kept] {
				kept++
			}
			data, zeros = appendNumber(data, len(previous)-kept), 1
		}
		data = append(append(data, r.name[kept:]...), make([]byte, zeros)...)
		previous = r.name
	}
	if sparse {
		data = appendFixed(append(data, sparseExtension...), 4, 0)
	}
	return append(data, checksum(x.hash, data)...)
}
