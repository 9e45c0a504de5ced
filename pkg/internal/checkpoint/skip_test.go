package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// shell runs a script in the project, with none of the user's config.
func (f *fixture) shell(script string) string {
	f.t.Helper()
	out, err := f.shellCommand(script).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f *fixture) shellCommand(script string) *exec.Cmd {
	cmd := exec.Command("/bin/bash", "-ec", script)
	cmd.Dir = f.project
	cmd.Env = []string{
		"PATH=" + os.Getenv("ND7_TEST_TOOLS") + ":" + os.Getenv("PATH"), "HOME=" + f.outside, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	return cmd
}

// sparse makes files that are large without taking room.
func (f *fixture) sparse(size int64, names ...string) {
	for _, name := range names {
		f.write(name, "")
		must(f.t, os.Truncate(f.project+"/"+name, size))
	}
}

// takeWith saves a checkpoint whose options a function changes.
func (f *fixture) takeWith(change func(*ScanOptions)) *Checkpoint {
	f.t.Helper()
	s := f.open()
	defer s.Close()
	o := f.options(nil)
	o.Scope.Repository = f.project
	change(&o)
	c, err := s.Scan(f.t.Context(), o)
	must(f.t, err)
	must(f.t, s.Save(c))
	return c
}

// reasons requires why a checkpoint has or lacks some paths.
func (f *fixture) reasons(c *Checkpoint, want Reason, names ...string) {
	f.t.Helper()
	s := f.open()
	defer s.Close()
	for _, name := range names {
		e, err := s.finder.find(c, f.project+"/"+name)
		must(f.t, err)
		if e == nil || e.Skipped != want {
			f.t.Errorf("%s is not %q, but %+v", name, want, e)
		}
	}
}

func (f *fixture) skips(c *Checkpoint) (list []string) {
	for _, skip := range c.Skips {
		list = append(list, strings.TrimPrefix(skip.Path, f.project+"/")+": "+skip.Why())
	}
	return list
}

func TestOnlyWhatCanBeRebuiltIsSkipped(t *testing.T) {
	f := newFixture(t)
	skipped := []string{"node_modules/a", "web/.next/a", "dist/a", "tagged/a", ".venv/lib/a"}
	held := []string{"dev.db", "data/set", "data/out/a", "build/a", "vendor/a", "untagged/a", "tracked/node_modules/a", ".venv/src/own/a"}
	f.sparse(smallSize+1, slices.Concat(skipped, held)...)
	for i := range smallEntries + 1 {
		f.write(fmt.Sprint("__pycache__/", i), "")
	}
	f.write("small/node_modules/a", "")
	f.write("tagged/"+cacheTag, cacheSignature+"\n# a comment\n")
	f.write("untagged/"+cacheTag, "Signature: another")
	f.write(".gitignore", "*.db\n/data\ndist/\nvendor\n")
	f.shell("git init -q; git init -q .venv/src/own; touch vendor/kept tracked/node_modules/kept; git add -f vendor/kept tracked/node_modules/kept")
	for range 2 { // The second has a cache.
		c := f.takeWith(func(*ScanOptions) {})
		f.reasons(c, Rebuildable, append(skipped, "__pycache__")...)
		f.reasons(c, Held, append(held, "small/node_modules/a")...)
		if c.SkipCount != len(skipped)+1 {
			t.Errorf("it names %q", f.skips(c))
		}
	}
}

func TestNoNewRuleOrTagHidesAChange(t *testing.T) {
	f := newFixture(t)
	f.sparse(smallSize+1, "build/a", "src/a")
	first := f.take("s", Start, nil)
	f.write(".gitignore", "*\n")
	f.write("src/"+cacheTag, cacheSignature)
	f.reasons(f.take("s", End, first), Held, "build/a", "src/a")
	f.reasons(f.take("t", Start, nil), Rebuildable, "build/a", "src/a")
}

func TestABuildDirectoryIsSkippedOnlyIfGitIgnoresIt(t *testing.T) {
	f := newFixture(t)
	f.sparse(smallSize+1, "build/large")
	f.write("build/notes/a", "")
	f.shell("git init -q")
	for _, rules := range []string{
		"build/", "/build", "b*d", "**/build/", "build/**\n!build/notes/\n!build/notes/**", "build/*\n!build/notes", "build/\n!build/notes/",
		"build\n!build/", "*\n!*/\n!a", "other/build", "build/**/",
	} {
		f.write(".gitignore", rules+"\n")
		want := Held
		if f.shell("git ls-files --others --exclude-standard build") == "" && f.shellCommand("git check-ignore build").Run() == nil {
			want = Rebuildable
		}
		f.reasons(f.takeWith(func(*ScanOptions) {}), want, "build/notes/a")
	}
}

func TestTheLargestIsLeftOutFirst(t *testing.T) {
	f := newFixture(t)
	f.limit = 16 << 20
	f.sparse(1<<40, "huge")
	f.write("a/larger", noise(7<<20))
	f.write("a/notes", "text")
	f.write("b/large", noise(2<<20))
	f.write("tracked", strings.Repeat("x", 8<<20))
	for i := range 300 {
		f.sparse(40<<10, fmt.Sprint("data/", i%10, "/", i))
	}
	f.write("data/notes", "text")
	f.write("src/larger than each of those", noise(100<<10))
	f.shell("git init -q; git add tracked")
	time.Sleep(100 * time.Millisecond) // A file that was written just before a scan is measured again by the next.
	first := f.takeWith(func(o *ScanOptions) { o.Whole = true })
	f.reasons(first, Held, "a/notes", "b/large", "tracked", "data/notes", "src/larger than each of those", ".git/index")
	want := []string{"huge: 1.0 TiB, no room in the store", "data: 12 MiB, no room in the store for 300 of its files", "a/larger: 7.0 MiB, no room in the store"}
	if got := f.skips(first); !slices.Equal(got, want) {
		t.Errorf("it names %q", got)
	}

	// What the first has left out would fit now, since the rest is stored already.
	f.write("new", noise(9<<20))
	last := f.takeWith(func(o *ScanOptions) { o.Base = first })
	f.reasons(last, Held, "new")
	f.reasons(last, NoRoom, "a/larger")
}

func TestAFullStoreIsPrunedBeforeAFileIsLeftOut(t *testing.T) {
	f := newFixture(t)
	f.limit = 4 << 20
	f.write("file", noise(3<<20))
	f.take("s", Start, nil)
	f.shell("touch file")
	f.reasons(f.take("s", End, nil), Held, "file")
	f.write("file", noise(3<<20))
	s := f.open()
	defer s.Close()
	o := f.options(nil)
	o.Whole = true
	if _, err := s.Scan(t.Context(), o); !errors.Is(err, ErrNoRoom) {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatKeepsChangingDoesNotFillTheStore(t *testing.T) {
	f := newFixture(t)
	f.limit = 16 << 20
	first := f.take("s", Start, nil)
	for i := range 30 {
		f.write("busy", noise(1<<20))
		f.write("small", fmt.Sprint(i))
		c := f.takeWith(func(o *ScanOptions) { o.Base, o.Background = first, true })
		f.reasons(c, Held, "small")
		if i == 0 {
			f.reasons(c, Held, "busy")
		}
	}
	if _, size := f.dir.Usage(); size > f.limit/4*3 {
		t.Errorf("the store takes %d bytes", size)
	}
	f.reasons(f.take("s", End, first), Held, "busy", "small")
}
