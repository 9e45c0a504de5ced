package glob

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestExpand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd [a]{b}*")
	for _, name := range []string{"a.pem", "sub/b.pem", "sub/c.txt", "app/[id]/key", ".env.local"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := unix.Mkfifo(filepath.Join(dir, "sub", "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"**/*.pem": "a.pem sub/b.pem", "*.pem": "a.pem", "sub/**": "sub", "sub/": "sub", "missing": "missing", "missing/*": "",
		"**/pipe": "sub/pipe", "{.env,.env.*}": ".env.local", "app/[id]/key": "app/[id]/key", "app/[id]/**": "app/[id]", "**/sub/**": "sub",
	} {
		paths, err := Expand(Join(dir, pattern))
		for i, path := range paths {
			paths[i] = strings.TrimPrefix(path, dir+"/")
		}
		slices.Sort(paths)
		if got := strings.Join(paths, " "); got != want || err != nil {
			t.Errorf("%s matches %q, %v; want %q", pattern, got, err, want)
		}
	}
	if _, err := Expand(Join(dir, "[")); err == nil {
		t.Error("a broken pattern must give an error")
	}
}

func FuzzAQuotedPathStandsForItself(f *testing.F) {
	f.Add("a[b]/{c,d}*?")
	f.Add(`back\slash/**`)
	f.Fuzz(func(t *testing.T, name string) {
		path := filepath.Join("/dev/null/missing", name)
		if got, err := Expand(Quote(path)); err != nil || !slices.Equal(got, []string{path}) {
			t.Errorf("%q expands to %q, %v", path, got, err)
		}
	})
}

func TestSplit(t *testing.T) {
	for pattern, want := range map[string][2]string{
		"/a/*.pem": {"/a", "*.pem"}, `/a\[1\]/**/{.env,.env.*}`: {"/a[1]", "**/{.env,.env.*}"}, "/a/**/keys/**": {"/a", "**/keys"},
		"/a/b": {}, "/a/**": {}, "/a/*/b": {}, "/a/[id]": {}, `/a/\*`: {}, "/a/**/b/*": {},
	} {
		if dir, names := Split(pattern); [2]string{dir, names} != want {
			t.Errorf("%s: got %q and %q, want %q", pattern, dir, names, want)
		}
	}
}
