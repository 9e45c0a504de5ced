package git

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
)

// symbolicPrefix begins the target of a ref that leads to another.
const symbolicPrefix = "ref: "

// ErrTooLarge is for files that git may well be able to use.
var ErrTooLarge = errors.New("it is too large to read")

// budget is the number of bytes that reading may still take. Compression lets a small file fill the memory otherwise.
type budget int

const readBudget budget = 256 << 20

func (b *budget) spend(size int) error {
	if *b -= budget(size); *b < 0 {
		return ErrTooLarge
	}
	return nil
}

// RefStore is the refs of one git directory, in either format. Its fields are only to be read.
type RefStore struct {
	// Targets maps each name to an object's ID, or to "ref: " and another name.
	Targets map[string]string
	// Peeled maps the ID of an annotated tag to that of what it tags, as far as a reftable says.
	Peeled map[string]string
	// Broken lists the loose refs that hold garbage.
	Broken []string

	format refFormat
	logs   func() (map[string][]logRecord, error)
	// names are those in Targets and Broken, sorted.
	names func() []string
}

type refFormat interface {
	// readLogs has a key for each log that is stored, and its records oldest first.
	readLogs() (map[string][]logRecord, error)
	// update takes valid updates in the order of their names, and the stored logs if it is to change any.
	update(updates []RefUpdate, logs map[string][]logRecord) ([]FileUpdate, error)
}

// ReadRefStore fails for storage that git could not use, and with [ErrTooLarge] or an error of the snapshot.
func ReadRefStore(s Snapshot) (*RefStore, error) {
	store := &RefStore{}
	// Git recognizes its directory by this file, also where the true HEAD is in a table.
	head, err := s.Read("HEAD")
	if err != nil {
		return nil, fmt.Errorf("cannot read HEAD: %w", err)
	}
	list, err := s.Read(tablesList)
	if errors.Is(err, fs.ErrNotExist) {
		err = store.readFiles(s)
	} else if err == nil {
		err = store.readTables(list, s)
	}
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(store.Targets, func(name, target string) bool { return !ValidRefName(name) || !validTarget(name, target) })
	if store.Targets["HEAD"] == "" || !strings.HasPrefix(SymbolicRef(head), "refs/") && !IsObjectID(parseLooseRef(head)) {
		return nil, errors.New("HEAD names neither a branch nor a commit")
	}
	store.logs = sync.OnceValues(store.format.readLogs)
	store.names = sync.OnceValue(func() []string {
		return slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(store.Broken), maps.Keys(store.Targets))))
	})
	return store, nil
}

// Head returns the ref that is checked out, and the commit. Either may be "". common has the branches, and is another store only for a linked worktree.
func (s *RefStore) Head(common *RefStore) (branch, commit string) {
	const maxDepth = 5
	commit = s.Targets["HEAD"]
	for range maxDepth {
		name, symbolic := strings.CutPrefix(commit, symbolicPrefix)
		if !symbolic {
			return branch, commit
		}
		branch, commit = name, common.Targets[name]
	}
	return branch, ""
}

// InTheWay returns a ref, broken or not, that is a directory of a name or lies below it. It returns "" if there is none.
func (s *RefStore) InTheWay(name string) string { return inTheWay(s.names(), name) }
