package git

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Index is what git's index stages.
type Index struct {
	// hash is 0 if there is no file.
	hash    crypto.Hash
	version uint64
	// records are in the order of their names and stages.
	records []indexRecord
	// required is an extension that nd7 does not know and that must not be dropped, or "".
	required string
}

// IndexEntry is what an index has for one name, by stage: 0 if it is merged, and otherwise base, ours and theirs.
// It has no stat data, which `git status` refreshes. The zero value says that the name is absent.
type IndexEntry [4]IndexStage

// IndexStage is zero if the stage is absent. In a sparse index a directory can be an entry, whose name ends in a slash.
type IndexStage struct {
	Mode uint32
	ID   string
	// flags has assume-unchanged, and extendedFlags has intent-to-add and skip-worktree.
	flags, extendedFlags uint16
}

// skipWorktree is the extended flag of a file that a sparse checkout leaves out.
const skipWorktree = 0x4000

// SkipsWorktree reports whether git expects no file for the entry.
func (s IndexStage) SkipsWorktree() bool { return s.extendedFlags&skipWorktree != 0 }

// ReadIndex takes a missing index for an empty one. It fails for one that `git fsck` would find damaged.
func ReadIndex(s Snapshot) (*Index, error) {
	data, err := s.Read("index")
	if errors.Is(err, fs.ErrNotExist) {
		return &Index{}, nil
	} else if err == nil {
		// The file does not name its hash, but is sound with only one.
		for _, hash := range objectHashes {
			var x *Index
			if x, err = (indexReader{hash: hash, read: s.Read, strict: true}).merged(data); err == nil {
				return x, nil
			} else if !errors.Is(err, errBadIndex) {
				break
			}
		}
	}
	return nil, fmt.Errorf("cannot read the index: %w", err)
}

// Entry returns what is staged under a name.
func (x *Index) Entry(name string) IndexEntry { return x.entry(x.stages(name)) }

func (x *Index) stages(name string) []indexRecord {
	start := sort.Search(len(x.records), func(i int) bool { return string(x.records[i].name) >= name })
	stages, _ := cutName(x.records[start:], []byte(name))
	return stages
}

// IsUntouched reports whether git has neither staged nor checked out a name's file since an earlier index.
func (x *Index) IsUntouched(name string, earlier *Index) bool {
	sameTime := func(a, b indexRecord) bool { return bytes.Equal(a.header[timeOffset:][:8], b.header[timeOffset:][:8]) }
	return x.Entry(name) == earlier.Entry(name) && slices.EqualFunc(x.stages(name), earlier.stages(name), sameTime)
}

// IsCurrent reports whether the index has seen a name's file with some size and time, so that git takes it to be as it is staged.
func (x *Index) IsCurrent(name string, size int64, modified time.Time) bool {
	stages := x.stages(name)
	if len(stages) != 1 || stages[0].stage() != 0 {
		return false
	}
	at := func(offset int) uint32 { return binary.BigEndian.Uint32(stages[0].header[offset:]) }
	// Git can be built without nanoseconds, and a time in whole seconds says too little.
	return at(sizeOffset) == uint32(size) && at(timeOffset) == uint32(modified.Unix()) && at(timeOffset+4) == uint32(modified.Nanosecond()) && modified.Nanosecond() != 0
}

// Diff visits each name whose entries differ, in order.
func (x *Index) Diff(other *Index, visit func(name string, mine, theirs IndexEntry)) {
	for a, b := x.records, other.records; len(a)+len(b) > 0; {
		var name []byte
		if len(b) == 0 || len(a) > 0 && bytes.Compare(a[0].name, b[0].name) <= 0 {
			name = a[0].name
		} else {
			name = b[0].name
		}
		var ours, others []indexRecord
		ours, a = cutName(a, name)
		others, b = cutName(b, name)
		if slices.EqualFunc(ours, others, sameButForStat) {
			continue
		}
		if mine, theirs := x.entry(ours), other.entry(others); mine != theirs {
			visit(string(name), mine, theirs)
		}
	}
}

