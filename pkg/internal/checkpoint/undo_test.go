package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a project, a directory beside it that nothing may touch, and a store.
type fixture struct {
	t                testing.TB
	project, outside string
	dir              Dir
	limit            int64
}

func newFixture(t testing.TB) *fixture {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, safefile.RemoveAll(top)) })
	f := &fixture{t: t, project: top + "/project", outside: top + "/outside", dir: In(top), limit: 1 << 30}
	must(t, errors.Join(os.Mkdir(f.project, 0o755), os.Mkdir(f.outside, 0o755), os.WriteFile(f.outside+"/a", []byte("outside"), 0o644)))
	return f
}

func (f *fixture) write(name, content string) {
	f.t.Helper()
	must(f.t, os.MkdirAll(filepath.Dir(f.project+"/"+name), 0o755))
	must(f.t, os.WriteFile(f.project+"/"+name, []byte(content), 0o644))
}

func (f *fixture) open() *Store {
	f.t.Helper()
	s, err := f.dir.Open(f.t.Context(), f.project)
	must(f.t, err)
	return s
}

func (f *fixture) options(base *Checkpoint) ScanOptions {
	return ScanOptions{Scope: Scope{Roots: []Root{{Path: f.project}}}, Base: base, Limit: f.limit}
}

func (f *fixture) take(session string, occasion Occasion, base *Checkpoint) *Checkpoint {
	f.t.Helper()
	s := f.open()
	defer s.Close()
	c, err := s.Scan(f.t.Context(), f.options(base))
	must(f.t, err)
	c.Session, c.Occasion = session, occasion
	must(f.t, s.Save(c))
	return c
}

// running takes a checkpoint's session to run still, unless it has a last checkpoint.
func running(s *Store, c *Checkpoint) Review {
	r := Review{Session: s.SessionOf(c)}
	if r.Session.End() == nil {
		r.Running = []Running{{ID: c.Session, Project: c.Project()}}
	}
	return r
}

// undo restores a checkpoint. The context is that of the restore alone.
func (f *fixture) undo(ctx context.Context, target *Checkpoint) (Plan, []Failure) {
	f.t.Helper()
	s := f.open()
	defer s.Close()
	now, err := s.Scan(f.t.Context(), f.options(target))
	must(f.t, err)
	plan, err := s.Plan(f.t.Context(), PlanOptions{Review: running(s, target), Target: target, Now: now})
	must(f.t, err)
	failures, err := s.Restore(ctx, plan, f.options(target))
	if !errors.Is(err, context.Canceled) {
		must(f.t, err)
	}
	return plan, failures
}

// expect restores a checkpoint, and requires a state.
func (f *fixture) expect(target *Checkpoint, want map[string]string) Plan {
	f.t.Helper()
	plan, failures := f.undo(f.t.Context(), target)
	if diff := cmp.Diff(want, describe(f.t, f.project)); diff != "" || len(failures) > 0 {
		f.t.Fatalf("after the undo, with the failures %v and leaving %+v:\n%s", failures, plan.Left, diff)
	}
	return plan
}

// describe reads a tree with none of the code under test. It leaves special files out.
func describe(t testing.TB, root string) map[string]string {
	state := map[string]string{}
	var walk func(path string)
	walk = func(path string) {
		info, err := os.Lstat(path)
		must(t, err)
		text := info.Mode().String()
		if info.Mode()&(fs.ModeSymlink|fs.ModeNamedPipe) == 0 && info.Mode().Perm()&0o500 != 0o500 {
			must(t, os.Chmod(path, info.Mode()|0o500))
			defer func() { must(t, os.Chmod(path, info.Mode())) }()
		}
		switch {
		case info.Mode().IsRegular():
			data, err := os.ReadFile(path)
			must(t, err)
			text += fmt.Sprintf(" %d %.8x", len(data), sha256.Sum256(data))
		case info.IsDir():
			entries, err := os.ReadDir(path)
			must(t, err)
			for _, e := range entries {
				walk(filepath.Join(path, e.Name()))
			}
		default:
			target, _ := os.Readlink(path)
			text += " " + target
		}
		state[strings.TrimPrefix(path, root)] = text
	}
	walk(root)
	return state
}

