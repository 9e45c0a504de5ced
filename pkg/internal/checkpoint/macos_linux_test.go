package checkpoint

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/fileflags"
)

// macFlags gives files the flags of macOS.
type macFlags struct {
	*fixture
	mu      sync.Mutex
	byInode map[uint64]uint32
}

func newMacFlags(t *testing.T) *macFlags {
	m := &macFlags{fixture: newFixture(t), byInode: map[uint64]uint32{}}
	of, set := fileflags.Of, fileflags.Set
	t.Cleanup(func() { fileflags.Of, fileflags.Set = of, set })
	fileflags.Of = func(st *unix.Stat_t) uint32 {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.byInode[st.Ino]
	}
	fileflags.Set = func(fd int, flags uint32) error {
		// Where this user may, the kernel enforces a lock as it does on macOS.
		const immutable = 0x10
		if attributes, err := unix.IoctlGetInt(fd, unix.FS_IOC_GETFLAGS); err == nil && flags&fileflags.Locks != 0 {
			_ = unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, attributes|immutable)
		} else if err == nil {
			_ = unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, attributes&^immutable)
		}
		var st unix.Stat_t
		err := unix.Fstat(fd, &st)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.byInode[st.Ino] = flags
		return err
	}
	return m
}

// set also changes the ctime. It keeps each file open, so that no inode is used twice.
func (m *macFlags) set(flags uint32, names ...string) {
	for _, name := range names {
		f, err := os.Open(m.project + "/" + name)
		must(m.t, err)
		must(m.t, errors.Join(f.Chown(-1, -1), fileflags.Set(int(f.Fd()), flags)))
		m.t.Cleanup(func() { must(m.t, errors.Join(fileflags.Set(int(f.Fd()), 0), f.Close())) })
	}
}

func (m *macFlags) get(name string) uint32 {
	var st unix.Stat_t
	must(m.t, unix.Lstat(m.project+"/"+name, &st))
	return fileflags.Of(&st)
}

func (f *fixture) summarize(old, now *Checkpoint) Summary {
	s := f.open()
	defer s.Close()
	summary, err := s.Summarize(f.t.Context(), running(s, old), old, now, func(context.Context, GitQuery) (string, error) { return "", nil })
	must(f.t, err)
	return summary
}

func TestACheckpointOpensNothingThatIsEvicted(t *testing.T) {
	m := newMacFlags(t)
	for _, name := range []string{"local", "file", "dir/file", "node_modules/dir/file", ".git/refs/heads/main", ".git/objects/ab/cd", ".git/objects/pack/p"} {
		m.write(name, name)
	}
	evicted := []string{".git/objects/ab", ".git/objects/pack/p", "dir", "file", "node_modules/dir"}
	m.set(fileflags.Dataless, append(evicted, ".git", ".git/refs", ".git/refs/heads/main")...)
	opens, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	must(t, err)
	defer unix.Close(opens)
	for _, name := range evicted {
		_, err := unix.InotifyAddWatch(opens, m.project+"/"+name, unix.IN_OPEN)
		must(t, err)
	}
	c := m.take("s", Start, nil)
	if n, _ := unix.Read(opens, make([]byte, 4096)); n > 0 {
		t.Error("the checkpoint opened something that is evicted")
	}
	var skipped []string
	for _, skip := range c.Skips {
		skipped = append(skipped, strings.TrimPrefix(skip.Path, m.project+"/"))
	}
	if !slices.Equal(skipped, evicted) || c.Files != 2 {
		t.Errorf("it holds %d files, and skips %q", c.Files, skipped)
	}
}

