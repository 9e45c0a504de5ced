package mounts

import (
	"cmp"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// Move says that what was hidden at From is now at To.
type Move struct{ From, To string }

// Tracker follows hidden files through renames, of the file or of a directory
// above it. It holds each open, and asks the kernel for its present path.
type Tracker struct{ open map[tracked]int }

// tracked is a file that was hidden at origin, or the directory that held it under the name entry.
type tracked struct {
	id            fileID
	origin, entry string
}

// Add follows the file that has a path now, if any does.
func (t *Tracker) Add(name string) {
	if t.add(name, name, "") {
		t.add(path.Dir(name), name, path.Base(name))
	}
}

func (t *Tracker) add(name, origin, entry string) bool {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || uint64(len(t.open)) >= limit.Cur/2 {
		return false
	}
	fd, err := Open(name)
	if err != nil {
		return false
	}
	id, _, err := inspect(fd)
	key := tracked{id, origin, entry}
	if _, known := t.open[key]; known || err != nil {
		_ = unix.Close(fd)
		return false
	}
	if t.open == nil {
		t.open = map[tracked]int{}
	}
	t.open[key] = fd
	return true
}

// Moves returns, sorted, where the files are that have left their paths. It forgets those that have been removed.
func (t *Tracker) Moves() (moves []Move) {
	for key, fd := range t.open {
		now, err := os.Readlink(FDPath(fd))
		if err == nil && path.Join(now, key.entry) == key.origin {
			continue
		}
		// The kernel adds " (deleted)" to a removed name, which then leads to no file or to another.
		if err != nil || !hasID(now, key.id) {
			if again, _ := os.Readlink(FDPath(fd)); again == now {
				_ = unix.Close(fd)
				delete(t.open, key)
			}
			continue
		}
		moves = append(moves, Move{key.origin, path.Join(now, key.entry)})
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return slices.Compact(moves)
}

func hasID(name string, want fileID) bool {
	fd, err := Open(name)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, _, err := inspect(fd)
	return err == nil && id == want
}
