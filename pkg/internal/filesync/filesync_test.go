package filesync

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// mergeJSON holds "held", undoes "undone", and saves the tests' other keys.
var mergeJSON = Keys(table.File{Undone: anyOf("undone"), Harmless: anyOf("a*", "b*", "c*", "l*", "m*", "n*", "o*", "p*", "r*", "")})

func anyOf(patterns ...string) table.Keys {
	keys := table.Keys{}
	for _, pattern := range patterns {
		keys[pattern] = table.Values{Kind: table.Anything}
	}
	return keys
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compact(data []byte) string {
	var out bytes.Buffer
	_ = json.Compact(&out, data) // What is not JSON gives "".
	return out.String()
}

func TestJSONMerge(t *testing.T) {
	for name, c := range map[string]struct{ base, private, actual, wantReal, wantPrivate string }{
		"both add":               {`{"a":1}`, `{"a":1,"p":2}`, `{"r":3,"a":1}`, `{"r":3,"a":1,"p":2}`, ""},
		"nested":                 {`{}`, `{"o":{"p":1}}`, `{"o":{"r":2}}`, `{"o":{"r":2,"p":1}}`, ""},
		"removals":               {`{"a":1,"b":2}`, `{"b":2}`, `{"a":1}`, `{}`, ""},
		"a conflict":             {`{"a":1}`, `{"a":2}`, `{"a":3}`, `{"a":2}`, `{"a":2}`},
		"removed, edited":        {`{"a":1}`, `{}`, `{"a":3}`, `{"a":3}`, ""},
		"arrays":                 {`{"l":[1,2]}`, `{"l":[2,3]}`, `{"l":[1,2,4]}`, `{"l":[2,4,3]}`, ""},
		"empty arrays":           {`{"l":[]}`, `{"l":[[]]}`, `{"l":[{}]}`, `{"l":[{},[]]}`, ""},
		"a base of another type": {`{"l":{"a":1}}`, `{"l":["a"]}`, `{"l":[1]}`, `{"l":[1,"a"]}`, ""},
		"punctuation in strings": {`{"l":[]}`, `{"l":["\\","],:"]}`, `{"l":["\"{"],"":0}`, `{"l":["\"{","\\","],:"],"":0}`, ""},
		"only the layout":        {`{"a":[1]}`, "{ \"a\": [\r\n1 ] }", `{"a":[2]}`, `{"a":[2]}`, ""},
		"large numbers":          {`{}`, `{"n":12345678901234567890}`, `{"m":1.50}`, `{"m":1.50,"n":12345678901234567890}`, ""},
		"held back":              {`{}`, `{"held":1,"a":2}`, `{}`, `{"a":2}`, `{"held":1,"a":2}`},
		"undone":                 {`{"undone":1}`, `{}`, `{"undone":1}`, `{"undone":1}`, ""},
		"an escaped key":         {`{}`, `{"h\u0065ld":1}`, `{}`, `{}`, `{"h\u0065ld":1}`},
	} {
		got, err := mergeJSON([]byte(c.base), []byte(c.private), []byte(c.actual))
		if err != nil || compact(got.Real) != c.wantReal || compact(got.Private) != cmp.Or(c.wantPrivate, c.wantReal) {
			t.Errorf("%s: got %s and %s, %v", name, got.Real, got.Private, err)
		}
	}
}

func TestADeeplyNestedCopyStaysSmall(t *testing.T) {
	const depth = 9000
	private := `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"
	got, err := mergeJSON([]byte("{}"), []byte(private), []byte("{}"))
	if err != nil || string(got.Real) != private {
		t.Errorf("%d bytes became %d: %v", len(private), len(got.Real), err)
	}
}

// Whatever the copy holds, the real file stays valid and keeps the key that is held back.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"held":2,"held":3}`, `{"o":{"l":[[]]},"undone":null}`, `[]`, `{"a":1}}`, `{"\\\"":"},", "":{}}`, "\ufeff{}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, private []byte) {
		got, err := mergeJSON([]byte(`{"held":1,"o":{"l":[1]}}`), private, []byte(`{"held":1,"o":{"l":[2]}}`))
		var members map[string]json.RawMessage
		if err == nil && (json.Unmarshal(got.Real, &members) != nil || string(members["held"]) != "1") {
			t.Errorf("%q gave %q", private, got.Real)
		}
		var want map[string]json.RawMessage
		if o, err := parseFile(private); json.Unmarshal(private, &want) == nil && want != nil {
			if err != nil || !maps.EqualFunc(want, o.values, func(a json.RawMessage, b []byte) bool { return compact(a) == string(b) }) {
				t.Errorf("%q was read as %q, %v", private, o.values, err)
			}
		}
	})
}

func newCopy(t *testing.T, content string) *Copy {
	t.Helper()
	actual := filepath.Join(safefile.Resolve("/", t.TempDir()), "f")
	private := filepath.Join(t.TempDir(), "f")
	must(t, os.WriteFile(actual, []byte(content), 0o640))
	c, err := Open(Spec{Real: actual, Private: private, RealLock: Lock{Path: actual + ".lock"}, PrivateLock: Lock{Path: private + ".lock"}, Merge: mergeJSON})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if data, _ := os.ReadFile(path); compact(data) != want {
		t.Errorf("%s holds %q, want %s", path, data, want)
	}
}

