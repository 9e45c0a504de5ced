package mounts

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Move says that what was hidden at From is now at To.
type Move struct {
	From, To string
	// Link means that From is a symlink to To.
	Link bool
}

// Tracker follows hidden files through renames, of the file or of a directory
// above it. It holds each open, and asks the kernel for its present path.
// A path that a file was moved to counts until the file is moved back, because
// an editor saves by putting a new file there.
type Tracker struct {
	// Workspace is the one that covers its origin, or nil. Its files are opened by their
	// own paths, since the kernel has no path for a file that has left the top of its mount.
	Workspace *policy.Workspace

	open map[tracked]int
	// visited has each move that has been seen, and the files that made it.
	visited map[Move][]tracked
}

// maxVisited is the number of moves above which those to a path that no longer exists are forgotten.
const maxVisited = 256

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

// AddMatch follows a file that a pattern hides. Whatever takes its place is hidden by its name.
func (t *Tracker) AddMatch(name string) { t.add(name, name, "") }

// AddMoved follows the file that is now where a hidden one was moved to.
func (t *Tracker) AddMoved(m Move) {
	if !m.Link {
		t.add(m.To, m.From, "")
	}
}

func (t *Tracker) add(name, origin, entry string) bool {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || uint64(len(t.open)) >= limit.Cur/2 {
		return false
	}
	fd, err := safefile.OpenPath(t.Workspace.InCopy(name))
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
		t.visited = map[Move][]tracked{}
	}
	t.open[key] = fd
	return true
}

// Moves returns, sorted, where the files have been since they left their paths, and where the symlinks at those paths lead.
func (t *Tracker) Moves() (moves []Move) {
	for key, fd := range t.open {
		now, exists := t.locate(key, fd)
		move := Move{From: key.origin, To: t.Workspace.InOrigin(path.Join(now, key.entry))}
		switch {
		case now == "":
		case move.To != key.origin:
			by := t.visited[move]
			if exists && !slices.Contains(by, key) {
				by = append(by, key)
			}
			t.visited[move] = by
		case exists:
			maps.DeleteFunc(t.visited, func(_ Move, by []tracked) bool { return slices.Contains(by, key) })
			if key.id.kind != unix.S_IFLNK {
				continue
			}
			if target, ok := safefile.LinkTarget(key.origin); ok {
				moves = append(moves, Move{From: key.origin, To: target, Link: true})
			}
		}
	}
	if len(t.visited) > maxVisited {
		maps.DeleteFunc(t.visited, func(m Move, _ []tracked) bool { return unix.Access(m.To, unix.F_OK) == unix.ENOENT })
	}
	// The sort is stable, so a link comes before a move between the same paths.
	moves = slices.AppendSeq(moves, maps.Keys(t.visited))
	slices.SortStableFunc(moves, func(a, b Move) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return slices.Compact(moves)
}

// locate returns a file's path, or "" if that is unknown. Of a removed file it returns the last path, and stops following it.
func (t *Tracker) locate(key tracked, fd int) (name string, exists bool) {
	name, err := os.Readlink(safefile.FDPath(fd))
	// The kernel adds this to a removed name, which then leads to no file or to another.
	last, removed := strings.CutSuffix(name, " (deleted)")
	if err == nil && (!removed || hasID(name, key.id)) {
		return name, true
	}
	_ = unix.Close(fd)
	delete(t.open, key)
	for move, by := range t.visited { // Another file can now get its inode number.
		t.visited[move] = slices.DeleteFunc(by, func(other tracked) bool { return other == key })
	}
	return last, false
}

func hasID(name string, want fileID) bool {
	fd, err := safefile.OpenPath(name)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	id, _, err := inspect(fd)
	return err == nil && id == want
}
