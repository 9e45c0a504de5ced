package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// tree has a directory and a file, a symlink to each, and a FIFO.
func tree(t *testing.T) (string, Dir) {
	top := Resolve("/", t.TempDir())
	err := errors.Join(os.MkdirAll(top+"/dir/sub", 0o700), os.WriteFile(top+"/file", []byte("text"), 0o600),
		os.Symlink("dir", top+"/dirlink"), os.Symlink("file", top+"/filelink"), unix.Mkfifo(top+"/fifo", 0o600))
	d, openErr := OpenRealDir(top)
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return top, d
}

func TestOnlyWhatHasTheNameItselfIsOpened(t *testing.T) {
	top, d := tree(t)
	closed := func(d Dir, err error) error {
		if err == nil {
			d.Close()
		}
		return err
	}
	for _, c := range []struct {
		call    string
		try     func(name string) error
		allowed string
		refused []string
	}{
		{"Read", func(name string) error { _, err := d.Read(name, 4); return err }, "file", []string{"filelink", "fifo", "dir"}},
		{"Create", func(name string) error { f, err := d.Create(name); return errors.Join(err, f.Close()) }, "new", []string{"file", "filelink"}},
		{"Enter", func(name string) error { return closed(d.Enter(name)) }, "dir", []string{"dirlink", "fifo"}},
		{"OpenDir", func(name string) error { return closed(OpenDir(filepath.Join(top, name))) }, "dirlink/sub", []string{"dirlink"}},
		{"OpenRealDir", func(name string) error { return closed(OpenRealDir(filepath.Join(top, name))) }, "dir/sub", []string{"dirlink", "dirlink/sub", "fifo"}},
	} {
		if err := c.try(c.allowed); err != nil {
			t.Errorf("%s refused %s: %v", c.call, c.allowed, err)
		}
		for _, name := range c.refused {
			if c.try(name) == nil {
				t.Errorf("%s opened %s", c.call, name)
			}
		}
	}
}

func TestChmodLeavesTheTargetOfASymlinkAlone(t *testing.T) {
	_, d := tree(t)
	if err := d.Chmod("file", 0o640); err != nil {
		t.Fatal(err)
	}
	_ = d.Chmod("filelink", 0o666) // Linux refuses, and macOS changes the symlink itself.
	var st unix.Stat_t
	if err := d.Stat("file", &st); err != nil || st.Mode&0o777 != 0o640 {
		t.Errorf("got the mode %o, and %v", st.Mode, err)
	}
}

func TestLimitsAreKept(t *testing.T) {
	_, d := tree(t)
	if _, err := d.Read("file", 3); err == nil {
		t.Error("read a file that is too large")
	}
	if _, err := d.Names(4); !errors.Is(err, ErrTooManyNames) {
		t.Errorf("got %v", err)
	}
	if names, err := d.Names(5); len(names) != 5 || err != nil {
		t.Errorf("got %q and %v", names, err)
	}
}

func TestARootIsNeitherALinkNorAFIFO(t *testing.T) {
	top, _ := tree(t)
	for name, opens := range map[string]bool{"dir": true, "dirlink": false, "fifo": false, "file": false} {
		root, err := OpenRoot(top + "/" + name)
		if (err == nil) != opens {
			t.Errorf("opening %s: %v", name, err)
		}
		if err == nil {
			_ = root.Close()
		}
	}
}
