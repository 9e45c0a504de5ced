package filesync

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Lock is a path that a program creates while it writes a file. The zero Lock is none.
type Lock struct {
	Path string
	// Directory is true for the lock of Node's proper-lockfile: a directory that
	// its holder keeps touching, and that others remove once it is stale.
	// Otherwise it is a file, as git's is, and only its holder removes it.
	Directory bool
}

// staleAfter is the age at which proper-lockfile takes a lock over.
const staleAfter = 10 * time.Second

// acquire waits a moment for the lock, and then fails with errBusy.
func (l Lock) acquire() (release func(), err error) {
	if l.Path == "" {
		return func() {}, nil
	}
	const tries = 20
	for range tries {
		err = l.create()
		if err == nil {
			return func() { _ = os.Remove(l.Path) }, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if info, err := os.Lstat(l.Path); err == nil && l.Directory && time.Since(info.ModTime()) > staleAfter {
			_ = unix.Rmdir(l.Path)
		}
		time.Sleep(time.Millisecond)
	}
	return nil, errBusy
}

func (l Lock) create() error {
	if l.Directory {
		return os.Mkdir(l.Path, 0o700)
	}
	f, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// SharedLock makes a lock directory that is held inside the session look held
// outside, and the reverse. It is for a lock that is held for much longer than
// the time between two calls of Sync.
type SharedLock struct {
	Real, Private string
	// mirror is whichever of the two nd7 has created, or "". original is the other, and modified the time that nd7 gave the mirror.
	mirror, original string
	modified         time.Time
}

// Sync creates, refreshes or removes the mirror. The mirror has the original's time, so that both go stale together.
func (l *SharedLock) Sync() {
	if l.mirror == "" && !l.create(l.Real, l.Private) && !l.create(l.Private, l.Real) {
		return
	}
	info, err := os.Lstat(l.original)
	if err != nil || !l.ours() {
		l.Close()
		return
	}
	if info.ModTime().Equal(l.modified) {
		return
	}
	modified := unix.NsecToTimespec(info.ModTime().UnixNano())
	_ = unix.UtimesNanoAt(unix.AT_FDCWD, l.mirror, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
	l.noteTime()
}

func (l *SharedLock) create(original, mirror string) bool {
	if _, err := os.Lstat(original); err != nil || os.Mkdir(mirror, 0o700) != nil {
		return false
	}
	l.original = original
	l.mirror = mirror
	l.noteTime()
	return true
}

func (l *SharedLock) noteTime() {
	if info, err := os.Lstat(l.mirror); err == nil {
		l.modified = info.ModTime()
	}
}

// ours is false once a program has taken a stale mirror over.
func (l *SharedLock) ours() bool {
	info, err := os.Lstat(l.mirror)
	return err == nil && info.ModTime().Equal(l.modified)
}

// Close removes the mirror.
func (l *SharedLock) Close() {
	if l.ours() {
		_ = unix.Rmdir(l.mirror)
	}
	l.mirror = ""
}
