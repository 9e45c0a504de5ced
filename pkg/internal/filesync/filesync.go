// Package filesync keeps a session's private copy of a file in step with the
// user's own. It is for files that mix state with things that run: the session
// changes its copy freely, and a Merge decides what is copied back.
//
// A copy is untrusted. It is read through no symlink, up to a size, and reaches
// the real file only by way of a parser.
package filesync

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	// MaxSize bounds both files.
	MaxSize = 64 << 20
	// writeTime is how long a file may be incomplete before it counts as finished.
	writeTime = time.Second
)

// errBusy means that another program is writing, so that a later try may succeed.
var errBusy = errors.New("another program is writing it")

// Merged is the new content of both files.
type Merged struct {
	Real, Private []byte
	// Held is the session's changes that Private has and Real does not get. Neither gets those in Undone.
	Held, Undone Difference
}

// Difference is two files that have only the keys in which two others differ. It is zero if there is none.
type Difference struct{ Before, After []byte }

// Merge combines the changes that each side has made since base. A file that does not exist is nil.
type Merge func(base, private, actual []byte) (Merged, error)

// Spec describes a file and its copy.
type Spec struct {
	// Real is the user's file, by a path without symlinks. Private is the copy, as nd7 run sees it.
	Real, Private string
	// RealLock and PrivateLock are the locks that the file's own program takes before it writes.
	RealLock, PrivateLock Lock
	Merge                 Merge
	// Split, unless it is nil, gives the session only its share of the file. The rest is never changed.
	Split Split
	// View, unless it is nil, makes a copy that the session has not changed. Merge then owes the same to its own.
	View func(actual []byte) []byte
	// Removable has the real file removed when the copy is. Otherwise the copy is made again.
	Removable bool
	// Restore has a copy that stays unusable made again. It is for a file that
	// restricts the session, and that its program ignores if it is broken.
	Restore bool
	// InPlace has the real file overwritten instead of replaced. It is for a file in a directory that the
	// session can write: there it could change a temporary file, and a rename would detach the file's mount.
	InPlace bool
}

// Copy is a file and its private copy. It is not safe for concurrent use.
type Copy struct {
	Spec
	// Held is that of the last merge. Undone has that of each merge that has undone something, until the caller clears it.
	Held   Difference
	Undone []Difference
	// SetAside is where Restore has put the last broken copy, or "".
	SetAside string

	actual, private *file
	// base is the session's share of the real file when the two were last in step.
	base []byte
	// err is the outcome of the last merge, and blocker the lock that it could not take.
	err     error
	blocker Lock
}

