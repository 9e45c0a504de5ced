package filesync

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// These bound a Dir.
const (
	maxEntries  = 100000
	maxLevels   = 32
	maxFileSize = 4 << 30
)

// passing matches locks, and the temporary names of Claude Code and of transfer.
var passing = lazy.Regexp(`\.lock$|\.tmp\.\d+\.[0-9a-f.]+$|^\.cc-writes$|^\.nd7-\w+$`)

// tree lists the regular files below a directory.
type tree struct {
	root string
	skip []string
	// enter is told of each directory before it is read.
	enter func(dir string, names ...string)
	files map[string]safefile.Version
	seen  int
}

// add lists a file, or the files in a directory. One that is missing adds nothing.
func (t *tree) add(name string) error {
	path := filepath.Join(t.root, name)
	parent, err := safefile.OpenRealDir(filepath.Dir(path))
	if err != nil {
		return ignoreMissing(err)
	}
	defer parent.Close()
	return t.addIn(parent, filepath.Base(path), name)
}

func (t *tree) addIn(parent safefile.Dir, base, name string) error {
	t.seen++
	if t.seen > maxEntries || strings.Count(name, "/") > maxLevels {
		return fmt.Errorf("it has more than %d entries or %d levels", maxEntries, maxLevels)
	}
	var st unix.Stat_t
	switch err := parent.Stat(base, &st); {
	case err != nil:
		return ignoreMissing(err)
	case passing().MatchString(base), t.skips(name):
	case st.Mode&unix.S_IFMT == unix.S_IFREG && name != ".":
		t.files[name] = safefile.VersionOf(&st)
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		t.enter(filepath.Join(t.root, name))
		dir, err := parent.Enter(base)
		if err != nil {
			return ignoreMissing(err)
		}
		defer dir.Close()
		entries, err := dir.Names(maxEntries)
		for i := 0; err == nil && i < len(entries); i++ {
			err = t.addIn(dir, entries[i], filepath.Join(name, entries[i]))
		}
		return ignoreMissing(err)
	}
	return nil
}

func (t *tree) skips(name string) bool {
	return slices.ContainsFunc(t.skip, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // The patterns are nd7's own.
		return matches
	})
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func remove(path string) error {
	dir, err := safefile.OpenRealDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Remove(filepath.Base(path))
}

// begins reports whether a file begins with all the content of another.
func begins(whole, start string) bool {
	a, err := safefile.OpenReal(whole)
	if err != nil {
		return false
	}
	defer a.Close()
	b, err := safefile.OpenReal(start)
	if err != nil {
		return false
	}
	defer b.Close()
	const chunk = 32 << 10
	got, want := make([]byte, chunk), make([]byte, chunk)
	for {
		n, err := b.Read(want)
		if n == 0 {
			return errors.Is(err, io.EOF)
		}
		if _, err := io.ReadFull(a, got[:n]); err != nil || !bytes.Equal(got[:n], want[:n]) {
			return false
		}
	}
}

func sameFiles(a, b string) bool { return begins(a, b) && begins(b, a) }

// transfer gives a file the content, mode and time of another, and returns its new version. Both had some versions when they were listed.
// A log that has only grown is appended to, so a program that has it open loses nothing. Any other file is replaced in one step.
func transfer(from, to string, source, target safefile.Version) (safefile.Version, error) {
	if source.Size > maxFileSize {
		return target, fmt.Errorf("it is larger than %d GiB", maxFileSize>>30)
	}
	// After this, each write that the copy misses gives the source a new version.
	time.Sleep(min(clockTick, time.Until(time.Unix(0, source.Changed).Add(clockTick))))
	in, err := safefile.OpenReal(from)
	if err != nil {
		return target, err
	}
	defer in.Close()
	dir, err := safefile.MakeRealDir(filepath.Dir(to))
	if err != nil {
		return target, err
	}
	defer dir.Close()
	name := filepath.Base(to)
	temporary := ".nd7-" + rand.Text()[:8]
	defer func() { _ = dir.Remove(temporary) }()
	grown := source.Size >= target.Size && begins(from, to)
	if !grown && dir.Clone(in, temporary) != nil {
		err = fill(dir, temporary, os.O_CREATE|os.O_EXCL, in, 0, source)
	}
	switch {
	case err != nil:
	case dir.Version(name) != target:
		err = errBusy
	case grown:
		err = fill(dir, name, os.O_APPEND, in, target.Size, source)
	default:
		err = dir.Rename(temporary, name)
	}
	return dir.Version(name), err
}

// fill writes to a file what another has from an offset up to the size of its version.
func fill(dir safefile.Dir, name string, flags int, in *os.File, offset int64, source safefile.Version) error {
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := dir.Open(name, os.O_WRONLY|flags)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.NewSectionReader(in, offset, source.Size-offset))
	modified := unix.NsecToTimeval(info.ModTime().UnixNano())
	// Some file systems keep neither.
	_, _ = out.Chmod(source.Mode), unix.Futimes(int(out.Fd()), []unix.Timeval{modified, modified})
	return errors.Join(err, out.Close())
}
