package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// staleAfter is the age at which Node's proper-lockfile takes a lock over.
const staleAfter = 10 * time.Second

// Lock is a path that a program creates while it writes a file. nd7 takes it by making a directory there. The zero Lock is none.
type Lock struct {
	Path string
	// Git is true for a lock of git's. That is a file, so a directory there is nd7's own.
	// Otherwise it is proper-lockfile's: a directory that its holder keeps touching, and that others remove once it is stale.
	Git bool
}

// Clear removes a lock of git's that nd7 held when it was killed.
func (l Lock) Clear() {
	if info, err := os.Lstat(l.Path); err == nil && info.IsDir() {
		release, _ := l.try() // If it fails, the holder is alive.
		release()
	}
}

// Acquire waits a moment for the lock, and then fails with errBusy.
func (l Lock) Acquire() (release func(), err error) {
	const patience = 200 * time.Millisecond
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		release, err = l.try()
		if !errors.Is(err, errBusy) || time.Since(start) > patience {
			return release, err
		}
	}
}

// try takes the lock if it is free, or if its holder has died. release is never nil.
func (l Lock) try() (release func(), err error) {
	release = func() {}
	if l.Path == "" {
		return release, nil
	}
	parent, err := safefile.OpenDir(filepath.Dir(l.Path))
	if err != nil {
		return release, err
	}
	abandoned := l.staleIn() < 0
	if l.Git { // Every nd7 holds this flock for as long as it holds the lock, and loses it when it dies.
		err = unix.Flock(int(parent), unix.LOCK_EX|unix.LOCK_NB)
		abandoned = err == nil
	}
	if abandoned {
		_ = unix.Rmdir(l.Path) // This removes no file.
	}
	if !errors.Is(err, unix.EWOULDBLOCK) {
		err = os.Mkdir(l.Path, 0o700)
	}
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrExist) {
		err = errBusy
	}
	if err != nil {
		parent.Close()
		return release, err
	}
	return func() {
		_ = unix.Rmdir(l.Path)
		parent.Close()
	}, nil
}

// staleIn returns the time until others may take the lock over, which is negative once they may. It is 0 if they never will.
func (l Lock) staleIn() time.Duration {
	touched := modified(l.Path)
	if l.Git || touched.IsZero() {
		return 0
	}
	return time.Until(touched.Add(staleAfter))
}

// modified returns the zero time for a missing file.
func modified(path string) time.Time {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// SharedLock makes a lock directory that is held inside the session look held outside, and the reverse.
type SharedLock struct {
	Real, Private string
	// mirror is whichever of the two nd7 has created, or "", and original is the other.
	mirror, original string
	// copied is the time that nd7 last gave the mirror, and modified what its file system made of that.
	copied, modified time.Time
}

// Sync creates, refreshes or removes the mirror. The mirror has the original's time, so that both go stale together.
func (l *SharedLock) Sync() {
	if l.mirror == "" && !l.create(l.Real, l.Private) && !l.create(l.Private, l.Real) {
		return
	}
	switch want := modified(l.original); {
	case want.IsZero() || !l.ours():
		l.Close()
	case !want.Equal(l.copied):
		spec := unix.NsecToTimespec(want.UnixNano())
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, l.mirror, []unix.Timespec{spec, spec}, unix.AT_SYMLINK_NOFOLLOW)
		l.copied, l.modified = want, modified(l.mirror)
	}
}

func (l *SharedLock) create(original, mirror string) bool {
	if modified(original).IsZero() || os.Mkdir(mirror, 0o700) != nil {
		return false
	}
	*l = SharedLock{Real: l.Real, Private: l.Private, original: original, mirror: mirror, modified: modified(mirror)}
	return true
}

// ours is false once a program has taken a stale mirror over.
func (l *SharedLock) ours() bool { return modified(l.mirror).Equal(l.modified) }

// Close removes the mirror.
func (l *SharedLock) Close() {
	if l.mirror != "" && l.ours() {
		_ = unix.Rmdir(l.mirror)
	}
	l.mirror = ""
}