// Open makes the copy. The real file need not exist, but both directories must.
func Open(s Spec) (c *Copy, err error) {
	c = &Copy{Spec: s}
	c.actual, err = openFile(s.Real, safefile.OpenRealDir)
	if err == nil {
		c.private, err = openFile(s.Private, safefile.OpenDir)
	}
	if err == nil {
		c.actual.keepMode = true
		err = c.merge(Lock{})
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close releases the directories.
func (c *Copy) Close() {
	c.actual.close()
	c.private.close()
}

// Contents returns both files as they were last read or written.
func (c *Copy) Contents() (actual, private []byte) { return c.actual.content, c.private.content }

// Paths returns the files and locks whose change can give Sync something to do.
func (c *Copy) Paths() []string {
	return slices.DeleteFunc([]string{c.Real, c.Private, c.RealLock.Path, c.PrivateLock.Path}, func(path string) bool { return path == "" })
}

// Sync brings both files in step if either has changed. After a failure nothing is lost, and Finish reports one that lasts.
// It is to be called whenever one of Paths has changed, and also after the time that it returns, if that is positive.
func (c *Copy) Sync() (again time.Duration) {
	release, err := c.blocker.try()
	if errors.Is(err, errBusy) {
		return c.blocker.staleIn()
	}
	release()
	const tries = 5
	for range tries {
		if !c.refresh() && !errors.Is(c.err, errBusy) {
			break
		}
		c.err = c.merge(c.PrivateLock)
		if !errors.Is(c.err, errBusy) || c.blocker != (Lock{}) {
			break
		}
	}
	switch {
	case c.err == nil:
		return 0
	case c.blocker != (Lock{}):
		return c.blocker.staleIn()
	case errors.Is(c.err, errBusy), c.Restore && !c.private.finished():
		return writeTime
	case c.Restore && c.setAsideIfBroken():
		return c.Sync()
	}
	return 0
}

// Finish saves the last changes, once the session's processes have ended. It
// ignores the copy's lock, and waits for the real one until that would be stale.
func (c *Copy) Finish() error {
	c.private.refresh()
	for start := time.Now(); c.private.unmerged; time.Sleep(10 * time.Millisecond) {
		if err := c.merge(Lock{}); !errors.Is(err, errBusy) || time.Since(start) > staleAfter+time.Second {
			return err
		}
	}
	return nil
}

// refresh reports whether either file has changed since it was last read.
func (c *Copy) refresh() bool {
	actual, private := c.actual.refresh(), c.private.refresh()
	return actual || private
}

// merge is one try to bring both files in step.
func (c *Copy) merge(privateLock Lock) error {
	c.blocker = Lock{}
	c.refresh()
	if err := cmp.Or(c.private.err, c.actual.err); err != nil {
		return err
	}
	// Editors empty a file before they write it.
	if same(c.actual.content, []byte{}) && len(c.base) > 0 && !c.actual.finished() {
		return errBusy
	}
	merged, share, err := c.combine(c.private.content, c.actual.content)
	if err != nil {
		return err
	}
	if max(len(merged.Real), len(merged.Private)) > MaxSize {
		return fmt.Errorf("it would be larger than %d MiB", MaxSize>>20)
	}
	err = c.write(merged, privateLock)
	if err == nil {
		c.base = share
	}
	return err
}

func (c *Copy) combineWhole(private, actual []byte) (Merged, error) {
	switch {
	case private == nil && c.Removable && same(actual, c.base):
		return Merged{}, nil
	case private == nil, same(private, c.base): // The user's newer content outweighs the session's removal.
		if c.View != nil && actual != nil {
			return Merged{Real: actual, Private: c.View(actual)}, nil
		}
		return Merged{Real: actual, Private: actual}, nil
	}
	return c.Merge(c.base, private, actual)
}

// write fails with errBusy, and changes nothing, if a file that it has to change is no longer as it was read.
// It locks no other file, because git fails at once on a lock that is held.
func (c *Copy) write(merged Merged, privateLock Lock) error {
	for _, side := range []struct {
		*file
		lock Lock
		want []byte
	}{{c.actual, c.RealLock, merged.Real}, {c.private, privateLock, merged.Private}} {
		if same(side.want, side.content) {
			continue
		}
		release, err := side.lock.Acquire()
		if errors.Is(err, errBusy) {
			c.blocker = side.lock
		}
		if err != nil {
			return err
		}
		defer release()
		if side.refresh() {
			return errBusy
		}
	}
	save := c.actual.replace
	if c.InPlace {
		save = c.actual.overwrite
	}
	if err := save(merged.Real); err != nil {
		return err
	}
	// If this fails, the next merge finds the same changes on both sides.
	if err := c.private.replace(merged.Private); err != nil {
		return err
	}
	c.private.unmerged = false
	c.Held = merged.Held
	if merged.Undone.After != nil {
		c.Undone = append(c.Undone, merged.Undone)
	}
	return nil
}

// setAsideIfBroken renames the copy if the fault lies with it, and reports whether it did.
func (c *Copy) setAsideIfBroken() bool {
	copied := c.private
	if copied.err == nil && !same(copied.content, []byte{}) {
		if _, err := c.Merge(nil, copied.content, nil); err == nil {
			return false
		}
	}
	suffix := ".broken-" + rand.Text()[:8]
	if !copied.unmerged || copied.dir.Rename(copied.name, copied.name+suffix) != nil {
		return false
	}
	c.SetAside = c.Private + suffix
	return true
}

// same tells a missing file from an empty one.
func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
