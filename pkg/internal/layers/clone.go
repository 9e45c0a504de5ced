package layers

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// cloner clones trees file by file. Apple advises against cloning a directory in one call.
type cloner struct {
	deadline time.Time
	// slots bounds the directories that are cloned at once.
	slots chan struct{}
}

func newCloner(deadline time.Time) cloner { return cloner{deadline, make(chan struct{}, 4)} }

// tree makes a directory whose files share their blocks with those of another. It follows no symlink.
func (c cloner) tree(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case time.Now().After(c.deadline):
		return os.ErrDeadlineExceeded
	case err != nil:
	case info.IsDir():
		err = errors.Join(c.entries(from, to), os.Chmod(to, info.Mode().Perm()))
	case info.Mode().IsRegular():
		err = cloneFile(from, to, info)
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := os.Readlink(from) // An empty one fails too.
		err = os.Symlink(target, to)
	}
	return err
}

func (c cloner) entries(from, to string) error {
	entries, err := os.ReadDir(from)
	if err := errors.Join(err, os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	var others sync.WaitGroup
	failures := make([]error, len(entries))
	for i, e := range entries {
		clone := func() bool {
			// The user's own tool may be removing its temporary files.
			source := filepath.Join(from, e.Name())
			if err := c.tree(source, filepath.Join(to, e.Name())); err != nil && safefile.Exists(source) {
				failures[i] = err
				return false
			}
			return true
		}
		if e.IsDir() && c.takeSlot() {
			others.Go(func() {
				clone()
				<-c.slots
			})
		} else if !clone() {
			break
		}
	}
	others.Wait()
	return errors.Join(failures...)
}

func (c cloner) takeSlot() bool {
	select {
	case c.slots <- struct{}{}:
		return true
	default:
		return false
	}
}
