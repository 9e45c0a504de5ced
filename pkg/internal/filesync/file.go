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

// file is one name in an open directory, so that renaming a directory above it cannot redirect a write.
type file struct {
	dir  safefile.Dir
	path string
	// keepMode gives a replacement the mode of the file that it replaces, and not 0600.
	keepMode bool
	// content and version are those of the last read or write.
	content []byte
	version version
	// seen is when a read last found a new version.
	seen time.Time
	// synced is the content at the last finished sync, and inStep a version that is known to hold it.
	synced []byte
	inStep version
}

// version changes whenever a file is written or replaced. It is zero for a missing file.
type version struct {
	inode   uint64
	size    int64
	changed int64
	mode    uint32
}

// settled is false while a second write could still leave the version as it is, since file times are coarse.
func (v version) settled() bool { return time.Since(time.Unix(0, v.changed)) > 20*time.Millisecond }

func openFile(path string) (*file, error) {
	dir, err := safefile.OpenDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return &file{dir: dir, path: path}, nil
}

func (f *file) close() {
	if f != nil {
		f.dir.Close()
	}
}

func (f *file) name() string { return filepath.Base(f.path) }

func (f *file) stat(name string) version {
	var st unix.Stat_t
	if f.dir.Stat(name, &st) != nil {
		return version{}
	}
	return version{st.Ino, st.Size, st.Ctim.Nano(), uint32(st.Mode)} //nolint:unconvert,nolintlint // Mode has 16 bits on darwin.
}

// changed reports whether the file may differ from what it was at the last finished sync.
func (f *file) changed() bool {
	now := f.stat(f.name())
	if now == f.inStep {
		return false
	}
	settled := now.settled()
	data, err := f.load()
	if err != nil || !same(data, f.synced) {
		return true
	}
	if settled {
		f.inStep = now
	}
	return false
}

// age is the time since a read last found a new version. The ctime cannot tell it,
// because ext4 shows a truncated file as empty before it updates the ctime.
func (f *file) age() time.Duration { return time.Since(f.seen) }

// justEmptied reports whether the last read may have come in the middle of a write in place, as editors make.
func (f *file) justEmptied() bool {
	return f.content != nil && len(f.content) == 0 && len(f.synced) > 0 && f.age() < writeTime
}

// markInStep records the last read or write as the state that needs no sync.
func (f *file) markInStep() {
	f.synced = f.content
	f.inStep = version{size: -1} // No file has this, so the next look compares the content.
}

// read returns nil if the file does not exist.
func (f *file) read() ([]byte, error) {
	if now := f.stat(f.name()); now != f.version {
		f.version = now
		f.seen = time.Now()
	}
	data, err := f.load()
	if err == nil {
		f.content = data
	}
	return data, err
}

func (f *file) load() ([]byte, error) {
	data, err := f.dir.Read(f.name(), MaxSize)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	if errors.Is(err, unix.ELOOP) {
		return nil, errors.New("it is a symlink")
	}
	return data, err
}

// replace gives the file new content in one step, or removes it for nil. It
// fails with errBusy if a writer that takes no lock has changed it since it was read.
func (f *file) replace(data []byte) error {
	if same(data, f.content) {
		return nil
	}
	temporary := f.name() + ".nd7-" + rand.Text()[:8]
	if data != nil {
		defer func() { _ = f.dir.Remove(temporary) }()
		if err := f.create(temporary, data); err != nil {
			return err
		}
	}
	if f.stat(f.name()) != f.version {
		return errBusy
	}
	var err error
	if data == nil {
		err = f.dir.Remove(f.name())
	} else {
		err = f.dir.Rename(temporary, f.name())
	}
	if err != nil {
		return err
	}
	f.content = data
	f.version = f.stat(f.name())
	return nil
}

// create makes the file that is to replace this one.
func (f *file) create(name string, data []byte) error {
	created, err := f.dir.Create(name)
	if err != nil {
		return err
	}
	_, err = created.Write(data)
	if f.keepMode && f.version != (version{}) {
		err = errors.Join(err, created.Chmod(os.FileMode(f.version.mode).Perm()))
	}
	return errors.Join(err, created.Close())
}