func TestNoUpdateIsLost(t *testing.T) {
	const updates = 100
	c := newCopy(t, "{}")
	var writers sync.WaitGroup
	for prefix, lock := range map[string]Lock{"real": c.RealLock, "private": c.PrivateLock} {
		writers.Go(func() {
			path := strings.TrimSuffix(lock.Path, ".lock")
			for i := 0; i < updates; {
				release, err := lock.Acquire()
				if err != nil {
					continue
				}
				members := map[string]int{}
				data, _ := os.ReadFile(path)
				err = json.Unmarshal(data, &members)
				members[fmt.Sprint(prefix, i)] = i
				data, _ = json.Marshal(members)
				if err := errors.Join(err, safefile.Write(path, data, 0o640)); err != nil {
					t.Error(err)
				}
				release()
				i++
				time.Sleep(200 * time.Microsecond)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		writers.Wait()
		close(done)
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(time.Millisecond):
			c.Sync()
		}
	}
	must(t, c.Finish())
	var members map[string]int
	data, _ := os.ReadFile(c.Real)
	must(t, json.Unmarshal(data, &members))
	info, _ := os.Stat(c.Real)
	if len(members) != 2*updates || info.Mode() != 0o640 {
		t.Errorf("%d of %d updates arrived, with mode %v", len(members), 2*updates, info.Mode())
	}
}

func TestNoFileIsCopiedThroughASymlink(t *testing.T) {
	c := newCopy(t, `{"secret":1}`)
	link := filepath.Join(safefile.Resolve("/", t.TempDir()), "link")
	must(t, os.Symlink(filepath.Dir(filepath.Dir(c.Real)), link))
	private := filepath.Join(t.TempDir(), "f")
	if _, err := Open(Spec{Real: filepath.Join(link, filepath.Base(filepath.Dir(c.Real)), "f"), Private: private}); err == nil {
		t.Error("the symlink was followed")
	}
	holds(t, private, "")
}

func TestAHostileCopyChangesNothing(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other")
	must(t, os.WriteFile(other, []byte(`{"secret":1}`), 0o600))
	for name, spoil := range map[string]func(string) error{
		"a symlink":   func(path string) error { return os.Symlink(other, path) },
		"a FIFO":      func(path string) error { return unix.Mkfifo(path, 0o600) },
		"a directory": func(path string) error { return os.Mkdir(path, 0o700) },
		"not JSON":    func(path string) error { return os.WriteFile(path, []byte(`{"a":`), 0o600) },
		"too large": func(path string) error {
			return errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxSize+1))
		},
	} {
		c := newCopy(t, `{"a":1}`)
		must(t, errors.Join(os.Remove(c.Private), spoil(c.Private)))
		if c.Finish() == nil {
			t.Errorf("%s was accepted", name)
		}
		holds(t, c.Real, `{"a":1}`)
		holds(t, other, `{"secret":1}`)
	}
}

