package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir is the descriptor of a directory, so renaming one above it redirects nothing. Each method
// names one entry, and follows no symlink. os.Root would follow one that stays inside the root.
type Dir int

// workingDir takes whole paths, of which it follows all but the last name.
const workingDir = Dir(unix.AT_FDCWD)

// ErrTooManyNames means that a directory was listed only in part.
var ErrTooManyNames = errors.New("the directory has too many entries")

// OpenDir opens a directory, and follows no symlink at the end of its path.
func OpenDir(path string) (Dir, error) {
	d, err := workingDir.Enter(path)
	return d, describe(path, err)
}

// OpenRealDir opens a directory in order to reach its entries, and follows no symlink anywhere in its path.
func OpenRealDir(path string) (Dir, error) {
	fd, err := retry(func() (int, error) { return openReal(path, onlyReach|unix.O_DIRECTORY) })
	return Dir(fd), describe(path, err)
}

// ReadDir returns the entries of a directory, in no order, and follows no symlink anywhere in its path.
func ReadDir(path string) ([]fs.DirEntry, error) {
	fd, err := retry(func() (int, error) { return openReal(path, unix.O_RDONLY|unix.O_DIRECTORY) })
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	return dir.ReadDir(-1)
}

// Chmod sets the permissions of a file, and follows no symlink anywhere in its path.
func Chmod(path string, mode uint32) error {
	parent, err := OpenRealDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Chmod(filepath.Base(path), mode&0o7777)
}

// MakeRealDir is OpenRealDir, but makes each directory that is missing.
func MakeRealDir(path string) (Dir, error) {
	d, err := OpenRealDir(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return d, err
	}
	parent, err := MakeRealDir(filepath.Dir(path))
	if err != nil {
		return parent, err
	}
	defer parent.Close()
	if err := unix.Mkdirat(int(parent), filepath.Base(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return -1, &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return OpenRealDir(path)
}

func describe(name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "open", Path: name, Err: err}
}

// retry repeats a call that a signal has interrupted, which network and FUSE file systems report.
func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// Close releases the descriptor.
func (d Dir) Close() { _ = unix.Close(int(d)) }

// open does not wait on a FIFO.
func (d Dir) open(name string, flags int) (int, error) {
	const always = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	return retry(func() (int, error) { return unix.Openat(int(d), name, always|flags, 0o600) })
}

// newFile takes a descriptor over.
func newFile(fd int, name string) *os.File {
	_ = unix.SetNonblock(fd, false) // This only spares the runtime an attempt to poll it.
	return os.NewFile(uintptr(fd), name)
}

// Enter opens a subdirectory.
func (d Dir) Enter(name string) (Dir, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	return Dir(fd), err
}

// Open opens a regular file with the flags of open(2). A file that it creates is private.
func (d Dir) Open(name string, flags int) (*os.File, error) {
	fd, err := d.OpenDescriptor(name, flags, new(unix.Stat_t))
	if err != nil {
		return nil, err
	}
	return newFile(fd, name), nil
}

// OpenDescriptor is Open for a caller that wants the bare descriptor, and the file's status.
func (d Dir) OpenDescriptor(name string, flags int, st *unix.Stat_t) (int, error) {
	fd, err := d.open(name, flags)
	if err != nil {
		return -1, describe(name, err)
	}
	if unix.Fstat(fd, st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		_ = unix.Close(fd)
		return -1, fmt.Errorf("%s is not a regular file", name)
	}
	return fd, nil
}

// OpenFileOrDir opens a regular file or a directory for reading.
func (d Dir) OpenFileOrDir(name string) (*os.File, error) {
	if inner, err := d.Enter(name); err == nil {
		return newFile(int(inner), name), nil
	}
	return d.Open(name, unix.O_RDONLY)
}

// Create makes a private file, and fails with fs.ErrExist if anything has the name.
func (d Dir) Create(name string) (*os.File, error) {
	return d.Open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
}

// CreateWith is Create for a file whose content is at hand.
func (d Dir) CreateWith(name string, content []byte) error {
	f, err := d.Create(name)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

// Read returns the content of a regular file of at most limit bytes.
func (d Dir) Read(name string, limit int64) ([]byte, error) {
	f, err := d.Open(name, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	return data, err
}

// Stat fills in the status of an entry.
func (d Dir) Stat(name string, st *unix.Stat_t) error {
	_, err := retry(func() (int, error) { return 0, unix.Fstatat(int(d), name, st, unix.AT_SYMLINK_NOFOLLOW) })
	return err
}

// Names returns the first entries, and ErrTooManyNames if there are more than limit.
func (d Dir) Names(limit int) ([]string, error) {
	again, err := d.Enter(".")
	if err != nil {
		return nil, err
	}
	f := newFile(int(again), ".")
	defer f.Close()
	names, err := f.Readdirnames(limit + 1)
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil
	case len(names) > limit:
		return names, ErrTooManyNames
	}
	return names, err
}

// Readlink returns the text of a symlink.
func (d Dir) Readlink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(d), name, buffer)
	return string(buffer[:max(n, 0)]), err
}

// Remove removes an entry that is no directory.
func (d Dir) Remove(name string) error { return unix.Unlinkat(int(d), name, 0) }

// Rename gives an entry another name in the same directory, in place of whatever has that.
func (d Dir) Rename(from, to string) error { return unix.Renameat(int(d), from, int(d), to) }
