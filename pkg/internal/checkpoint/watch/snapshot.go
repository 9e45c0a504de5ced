// Package watch detects changes to files that a session can write and that
// later run outside the sandbox. The files are untrusted, so it follows no
// symlink, never blocks on a FIFO, and reads a bounded amount.
package watch

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Limits on one watched path.
const (
	// Content is compared for the first maxHashed files of up to maxContent bytes.
	maxContent = 256 << 10
	maxHashed  = 500
	// Beyond maxEntries only the names in the directories that are open are compared.
	maxEntries = 100_000
)

// Snapshot is a description of each file at and below some paths.
type Snapshot map[string]string

// Take describes the paths, which were free of symlinks when the session began.
func Take(paths []string) Snapshot {
	s := Snapshot{}
	for _, name := range paths {
		if symlink := symlinkAncestor(name); symlink != "" {
			name = symlink
		}
		budget := maxEntries
		s.add(name, &budget)
	}
	return s
}

// symlinkAncestor returns the first directory above name that is now a symlink, or "".
func symlinkAncestor(name string) string {
	for i := 1; i < len(name); i++ {
		if name[i] != '/' {
			continue
		}
		if info, err := os.Lstat(name[:i]); err != nil {
			return ""
		} else if info.Mode()&os.ModeSymlink != 0 {
			return name[:i]
		}
	}
	return ""
}

func (s Snapshot) add(name string, budget *int) {
	info, err := os.Lstat(name)
	*budget--
	switch {
	case os.IsPermission(err):
		s[name] = "unreadable"
	case err != nil:
	case info.IsDir():
		s.addDirectory(name, budget)
	case info.Mode()&os.ModeSymlink != 0:
		target, _ := os.Readlink(name)
		s[name] = "symlink to " + target
	case info.Mode().IsRegular() && info.Size() <= maxContent && maxEntries-*budget <= maxHashed:
		data, err := safefile.Read(name, maxContent)
		s[name] = status(name) + contentMark + fmt.Sprint(info.Mode(), sha256.Sum256(data), err == nil)
	default:
		s[name] = status(name)
	}
}

// contentMark comes between a file's status and the hash of its content. No path holds it.
const contentMark = "\x00"

// status changes with every write, because no process can set the time of a file's last change.
func status(name string) string {
	var st unix.Stat_t
	err := unix.Lstat(name, &st)
	return fmt.Sprint(st.Mode, st.Ino, st.Size, st.Ctim.Nano(), err == nil)
}

// differ compares two descriptions of a file, by content if both have it.
func differ(a, b string) bool {
	statusA, contentA, hashedA := strings.Cut(a, contentMark)
	statusB, contentB, hashedB := strings.Cut(b, contentMark)
	if hashedA && hashedB {
		return contentA != contentB
	}
	return statusA != statusB
}

func (s Snapshot) addDirectory(name string, budget *int) {
	var names []string
	d, err := safefile.OpenDir(name)
	if err == nil {
		names, err = d.Names(math.MaxInt32)
		d.Close()
	}
	slices.Sort(names)
	for i, entry := range names {
		if *budget <= 0 {
			s[name] = fmt.Sprint(sha256.Sum256([]byte(strings.Join(names[i:], "/"))))
			return
		}
		if !strings.HasSuffix(name, "/.git/hooks") || !strings.HasSuffix(entry, ".sample") { // Git never runs its sample hooks.
			s.add(filepath.Join(name, entry), budget)
		}
	}
	if err != nil {
		s[name] = "unreadable"
	}
}

// How says what happened to a file.
type How string

// The changes.
const (
	Created How = "created"
	Changed How = "changed"
	Removed How = "removed"
)

// Change is one file's change.
type Change struct {
	Path string
	How  How
}

// Since returns, in order, what differs from an earlier snapshot.
func (s Snapshot) Since(before Snapshot) (changes []Change) {
	for name, now := range s {
		if then, existed := before[name]; !existed {
			changes = append(changes, Change{name, Created})
		} else if differ(now, then) {
			changes = append(changes, Change{name, Changed})
		}
	}
	for name := range before {
		if _, exists := s[name]; !exists {
			changes = append(changes, Change{name, Removed})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}