// write gives a file new content. "-" removes it, and "" leaves it as it is.
func write(t *testing.T, path, content string) {
	t.Helper()
	if content == "-" {
		must(t, os.Remove(path))
	} else if content != "" {
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

func TestSync(t *testing.T) {
	const base = `{"a":1}`
	for name, c := range map[string]struct {
		removable                              bool
		private, actual, wantPrivate, wantReal string
	}{
		"no change":                     {false, "", "", base, base},
		"the session's":                 {false, `{"a":2}`, "", `{"a":2}`, `{"a":2}`},
		"the user's":                    {false, "", `{"a":3}`, `{"a":3}`, `{"a":3}`},
		"both":                          {false, `{"a":1,"p":2}`, `{"a":3}`, `{"a":3,"p":2}`, `{"a":3,"p":2}`},
		"held back":                     {false, `{"a":1,"held":2}`, `{"a":3}`, `{"a":3,"held":2}`, `{"a":3}`},
		"undone":                        {false, `{"a":1,"undone":2}`, "", base, base},
		"the copy is removed":           {false, "-", "", base, base},
		"a removable copy is":           {true, "-", "", "", ""},
		"and the user changes the file": {true, "-", `{"a":3}`, `{"a":3}`, `{"a":3}`},
		"the file is removed":           {false, "", "-", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			file := newCopy(t, base)
			file.Removable = c.removable
			write(t, file.Private, c.private)
			write(t, file.Real, c.actual)
			file.Sync()
			holds(t, file.Private, c.wantPrivate)
			holds(t, file.Real, c.wantReal)
			must(t, file.Finish())
		})
	}
}

func TestHeldBackChangesOutliveOutsideOnes(t *testing.T) {
	c := newCopy(t, `{}`)
	write(t, c.Private, `{"held":1}`)
	c.Sync()
	write(t, c.Real, `{"a":1}`)
	c.Sync()
	holds(t, c.Private, `{"a":1,"held":1}`)
	holds(t, c.Real, `{"a":1}`)
	if !bytes.Contains(c.Held.After, []byte("held")) {
		t.Errorf("held back: %q", c.Held)
	}
}

func TestEachChangeIsMergedOnce(t *testing.T) {
	for name, content := range map[string]string{"sound": `{"a":2}`, "broken": `{"a":`, "held back": `{"held":2}`} {
		c := newCopy(t, `{"a":1}`)
		merges := 0
		c.Merge = func(base, private, actual []byte) (Merged, error) {
			merges++
			return mergeJSON(base, private, actual)
		}
		write(t, c.Private, content)
		for range 3 {
			if again := c.Sync(); again > 0 || merges != 1 {
				t.Errorf("%s: after %d merges it asks for another in %v", name, merges, again)
			}
		}
	}
}

// age makes it seem that a file last changed long enough ago for a write to have finished.
func age(f *file) { f.changed = f.changed.Add(-writeTime) }

func TestAWriteInPlaceLosesNothing(t *testing.T) {
	for _, side := range []string{"copy", "real"} {
		t.Run(side, func(t *testing.T) {
			c := newCopy(t, `{"a":1,"undone":1}`)
			c.Restore = true
			written, other := c.Private, c.Real
			if side == "real" {
				written, other = other, written
			}
			write(t, other, `{"a":1,"undone":1,"c":3}`)
			must(t, os.Truncate(written, 0))
			if c.Sync() <= 0 {
				t.Error("it does not ask to look again")
			}
			write(t, written, `{"a":2,"undone":1}`)
			c.Sync()
			holds(t, c.Real, `{"a":2,"undone":1,"c":3}`)
		})
	}
}

func TestOnlyACopyThatStaysBrokenIsSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		private, actual string
		setAside        bool
	}{
		"empty":                {"", `{"a":1}`, true},
		"not JSON":             {`{"a":`, `{"a":1}`, true},
		"the user's is broken": {`{"a":2}`, `{"a":`, false},
	} {
		t.Run(name, func(t *testing.T) {
			file := newCopy(t, `{"a":1}`)
			file.Restore = true
			must(t, os.WriteFile(file.Private, []byte(c.private), 0o600))
			write(t, file.Real, c.actual)
			file.Sync()
			age(file.private)
			if again := file.Sync(); again > 0 || (file.SetAside != "") != c.setAside {
				t.Fatalf("it was set aside as %q, and asks to look again in %v", file.SetAside, again)
			}
			if c.setAside {
				holds(t, file.Private, c.actual)
			}
		})
	}
}

func TestAHeldLockIsAwaitedWithoutAWrite(t *testing.T) {
	t.Parallel()
	c := newCopy(t, `{}`)
	write(t, c.Private, `{"p":1}`)
	write(t, c.Real, `{"r":1}`)
	must(t, os.Mkdir(c.PrivateLock.Path, 0o700))
	future := time.Now().Add(time.Hour)
	must(t, os.Chtimes(c.PrivateLock.Path, future, future))
	c.Sync()
	// A write beside the real file would wake the caller, who would call again.
	dir := filepath.Dir(c.Real)
	must(t, os.Chtimes(dir, future, future))
	before := modified(dir)
	if again := c.Sync(); again <= 0 || !modified(dir).Equal(before) {
		t.Errorf("it asks to look again in %v, and the directory changed at %v", again, modified(dir))
	}
	holds(t, c.Real, `{"r":1}`)
	past := time.Now().Add(-2 * staleAfter)
	must(t, os.Chtimes(c.PrivateLock.Path, past, past))
	c.Sync()
	holds(t, c.Real, `{"r":1,"p":1}`)
}

func TestOnlyAnAbandonedLockOfND7sIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		take    func(Lock) error
		cleared bool
	}{
		"git's":        {func(l Lock) error { return os.WriteFile(l.Path, nil, 0o600) }, false},
		"a dead nd7's": {func(l Lock) error { return os.Mkdir(l.Path, 0o700) }, true},
		"a live nd7's": {func(l Lock) error {
			release, err := l.try()
			t.Cleanup(release)
			return err
		}, false},
	} {
		l := Lock{Path: filepath.Join(t.TempDir(), "config.lock"), Git: true}
		must(t, c.take(l))
		l.Clear()
		if modified(l.Path).IsZero() != c.cleared {
			t.Errorf("%s: cleared is not %v", name, c.cleared)
		}
	}
}

func TestASharedLockIsMirroredBothWays(t *testing.T) {
	l := SharedLock{Real: filepath.Join(t.TempDir(), "l"), Private: filepath.Join(t.TempDir(), "l")}
	for original, mirror := range map[string]string{l.Real: l.Private, l.Private: l.Real} {
		must(t, os.Mkdir(original, 0o700))
		l.Sync()
		before := safefile.Versions(mirror)[0]
		l.Sync()
		if !modified(mirror).Equal(modified(original)) || safefile.Versions(mirror)[0] != before {
			t.Errorf("%s has the time %v, or was touched again", mirror, modified(mirror))
		}
		must(t, os.Remove(original))
		l.Sync()
		if _, err := os.Stat(mirror); err == nil {
			t.Errorf("%s outlives its original", mirror)
		}
	}
}
