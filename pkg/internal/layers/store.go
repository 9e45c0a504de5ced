// Package layers keeps what sessions write in place of the user's caches. Each project has its own
// layers. A session locks one for its whole life, and no layer is ever merged with another.
package layers

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// The bounds on all of a user's layers together.
const (
	MaxSize = 20 << 30
	MaxAge  = 30 * 24 * time.Hour
)

// The entries of a layer's directory. A session can write none of them but cachesName.
const (
	// lockName holds the project's path. Its time is that of the last use.
	lockName = "lock"
	// runningName exists while a session has the layer, and holds the ID of that boot.
	runningName = "running"
	// sizeName holds the layer's size in bytes, as of the file's time.
	sizeName = "size"
	// clonedName has the time of the last cloning.
	clonedName = "cloned"
	cachesName = "caches"
)

// trashPrefix begins the name of a layer that is being removed.
const trashPrefix = ".removed-"

// Store is the directory that holds the layers.
type Store struct {
	Dir     string
	MaxSize int64
	MaxAge  time.Duration
}

// In returns the store in a directory, with the usual bounds.
func In(dir string) Store { return Store{Dir: dir, MaxSize: MaxSize, MaxAge: MaxAge} }

// unusual matches what a tool might mistake in a path.
var unusual = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// Path returns the directory of one of a project's layers, which are numbered from 1.
func (s Store) Path(project string, number int) string {
	name := unusual().ReplaceAllString(filepath.Base(project), "_")
	return filepath.Join(s.Dir, fmt.Sprintf("%.24s-%.8x-%d", name, sha256.Sum256([]byte(project)), number))
}

// Layer is one that this process has locked.
type Layer struct {
	Dir  string
	lock *os.File
}

var errBusy = errors.New("a session has the layer")

// Take locks the first of a project's layers that is free, or a new one.
func (s Store) Take(project string) (*Layer, error) {
	for number := 1; ; {
		dir := s.Path(project, number)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		l, err := lock(dir)
		switch {
		case errors.Is(err, errBusy):
			number++
			continue
		case err != nil:
			return nil, err
		case l.crashed() || recordedSize(dir) > s.MaxSize:
			if err := l.discard(); err != nil {
				return nil, err
			}
			continue
		}
		_, err = l.lock.WriteAt([]byte(project), 0)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, runningName), bootID(), 0o600)); err != nil {
			l.Release()
			return nil, err
		}
		return l, nil
	}
}

// lock does not wait. A layer that is discarded meanwhile counts as busy.
func lock(dir string) (*Layer, error) {
	name := filepath.Join(dir, lockName)
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errBusy
	}
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	opened, _ := f.Stat() // Without it, the files are not the same.
	named, _ := os.Lstat(name)
	if errors.Is(err, unix.EWOULDBLOCK) || (err == nil && !os.SameFile(opened, named)) {
		err = errBusy
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return &Layer{Dir: dir, lock: f}, nil
}

// bootID is empty on macOS.
func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return id
}

// crashed reports whether the machine went down during the layer's last session. An overlay syncs nothing, so its files may be cut short.
func (l *Layer) crashed() bool {
	id, err := safefile.Read(filepath.Join(l.Dir, runningName), 1<<10)
	return err == nil && !bytes.Equal(id, bootID())
}

// discard takes the whole layer away.
func (l *Layer) discard() error {
	defer l.lock.Close()
	return l.trash(l.Dir)
}

// trash takes a directory away at once, and leaves the removal of its files to Evict.
func (l *Layer) trash(dir string) error {
	return os.Rename(dir, filepath.Join(filepath.Dir(l.Dir), trashPrefix+rand.Text()))
}

// Release lets another session take the layer.
func (l *Layer) Release() {
	now := time.Now()
	// If these fail, the layer only goes sooner.
	_ = os.Remove(filepath.Join(l.Dir, runningName))
	_ = os.Chtimes(l.lock.Name(), now, now)
	_ = l.lock.Close()
}

// RemoveCommand returns the shell line that removes a layer, or all of them. Go makes its modules read-only.
func RemoveCommand(dir string) string {
	return shellword.Join("chmod", "-R", "u+rwX", dir) + " && " + shellword.Join("rm", "-rf", dir)
}
