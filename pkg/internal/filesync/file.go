package filesync

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// clockTick bounds the time within which two writes can give a file the same ctime.
const clockTick = 20 * time.Millisecond

// file is one name in an open directory, so that renaming a directory above it cannot redirect a write.
type file struct {
	dir  safefile.Dir
	name string
	// keepMode gives a replacement the mode of the file that it replaces, and not 0600.
	keepMode bool

	// content, which is nil for a missing file, and err are the outcome of the last read or write.
	content []byte
	err     error
	// version is the file's at that time. If settled is false, a later write may have left it as it is.
	version safefile.Version
	settled bool
	// changed is when a read last found new content. The ctime cannot tell it, because ext4
	// shows a truncated file as empty before it updates the ctime. unmerged is set then too.
	changed  time.Time
	unmerged bool
}

func openFile(path string, openDir func(string) (safefile.Dir, error)) (*file, error) {
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return &file{dir: dir, name: filepath.Base(path)}, nil
}

func (f *file) close() {
	if f != nil {
		f.dir.Close()
	}
}

// refresh reads the file if it may have changed, and reports whether it has.
func (f *file) refresh() bool {
	now := f.dir.Version(f.name)
	if now == f.version && f.settled {
		return false
	}
	f.version = now
	f.settled = time.Since(time.Unix(0, now.Changed)) > clockTick
	data, err := f.dir.Read(f.name, MaxSize)
	if errors.Is(err, unix.ENOENT) {
		err = nil
	} else if errors.Is(err, unix.ELOOP) {
		err = errors.New("it is a symlink")
	}
	if same(data, f.content) && (err == nil) == (f.err == nil) {
		return false
	}
	f.content, f.err = data, err
	f.changed = time.Now()
	f.unmerged = true
	return true
}

// finished reports whether a write in place has had time to end.
func (f *file) finished() bool { return time.Since(f.changed) >= writeTime }

// replace gives the file new content in one step, or removes it for nil. It
// fails with errBusy if a writer that takes no lock has changed it since it was read.
func (f *file) replace(data []byte) (err error) {
	if same(data, f.content) {
		return nil
	}
	temporary := f.name + ".nd7-" + rand.Text()[:8]
	defer func() { _ = f.dir.Remove(temporary) }()
	if err := f.create(temporary, data); err != nil {
		return err
	}
	switch {
	case f.dir.Version(f.name) != f.version:
		return errBusy
	case data == nil:
		err = f.dir.Remove(f.name)
	default:
		err = f.dir.Rename(temporary, f.name)
	}
	if err == nil {
		f.content, f.settled = data, false
	}
	return err
}

// create makes the file that is to replace this one.
func (f *file) create(name string, data []byte) error {
	created, err := f.dir.Create(name)
	if err != nil {
		return err
	}
	_, err = created.Write(data)
	if f.keepMode && f.content != nil {
		err = errors.Join(err, created.Chmod(f.version.Mode))
	}
	return errors.Join(err, created.Close())
}

// overwrite is replace for an existing text file that has to keep its inode.
func (f *file) overwrite(data []byte) error {
	if same(data, f.content) {
		return nil
	}
	opened, err := f.dir.Open(f.name, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer opened.Close()
	if f.dir.Version(f.name) != f.version {
		return errBusy
	}
	if err := safefile.WriteOver(opened, data, len(f.content)); err != nil {
		return errors.Join(err, safefile.WriteOver(opened, f.content, 0))
	}
	// The writer that replaced the file meanwhile may not have seen this change.
	if f.dir.Version(f.name).Inode != f.version.Inode {
		return errBusy
	}
	f.content, f.settled = data, false
	return nil
}
