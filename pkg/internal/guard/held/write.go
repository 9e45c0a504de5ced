package held

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// errChanged means that a change no longer fits its file.
var errChanged = errors.New("it has changed since")

// errNothingToDo means that a file no longer has the change that was to be put back.
var errNothingToDo = errors.New("it is as it was")

// Apply makes the change to the file as it is now, under the file's lock. It writes nothing that the user has not been shown.
func (c Change) Apply() error {
	if c.After.IsUnread() {
		return fmt.Errorf("nd7 has no copy of %s", c.After.Unread)
	}
	dir, err := c.openDir()
	if err != nil {
		return err
	}
	defer dir.Close()
	release, err := c.Lock.Acquire()
	if err != nil {
		return err
	}
	defer release()
	now := c.present(dir)
	next, err := c.Onto(now)
	if err != nil {
		return err
	}
	return c.write(dir, now, next)
}

// Onto returns what the change makes of a version of its file.
func (c Change) Onto(now *Content) (*Content, error) {
	f, merges := formats[c.Format]
	switch {
	case now.Equal(c.Before), now.Equal(c.After):
		return c.After, nil
	case !merges || !c.After.isRegular() || (now != nil && !now.isRegular()):
		return nil, errChanged
	}
	data, err := f.merge(c.Before.data(), c.After.Data, now.data())
	if err != nil {
		return nil, fmt.Errorf("%w, and cannot be merged: %w", errChanged, err)
	}
	return &Content{Data: data, Mode: cmp.Or(now, c.After).Mode}, nil
}

// restore brings Before back, whatever the file holds now. It first gives that to keep, and stops if keep fails.
// What nd7 cannot show, or could not replace, is renamed, and aside is then its new path.
func (c Change) restore(keep func(now *Content) error) (aside string, err error) {
	dir, err := c.openDir()
	if err != nil {
		return "", err
	}
	defer dir.Close()
	// A session can leave the lock behind, and must not keep its change that way.
	if release, err := c.Lock.Acquire(); err == nil {
		defer release()
	}
	now := c.present(dir)
	hasCopy := !c.Before.IsUnread()
	switch {
	case now.Equal(c.Before):
		return "", errNothingToDo
	case now != nil && (now.IsUnread() || len(now.Data) > maxFile || !hasCopy):
		aside, now = c.Path+".nd7-"+rand.Text()[:8], nil
		err = dir.Rename(filepath.Base(c.Path), filepath.Base(aside))
	case !hasCopy:
		return "", errNothingToDo
	default:
		err = keep(now)
	}
	if err != nil {
		return "", err
	}
	if !hasCopy {
		return aside, nil
	}
	return aside, c.write(dir, now, c.Before)
}

// openDir makes the file's directory if it is missing, and takes back any permission that a session has taken from its owner.
func (c Change) openDir() (safefile.Dir, error) {
	path := filepath.Dir(c.Path)
	if parent, err := safefile.OpenRealDir(filepath.Dir(path)); err == nil {
		var st unix.Stat_t
		if parent.Stat(filepath.Base(path), &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && st.Mode&0o700 != 0o700 {
			_ = parent.Chmod(filepath.Base(path), uint32(safefile.VersionOf(&st).Mode)|0o700) // If it fails, so does the write.
		}
		parent.Close()
	}
	return safefile.MakeRealDir(path)
}

// present returns what is at the path now. A directory counts as unread, and an empty one is removed.
func (c Change) present(dir safefile.Dir) *Content {
	name := filepath.Base(c.Path)
	_ = unix.Unlinkat(int(dir), name, unix.AT_REMOVEDIR)
	if target, err := dir.Readlink(name); err == nil {
		return &Content{Link: target}
	}
	version := dir.Version(name)
	data, err := dir.Read(name, filesync.MaxSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return &Content{Unread: Unreadable, Version: version}
	}
	return &Content{Data: data, Mode: version.Mode, Version: version}
}

// write replaces one version of the file by another.
func (c Change) write(dir safefile.Dir, now, next *Content) error {
	name := filepath.Base(c.Path)
	switch {
	case now.Equal(next):
		return nil
	case next == nil:
		return dir.Remove(name)
	case c.Overwrite && now.isRegular() && next.isRegular():
		f, err := dir.Open(name, os.O_WRONLY)
		if err != nil {
			return err
		}
		return errors.Join(safefile.WriteOver(f, next.Data, len(now.Data)), f.Close())
	}
	temporary := name + ".nd7-" + rand.Text()[:8]
	defer func() { _ = dir.Remove(temporary) }()
	if err := create(dir, temporary, next, cmp.Or(next.Mode, cmp.Or(now, next).Mode, 0o600)); err != nil {
		return err
	}
	return dir.Rename(temporary, name)
}

func create(dir safefile.Dir, name string, c *Content, mode fs.FileMode) error {
	if c.Link != "" {
		return unix.Symlinkat(c.Link, int(dir), name)
	}
	f, err := dir.Create(name)
	if err != nil {
		return err
	}
	_, err = f.Write(c.Data)
	return errors.Join(err, f.Chmod(mode), f.Close())
}
