package treecopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// leaf copies an entry that is no directory.
func (c *Copier) leaf(ctx context.Context, p place, name string, st *unix.Stat_t) error {
	kind := st.Mode & unix.S_IFMT
	if kind != unix.S_IFREG && kind != unix.S_IFLNK {
		return nil
	}
	defer c.count(st)
	if c.Method == Measure {
		return nil
	}
	if kind == unix.S_IFREG {
		return c.file(ctx, p, name, st)
	}
	target, err := p.from.Readlink(name)
	if err != nil {
		return readError{err}
	}
	return writeError(p.toPath, cmp.Or(unix.Symlinkat(target, int(p.to), name), setTime(p.to, name, st)))
}

// file works on bare descriptors, since an os.File adds several system calls to the few that a small file takes.
func (c *Copier) file(ctx context.Context, p place, name string, st *unix.Stat_t) error {
	in, err := p.from.OpenDescriptor(name, unix.O_RDONLY, st)
	if err != nil {
		return readError{err}
	}
	defer unix.Close(in)
	if cloneAt(in, p.to, name, st) == nil {
		return nil
	}
	// The copy is the user's, and must not run with the user's rights where the original had another's.
	mode := permissions(st) &^ (unix.S_ISUID | unix.S_ISGID)
	out, err := unix.Openat(int(p.to), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return writeError(p.toPath, err)
	}
	err = cmp.Or(c.content(ctx, in, out, st), setMode(out, mode), unix.Close(out), setTime(p.to, name, st))
	if _, unread := errors.AsType[readError](err); unread {
		return cmp.Or(writeError(p.toPath, p.to.Remove(name)), err)
	}
	return writeError(p.toPath, err)
}

func (c *Copier) content(ctx context.Context, in, out int, st *unix.Stat_t) error {
	if st.Size == 0 {
		return nil
	}
	if !c.noClones.Load() && (c.Method == Clone || st.Size > maxCopied) {
		err := cloneInto(in, out)
		if err == nil {
			return nil
		}
		c.noClones.Store(errors.Is(err, unix.EOPNOTSUPP))
	}
	if c.Method == Clone {
		return ErrNoClone
	}
	if room(st) >= st.Size || !findsHoles {
		return copyRange(ctx, in, out, 0, st.Size)
	}
	return cmp.Or(copySparse(ctx, in, out, st.Size), unix.Ftruncate(out, st.Size))
}

// copySparse skips only what the file system calls a hole.
func copySparse(ctx context.Context, in, out int, size int64) error {
	for at := int64(0); at < size; {
		hole, err := unix.Seek(in, at, unix.SEEK_HOLE)
		if err != nil || hole >= size {
			return copyRange(ctx, in, out, at, size)
		}
		if err := copyRange(ctx, in, out, at, hole); err != nil {
			return err
		}
		if at, err = unix.Seek(in, hole, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			break
		} else if err != nil || at <= hole {
			return copyRange(ctx, in, out, hole, size)
		}
	}
	return nil
}

// maxCopied is the size up to which Linux copies a file faster than it clones it. A copy also stays in the page cache for whoever reads it next.
const maxCopied = 32 << 10

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// copyRange stops early if the file has become shorter.
func copyRange(ctx context.Context, in, out int, at, end int64) error {
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	for at < end && ctx.Err() == nil {
		n, err := unix.Pread(in, buffer[:min(end-at, int64(len(buffer)))], at)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return readError{err}
		case n == 0:
			return nil
		}
		if n, err = unix.Pwrite(out, buffer[:n], at); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		at += int64(max(n, 0))
	}
	return context.Cause(ctx)
}

// room returns the bytes that a file takes on its disk.
func room(st *unix.Stat_t) int64 { return st.Blocks * 512 }

func permissions(st *unix.Stat_t) uint32 {
	return uint32(st.Mode) & 0o7777 //nolint:unconvert,nolintlint // It has 16 bits on macOS.
}

// setMode first asks whether the umask has changed the mode, which is cheaper than setting it.
func setMode(fd int, mode uint32) error {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil && permissions(&st) == mode {
		return nil
	}
	return unix.Fchmod(fd, mode)
}

func setTime(d safefile.Dir, name string, st *unix.Stat_t) error {
	return unix.UtimesNanoAt(int(d), name, []unix.Timespec{st.Atim, st.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func writeError(dir string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "cannot write in", Path: dir, Err: err}
}