func TestEvictingAndDownloadingLoseNothing(t *testing.T) {
	for name, flags := range map[string][3]uint32{
		"downloaded in the session": {fileflags.Dataless, 0, 0},
		"downloaded after it":       {fileflags.Dataless, fileflags.Dataless, 0},
		"evicted in the session":    {0, fileflags.Dataless, fileflags.Dataless},
		"evicted after it":          {0, 0, fileflags.Dataless},
		"evicted for a while":       {0, fileflags.Dataless, 0},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMacFlags(t)
			m.write("file", "one")
			m.write("dir/file", "two")
			want := describe(t, m.project)
			m.set(flags[0], "file", "dir")
			first := m.take("s", Start, nil)
			m.write("control", "new")
			m.set(flags[1], "file", "dir")
			if summary := m.summarize(first, m.take("s", End, first)); len(summary.LostFiles)+summary.Deleted > 0 {
				t.Errorf("the summary is %+v", summary)
			}
			m.set(flags[2], "file", "dir")
			if plan := m.expect(first, want); len(plan.Steps) != 1 || slices.ContainsFunc(plan.Left, func(l Left) bool { return l.New.Kind == File }) {
				t.Errorf("the plan takes %v, and leaves %v", plan.Steps, plan.Left)
			}
		})
	}
}

func TestAnUndoLeavesTheOnlyCopyOfAnEvictedFile(t *testing.T) {
	m := newMacFlags(t)
	for _, name := range []string{"edited", "renamed", "evicted later"} {
		m.write(name, "old")
	}
	m.set(fileflags.Dataless, "edited", "renamed")
	first := m.take("s", Start, nil)
	m.set(0, "edited", "renamed")
	must(t, os.Rename(m.project+"/renamed", m.project+"/new name"))
	for _, name := range []string{"edited", "new name", "evicted later"} {
		m.write(name, "edited")
	}
	m.set(fileflags.Dataless, "evicted later")
	if summary := m.summarize(first, m.take("s", End, first)); len(summary.LostFiles) > 0 {
		t.Errorf("%q count as lost", summary.LostFiles)
	}
	if plan := m.expect(first, describe(t, m.project)); len(plan.Left) != 4 {
		t.Errorf("the plan leaves %v", plan.Left)
	}
}

func TestLockedFilesAreRestored(t *testing.T) {
	const uchg, uappnd, compressed = 0x2, 0x4, 0x20
	m := newMacFlags(t)
	m.write("dir/changed", "old")
	m.write("dir/untouched", "old")
	must(t, os.Chmod(m.project+"/dir/untouched", 0o755)) // Otherwise describe would change its mode.
	want := describe(t, m.project)
	first := m.take("s", Start, nil)
	m.write("dir/changed", "changed")
	m.write("new/file", "new")
	m.set(uchg|compressed, "dir/changed", "dir/untouched", "dir")
	m.set(uappnd, "new/file", "new")
	m.take("s", End, first)
	var given []uint32
	set := fileflags.Set
	fileflags.Set = func(fd int, flags uint32) error {
		given = append(given, flags)
		return set(fd, flags)
	}
	m.expect(first, want)
	if !slices.Contains(given, compressed) || m.get("dir") != uchg|compressed || m.get("dir/untouched") != uchg|compressed {
		t.Errorf("the undo set the flags %x, and left %x on the directory", given, m.get("dir"))
	}
}

func TestFindersFileIsOrdinaryOnLinux(t *testing.T) {
	f := newFixture(t)
	f.write(".DS_Store", "committed")
	want := describe(t, f.project)
	first := f.take("s", Start, nil)
	f.write(".DS_Store", "the session's")
	f.expect(first, want)
}

func TestFindersFilesAreNoWork(t *testing.T) {
	hasFinder = true
	t.Cleanup(func() { hasFinder = false })
	f := newFixture(t)
	f.write("deleted/.DS_Store", "view")
	f.write("deleted/work", "work")
	f.write(".DS_Store", "another view")
	want := describe(t, f.project)
	f.write(".DS_Store", "first view")
	first := f.take("s", Start, nil)
	must(t, os.RemoveAll(f.project+"/deleted"))
	f.write(".DS_Store", "another view")
	f.write("new/.DS_Store/file", "only a file is Finder's")
	summary := f.summarize(first, f.take("s", End, first))
	if !slices.Equal(summary.LostFiles, []string{f.project + "/deleted/work"}) || summary.Changed != 0 || summary.Added != 1 {
		t.Errorf("the summary is %+v", summary)
	}
	f.write("new/.DS_Store/.DS_Store", "the user has looked at the session's work")
	f.expect(first, want)
}
