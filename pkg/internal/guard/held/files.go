package held

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Limits on what one look reads below each path.
const (
	maxEntries = 10_000
	maxFile    = 2 << 20
	maxBytes   = 32 << 20
)

// The reasons for which a file is not read.
const (
	tooLarge = "a file that is too large to show"
	// Unreadable may stand for a directory.
	Unreadable = "something that nd7 cannot read"
	// Crowded stands for a whole directory.
	Crowded = "a directory with too many entries to compare"
)

// Files has the content of each file and symlink at and below some paths.
type Files map[string]*Content

// Read returns the files at and below some paths. They are untrusted, so it follows no symlink,
// never waits on a FIFO, and reads a bounded amount. A symlink above a path takes the place of that path.
func Read(paths ...string) Files { return Files(nil).Again(paths...) }

// Again is Read, but takes the files that have not changed from an earlier look.
func (earlier Files) Again(paths ...string) Files {
	all := Files{}
	for _, path := range paths {
		r := reader{earlier: earlier, found: Files{}, entries: maxEntries, bytes: maxBytes}
		path = r.read(path)
		if r.entries < 0 {
			r.found = Files{path: {Unread: Crowded, Version: safefile.Versions(path)[0]}}
		}
		maps.Copy(all, r.found)
	}
	return all
}

// reader reads what is below one path. entries and bytes are what it may still read.
type reader struct {
	earlier, found Files
	entries        int
	bytes          int64
}

// read returns the path that it has read, which lies above the given one if something there is no directory.
func (r *reader) read(path string) string {
	dir, err := safefile.OpenRealDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return path
	}
	if err != nil {
		return r.read(filepath.Dir(path))
	}
	defer dir.Close()
	r.add(dir, path)
	return path
}

func (r *reader) add(dir safefile.Dir, path string) {
	var st unix.Stat_t
	name := filepath.Base(path)
	err := dir.Stat(name, &st)
	c := &Content{Version: safefile.VersionOf(&st)}
	r.entries--
	switch kind := st.Mode & unix.S_IFMT; {
	case errors.Is(err, fs.ErrNotExist), r.entries < 0:
		return
	case err != nil:
	case kind == unix.S_IFDIR:
		if err = r.addDirectory(dir, path); err == nil {
			return
		}
	case r.earlier[path] != nil && r.earlier[path].Version == c.Version:
		c = r.earlier[path]
	case kind == unix.S_IFLNK:
		c.Link, err = dir.Readlink(name)
	case st.Size > min(maxFile, r.bytes):
		c.Unread = tooLarge
	default:
		c.Mode = c.Version.Mode
		c.Data, err = dir.Read(name, maxFile)
		r.bytes -= st.Size
		if err == nil && !c.Version.SettledAt(time.Now()) {
			c.Version = safefile.Version{} // A later write could leave it as it is.
		}
	}
	if err != nil {
		c.Unread = Unreadable
	}
	r.found[path] = c
}

func (r *reader) addDirectory(parent safefile.Dir, path string) error {
	dir, err := parent.Enter(filepath.Base(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	// A directory that cannot be searched would hide its files until its mode is changed.
	if err := dir.Stat(".", &unix.Stat_t{}); err != nil {
		return err
	}
	names, err := dir.Names(r.entries)
	if errors.Is(err, safefile.ErrTooManyNames) {
		r.entries = -1
		return nil
	}
	for _, name := range names {
		r.add(dir, path+string(os.PathSeparator)+name)
	}
	return err
}

// Diff returns the changes from one look to another, in the order of their paths.
// A directory that can no longer be read is one change, and so is each file that was in it.
func Diff(before, after Files) (changes []Change) {
	for path, now := range after {
		if !now.Equal(before[path]) {
			changes = append(changes, Change{Path: path, Before: before[path], After: now})
		}
	}
	for path, then := range before {
		if after[path] == nil && then != nil {
			changes = append(changes, Change{Path: path, Before: then})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}
