package filesync

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	// maxBusy bounds the files that are watched by name.
	maxBusy = 16
	// removalWindow is how long after its last change the session's removal of a file counts.
	// A later one may be the work of the system, which clears old temporary files.
	removalWindow = 24 * time.Hour
)

var (
	errConflict = errors.New("it has changed outside the session too")
	errForeign  = errors.New("it is not this project's")
)

// Dir is a session's share of a directory of data. An entry is a file or a tree of files, and is the session's as a whole or not
// at all. The session has copies of the entries that it has asked for and those that it has made, and each is kept in step.
// Only regular files are copied, and no symlink is followed on either side.
type Dir struct {
	// Real is the user's directory and Private the session's, by paths without symlinks.
	Real, Private string
	// Depth is the number of directories between those and an entry.
	Depth int
	// Owns reports whether an entry is the session's. exists is true if the user's directory has it already.
	Owns func(entry string, exists bool) bool
	// Skip are patterns for the paths that the Dir leaves alone on both sides.
	Skip []string
	// OneWay keeps the user's changes from the session.
	OneWay bool

	// owned has the entries that Owns has accepted.
	owned map[string]bool
	// base has each file's versions from when both sides were last in step.
	base map[string]versions
	// busy are the files that the session has written last.
	busy []string
}

// versions are those of a file and its copy.
type versions struct{ actual, private safefile.Version }

// Add has the next Sync copy those of some entries that exist and are the session's.
func (d *Dir) Add(entries ...string) {
	for _, entry := range entries {
		if filepath.IsLocal(entry) && d.entryOf(entry) == entry && d.exists(entry) {
			d.adopt(entry)
		}
	}
}

// Entries returns those that are known to be the session's.
func (d *Dir) Entries() []string { return slices.Sorted(maps.Keys(d.owned)) }

func (d *Dir) exists(entry string) bool {
	return safefile.Versions(filepath.Join(d.Real, entry))[0] != safefile.Version{}
}

// adopt reports whether an entry is the session's. One that is stays so.
func (d *Dir) adopt(entry string) bool {
	if d.owned == nil {
		d.owned, d.base = map[string]bool{}, map[string]versions{}
	}
	if !d.owned[entry] && d.Owns(entry, d.exists(entry)) {
		d.owned[entry] = true
	}
	return d.owned[entry]
}

// entryOf returns the entry that holds a file.
func (d *Dir) entryOf(file string) string {
	names := strings.Split(file, "/")
	return filepath.Join(names[:min(len(names), d.Depth+1)]...)
}

// Sync brings both sides in step. Its error names each of the session's files that the user's directory does not get.
// It tells watch of each directory, and of some of their entries, whose change gives it more to do.
func (d *Dir) Sync(watch func(dir string, names ...string)) (err error) {
	for _, file := range d.busy {
		watch(filepath.Join(d.Private, filepath.Dir(file)), filepath.Base(file))
	}
	private := tree{root: d.Private, skip: d.Skip, enter: watch, files: map[string]safefile.Version{}}
	if err := private.add("."); err != nil {
		return err
	}
	refused := map[string]bool{}
	for file := range private.files {
		entry := d.entryOf(file)
		refused[entry] = refused[entry] || !d.adopt(entry)
	}
	actual := tree{root: d.Real, skip: d.Skip, enter: func(string, ...string) {}, files: map[string]safefile.Version{}}
	for entry := range d.owned {
		if err := actual.add(entry); err != nil {
			return err
		}
	}
	files := slices.AppendSeq(slices.Collect(maps.Keys(private.files)), maps.Keys(actual.files))
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		var failure error
		if !refused[d.entryOf(file)] {
			failure = d.syncFile(file, versions{actual.files[file], private.files[file]})
		} else if !sameFiles(filepath.Join(d.Real, file), filepath.Join(d.Private, file)) {
			failure = errForeign
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%q: %w", file, failure))
		}
	}
	return err
}

// syncFile copies a file from the side that has changed it.
func (d *Dir) syncFile(file string, now versions) (err error) {
	var missing safefile.Version
	actual, private := filepath.Join(d.Real, file), filepath.Join(d.Private, file)
	base := d.base[file]
	usersChange, sessionsChange := now.actual != base.actual, now.private != base.private
	switch {
	case usersChange && now.actual != missing && d.OneWay:
		return errConflict
	case usersChange && now.actual != missing && (!sessionsChange || now.private == missing):
		now.private, err = transfer(actual, private, now.actual, now.private)
	case !sessionsChange:
	case now.private == missing:
		if time.Since(time.Unix(0, base.private.Changed)) < removalWindow {
			now.actual, err = missing, remove(actual)
		}
	case usersChange && now.actual != missing && !begins(private, actual):
		err = errConflict
	default:
		now.actual, err = transfer(private, actual, now.private, now.actual)
		if !slices.Contains(d.busy, file) {
			d.busy = append(d.busy[max(0, len(d.busy)+1-maxBusy):], file)
		}
	}
	if err == nil {
		d.base[file] = now
	}
	return err
}
