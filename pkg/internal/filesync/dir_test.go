package filesync

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// dirTest is a Dir that owns new entries, and those whose names begin with "own".
type dirTest struct {
	*testing.T
	*Dir
}

func newDir(t *testing.T) dirTest {
	root, err := filepath.EvalSymlinks(t.TempDir())
	d := dirTest{t, &Dir{Real: root + "/real", Private: root + "/private"}}
	d.must(err)
	d.must(os.Mkdir(d.Private, 0o700))
	d.Owns = func(entry string, exists bool) bool { return !exists || strings.HasPrefix(filepath.Base(entry), "own") }
	return d
}

func (d dirTest) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d dirTest) write(dir, name, text string) {
	d.Helper()
	d.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	d.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o640))
}

func (d dirTest) sync() error { return d.Sync(func(string, ...string) {}) }

// holds takes "" for a missing file.
func (d dirTest) holds(dir, name, want string) {
	d.Helper()
	if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		d.Errorf("%s/%s holds %q, want %q", filepath.Base(dir), name, got, want)
	}
}

func TestADirOverwritesNoChange(t *testing.T) {
	d := newDir(t)
	d.write(d.Real, "own.md", "first")
	d.Add("own.md")
	d.must(d.sync())
	d.write(d.Private, "own.md", "other")
	d.must(d.sync())
	d.holds(d.Real, "own.md", "other")
	d.write(d.Real, "own.md", "the user's")
	d.write(d.Private, "own.md", "the session's")
	if d.sync() == nil {
		t.Error("the conflict was not reported")
	}
	d.holds(d.Real, "own.md", "the user's")
	d.holds(d.Private, "own.md", "the session's")
}

func TestADirHasOnlyItsOwnEntries(t *testing.T) {
	d := newDir(t)
	d.Depth = 1
	for _, name := range []string{"day/own/a", "day/other/a", "day/same"} {
		d.write(d.Real, name, "old")
	}
	d.Add("day/own", "day/other", "day", "../real/day/other", "")
	d.write(d.Private, "day/same", "old")
	d.write(d.Private, "day/new/a", "new")
	d.must(d.sync())
	d.holds(d.Private, "day/own/a", "old")
	d.holds(d.Private, "day/other/a", "")
	d.holds(d.Real, "day/new/a", "new")

	d.write(d.Private, "day/other/a", "old and more")
	d.write(d.Private, "day/other/b", "planted")
	d.must(os.Remove(d.Private + "/day/same"))
	d.must(os.Remove(d.Private + "/day/own/a"))
	if d.sync() == nil {
		t.Error("the refusal was not reported")
	}
	for name, want := range map[string]string{"day/other/a": "old", "day/other/b": "", "day/same": "old", "day/own/a": ""} {
		d.holds(d.Real, name, want)
	}
}

func TestADirFollowsNoSymlink(t *testing.T) {
	d, elsewhere := newDir(t), t.TempDir()
	d.write(elsewhere, "a", "secret")
	d.write(d.Real, "own/a", "mine")
	d.must(os.Symlink(elsewhere, d.Private+"/own"))
	d.must(os.Symlink(elsewhere+"/a", d.Private+"/link"))
	d.must(os.Symlink(elsewhere, d.Real+"/own-link"))
	d.write(d.Private, "own-link/b", "planted")
	d.Add("own", "own-link")
	if d.sync() == nil {
		t.Error("nothing was reported")
	}
	d.holds(elsewhere, "a", "secret")
	d.holds(elsewhere, "b", "")
	d.holds(d.Real, "link", "")
	d.holds(d.Private, "own-link/a", "")
}

func TestADirAppendsToALogThatIsOpen(t *testing.T) {
	d := newDir(t)
	d.write(d.Private, "log", "one\n")
	d.must(d.sync())
	outside, err := os.OpenFile(d.Real+"/log", os.O_WRONLY|os.O_APPEND, 0)
	d.must(err)
	defer outside.Close()
	d.write(d.Private, "log", "one\ntwo\n")
	d.must(d.sync())
	_, err = outside.WriteString("three\n")
	d.must(err)
	d.must(d.sync())
	d.holds(d.Private, "log", "one\ntwo\nthree\n")
}
