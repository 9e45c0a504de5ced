package git

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// RefUpdate sets a ref, or with an empty Target deletes it and its log.
type RefUpdate struct {
	Name, Target string
	// Peeled is what [RefStore.Peeled] has for Target in the store from which that comes.
	// Without it, some versions of git take an annotated tag in a reftable for a lightweight one.
	Peeled string
	// Log is the whole new log. Nil leaves it as it is, and an empty one removes it.
	Log []LogEntry
}

func (u RefUpdate) setsLog() bool { return u.Target == "" || u.Log != nil }

// Update returns the files to write, in order. The same store and updates always give the same files.
func (s *RefStore) Update(updates []RefUpdate) ([]FileUpdate, error) {
	if len(updates) == 0 {
		return nil, nil
	}
	updates = slices.SortedFunc(slices.Values(updates), func(a, b RefUpdate) int { return strings.Compare(a.Name, b.Name) })
	names := map[string]bool{}
	for _, name := range s.names() {
		names[name] = true
	}
	for i := range updates {
		u := &updates[i]
		if !ValidRefName(u.Name) || i > 0 && u.Name == updates[i-1].Name {
			return nil, fmt.Errorf("%q is not a valid name for a ref, or is given twice", u.Name)
		}
		u.Peeled = cmp.Or(u.Peeled, s.Peeled[u.Target])
		names[u.Name] = true
		if u.Target == "" && u.Name != "HEAD" {
			delete(names, u.Name)
			u.Log = nil
		} else if err := u.check(); err != nil {
			return nil, err
		}
	}
	sorted := slices.Sorted(maps.Keys(names))
	for _, u := range updates {
		if other := inTheWay(sorted, u.Name); other != "" && u.Target != "" {
			return nil, fmt.Errorf("the ref %q is in the way of %q", other, u.Name)
		}
	}
	var logs map[string][]logRecord
	if slices.ContainsFunc(updates, RefUpdate.setsLog) {
		var err error
		if logs, err = s.logs(); err != nil {
			return nil, err
		}
	}
	return s.format.update(updates, logs)
}

func (u RefUpdate) check() error {
	if !validTarget(u.Name, u.Target) || u.Peeled != "" && !IsObjectID(u.Peeled) {
		return fmt.Errorf("the ref %q cannot lead to %q", u.Name, u.Target)
	}
	for _, e := range u.Log {
		if parsed, ok := parseLogLine(e.line()); !ok || parsed != e {
			return fmt.Errorf("the log of %q cannot hold %q", u.Name, e.line())
		}
	}
	return nil
}

var errMixedHashes = errors.New("the IDs of objects are a mixture of SHA-1 and SHA-256")

// checkHashes fails unless all IDs in some updates are of one size, in bytes. Zero allows either.
func checkHashes(updates []RefUpdate, hashSize int) error {
	for _, u := range updates {
		ids := []string{u.Target, u.Peeled}
		for _, e := range u.Log {
			ids = append(ids, e.Old, e.New)
		}
		for _, id := range ids {
			if IsObjectID(id) {
				if hashSize = cmp.Or(hashSize, len(id)/2); len(id) != 2*hashSize {
					return errMixedHashes
				}
			}
		}
	}
	return nil
}