// cutName takes the records with a name from the start of a list.
func cutName(records []indexRecord, name []byte) (stages, rest []indexRecord) {
	n := 0
	for n < len(records) && bytes.Equal(records[n].name, name) {
		n++
	}
	return records[:n], records[n:]
}

func sameButForStat(a, b indexRecord) bool {
	return a.mode() == b.mode() && bytes.Equal(a.header[statSize:], b.header[statSize:])
}

func (x *Index) entry(stages []indexRecord) (e IndexEntry) {
	for _, r := range stages {
		s := IndexStage{Mode: r.mode(), ID: hex.EncodeToString(r.header[statSize:][:x.hash.Size()]), flags: r.flags & assumeUnchangedFlag}
		if r.flags&extendedFlag != 0 {
			s.extendedFlags = binary.BigEndian.Uint16(r.header[len(r.header)-2:])
		}
		e[r.stage()] = s
	}
	return e
}

// Tracked calls visit with the name of each file in the index.
func (r Repository) Tracked(visit func(name string)) error {
	// A start reads the index several times, and a large one would take most of its memory.
	if shared, _ := fs.Glob(os.DirFS(r.GitDir), "sharedindex.*"); r.GitDir != "" && len(shared) == 0 {
		path := filepath.Join(r.GitDir, "index")
		if f, err := safefile.Open(path); err == nil {
			defer f.Close()
			if err := r.indexReader().names(io.LimitReader(f, MaxIndexSize), MaxIndexSize, visit); err != nil {
				return fmt.Errorf("cannot read %s: %w", path, err)
			}
			return nil
		}
	}
	x, err := r.index()
	for _, record := range x.records {
		visit(string(record.name))
	}
	return err
}

// Staged is what the index has of a file.
type Staged struct {
	// ID names its content.
	ID         string
	Conflicted bool
}

// Staged returns the entries of some files, by their names.
func (r Repository) Staged(names []string) (map[string]Staged, error) {
	x, err := r.index()
	staged := map[string]Staged{}
	for _, name := range names {
		if e := x.Entry(name); e != (IndexEntry{}) {
			id := cmp.Or(e[3].ID, e[2].ID, e[1].ID, e[0].ID)
			staged[name] = Staged{id, e != IndexEntry{e[0]}}
		}
	}
	return staged, err
}

func (r Repository) indexReader() indexReader {
	reader := indexReader{hash: crypto.SHA1}
	reader.read = func(name string) ([]byte, error) { return safefile.Read(filepath.Join(r.GitDir, name), MaxIndexSize) }
	if r.format().last("extensions.objectformat").text == "sha256" {
		reader.hash = crypto.SHA256
	}
	return reader
}

// index reads whatever git would act on, sound or not. With an error it is empty.
func (r Repository) index() (*Index, error) {
	if r.GitDir == "" {
		return &Index{}, nil
	}
	reader := r.indexReader()
	data, err := reader.read("index")
	if errors.Is(err, fs.ErrNotExist) {
		return &Index{}, nil
	} else if err == nil {
		var x *Index
		if x, err = reader.merged(data); err == nil {
			return x, nil
		}
	}
	return &Index{}, fmt.Errorf("cannot read %s: %w", filepath.Join(r.GitDir, "index"), err)
}

// SameStaged reports whether two indexes stage the same content. `git status` rewrites an index only to refresh the times in it.
// A split index does not say what it stages, so it is the same as no other.
func SameStaged(a, b []byte) bool {
	for _, hash := range objectHashes {
		reader := indexReader{hash: hash, strict: true, read: func(string) ([]byte, error) { return nil, fs.ErrNotExist }}
		first, err1 := reader.merged(a)
		second, err2 := reader.merged(b)
		if err1 == nil && err2 == nil {
			same := true
			first.Diff(second, func(string, IndexEntry, IndexEntry) { same = false })
			return same
		}
	}
	return false
}