var (
	oddNames = []string{"a", "A", "b", "dir", ".env", ".git", "objects", "with space", "new\nline", "-rf", "é", "e\u0301", "\x1b[2J", strings.Repeat("n", 20)}
	oddModes = []fs.FileMode{0o644, 0o755, 0o600, 0o444, 0o555, 0o000, 0o300, 0o755 | fs.ModeSetgid, 0o777 | fs.ModeSticky}
)

// damage makes random changes, of which those that the file system refuses do not matter.
func (f *fixture) damage(r *rand.Rand, count int, special bool) {
	pick := func() string {
		path := f.project
		for range 1 + r.IntN(3) {
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				break
			}
			path += "/" + oddNames[r.IntN(len(oddNames))]
		}
		return path
	}
	content := func() []byte {
		if r.IntN(40) == 0 {
			return append(make([]byte, objects.ChunkSize-1+r.IntN(3)), byte(r.IntN(2)))
		}
		return bytes.Repeat([]byte{byte(r.Uint32())}, r.IntN(40))
	}
	for range count {
		path := pick()
		info, err := os.Lstat(path)
		regular := err == nil && info.Mode().IsRegular()
		switch op := r.IntN(12); {
		case op < 3 && (err != nil || regular):
			_ = os.WriteFile(path, content(), 0o644)
		case op < 6:
			_ = os.Remove(path)
			_ = os.Mkdir(path, 0o755)
		case op == 6:
			_ = os.RemoveAll(path)
		case op == 7:
			_ = os.RemoveAll(path)
			_ = os.Symlink([]string{f.outside, f.outside + "/a", "dir", "missing"}[r.IntN(4)], path)
		case op == 8 && err == nil && info.Mode()&fs.ModeSymlink == 0:
			_ = os.Chmod(path, oddModes[r.IntN(len(oddModes))])
		case op == 9:
			_ = os.Rename(path, pick())
		case op == 10 && regular && info.Size() > 0: // This keeps the size and the mtime.
			_ = os.WriteFile(path, bytes.Repeat([]byte{byte(r.Uint32())}, int(info.Size())), 0o644)
			_ = os.Chtimes(path, info.ModTime(), info.ModTime())
		case op == 11 && regular:
			_ = os.Link(path, pick())
		case op == 11 && special:
			_ = os.RemoveAll(path)
			_ = syscall.Mkfifo(path, 0o644)
		}
	}
}

// after is a context that ends after some calls of Err, which cuts an undo short between two steps.
type after struct {
	context.Context
	left int
}

func (a *after) Err() error {
	a.left--
	if a.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestUndoReturnsEveryByteModeAndSymlink(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			f, r := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			outside := describe(t, f.outside)
			f.damage(r, 150, false)
			before := describe(t, f.project)
			if seed%2 == 0 {
				time.Sleep(60 * time.Millisecond) // Only then is the cache believed.
			}
			start := f.take("s", Start, nil)
			f.damage(r, 40, false)
			between := describe(t, f.project)
			middle := f.take("s", Command, start)
			f.damage(r, 60, seed%4 < 2)
			damaged := describe(t, f.project)
			f.take("s", End, start)
			if len(before) < 10 || cmp.Equal(before, damaged) {
				t.Fatalf("the seed tests nothing: %v", before)
			}

			first, _ := f.undo(&after{t.Context(), 20 + r.IntN(40)}, start)
			if second := f.expect(start, before); second.Now.Number == first.Now.Number { // The first has changed nothing.
				first = second
			}
			f.expect(middle, between)
			if seed%4 >= 2 {
				f.expect(first.Now, damaged)
			}
			_, err := f.dir.Prune(t.Context(), f.project, PruneOptions{Limits: Limits{f.limit, time.Hour}, Running: func(*Checkpoint) bool { return false }, Thorough: true})
			must(t, err)
			f.expect(start, before)
			if diff := cmp.Diff(outside, describe(t, f.outside)); diff != "" {
				t.Errorf("a symlink was followed:\n%s", diff)
			}
		})
	}
}

func TestEveryHardLinkToAnUnreadableFileKeepsItsMode(t *testing.T) {
	f := newFixture(t)
	f.write("file", "text")
	must(t, os.Chmod(f.project+"/file", 0))
	for i := range 500 {
		dir := fmt.Sprint(f.project, "/", i)
		must(t, os.Mkdir(dir, 0o755))
		must(t, os.Link(f.project+"/file", dir+"/link"))
	}
	before := describe(t, f.project)
	start := f.take("s", Start, nil)
	must(t, os.RemoveAll(f.project))
	must(t, os.Mkdir(f.project, 0o755))
	f.take("s", End, start)
	f.expect(start, before)
}

func TestWhatChangedAfterTheEndIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"both", "theirs", "mine", "gone/file"} {
		f.write(name, "old")
	}
	start := f.take("s", Start, nil)
	f.write("both", "session")
	f.write("theirs", "session")
	f.write("new/file", "session")
	must(t, os.RemoveAll(f.project+"/gone"))
	f.take("s", End, start)
	f.write("both", "user")
	f.write("new/added", "user")
	f.write("gone", "user")
	must(t, os.Remove(f.project+"/mine"))
	edited := describe(t, f.project)

	plan, _ := f.undo(t.Context(), start)
	restored := describe(t, f.project)
	var left []string
	for _, l := range plan.Left {
		left = append(left, strings.TrimPrefix(l.Path, f.project))
		if restored[left[len(left)-1]] != edited[left[len(left)-1]] {
			t.Errorf("%s was not left alone", l.Path)
		}
	}
	if want := []string{"/both", "/gone", "/gone/file"}; !slices.Equal(left, want) || restored["/theirs"] == edited["/theirs"] || restored["/new/file"] != "" {
		t.Errorf("it left %v, and the project is %v", left, restored)
	}
	f.expect(plan.Now, edited)
	f.expect(start, restored)
}

func TestWhatNoCheckpointHoldsIsNeverOverwritten(t *testing.T) {
	f := newFixture(t)
	f.write("main.go", "old")
	start := f.take("s", Start, nil)
	const huge = 1 << 40
	must(t, os.Truncate(f.project+"/main.go", huge))
	f.write("added", "")
	must(t, os.Truncate(f.project+"/added", huge))
	f.take("s", End, start)
	plan, failures := f.undo(t.Context(), start)
	for name, size := range map[string]int64{"main.go": 3, "main.go.before-undo": huge, "added": huge} {
		if info, err := os.Stat(f.project + "/" + name); err != nil || info.Size() != size || len(failures) > 0 || len(plan.Left) != 1 {
			t.Errorf("%s: %v %v, leaving %v", name, err, failures, plan.Left)
		}
	}
}

func TestASparseFileComesBackSparseAndUnshared(t *testing.T) {
	f := newFixture(t)
	f.write("disk", "header")
	must(t, os.Truncate(f.project+"/disk", 64<<20))
	before := describe(t, f.project)
	start := f.take("s", Start, nil)
	f.write("disk", "")
	f.expect(start, before)
	var st syscall.Stat_t
	must(t, syscall.Stat(f.project+"/disk", &st))
	if st.Blocks*512 > 32<<20 || st.Nlink != 1 {
		t.Errorf("it has %d blocks and %d links", st.Blocks, st.Nlink)
	}
}

func TestAFileThatChangesWhileItIsReadIsReadAgainLater(t *testing.T) {
	f := newFixture(t)
	f.write("log", "")
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_ = os.WriteFile(f.project+"/log", bytes.Repeat([]byte{byte(i)}, i%5*objects.ChunkSize/2), 0o644)
		}
	})
	for range 10 {
		f.take("s", Command, nil)
	}
	stop()
	writer.Wait()
	last := describe(t, f.project)
	target := f.take("s", Command, nil)
	f.write("log", "other")
	f.expect(target, last)
}

func TestAChangeAfterThePlanIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	f.write("dir/a", "old")
	f.write("file", "old")
	start := f.take("s", Start, nil)
	f.write("dir/a", "session")
	f.write("file", "session")
	s := f.open()
	defer s.Close()
	now, err := s.Scan(t.Context(), f.options(start))
	must(t, err)
	plan, err := s.Plan(t.Context(), PlanOptions{Review: running(s, start), Target: start, Now: now})
	must(t, err)
	f.write("file", "the user's")
	must(t, errors.Join(os.RemoveAll(f.project+"/dir"), os.Symlink(f.outside, f.project+"/dir")))
	project, outside := describe(t, f.project), describe(t, f.outside)
	failures, err := s.Restore(t.Context(), plan, f.options(start))
	if err != nil || len(failures) != 2 || !cmp.Equal(project, describe(t, f.project)) || !cmp.Equal(outside, describe(t, f.outside)) {
		t.Errorf("got %v and %v, and the project %v", err, failures, describe(t, f.project))
	}
}
