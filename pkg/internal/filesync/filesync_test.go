package filesync

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// filter holds "held" back, undoes "undone", and accepts all else.
func filter(key string, _ json.RawMessage) Verdict {
	switch key {
	case "held":
		return HoldBack
	case "undone":
		return Undo
	}
	return Accept
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestJSONMerge(t *testing.T) {
	for name, c := range map[string]struct{ base, private, actual, wantReal, wantPrivate string }{
		"both add":        {`{"a":1}`, `{"a":1,"p":2}`, `{"r":3,"a":1}`, `{"r":3,"a":1,"p":2}`, ""},
		"nested":          {`{}`, `{"o":{"p":1}}`, `{"o":{"r":2}}`, `{"o":{"r":2,"p":1}}`, ""},
		"removals":        {`{"a":1,"b":2}`, `{"b":2}`, `{"a":1}`, `{}`, ""},
		"a conflict":      {`{"a":1}`, `{"a":2}`, `{"a":3}`, `{"a":2}`, ""},
		"removed, edited": {`{"a":1}`, `{}`, `{"a":3}`, `{"a":3}`, ""},
		"arrays":          {`{"l":[1,2]}`, `{"l":[2,3]}`, `{"l":[1,2,4]}`, `{"l":[2,4,3]}`, ""},
		"large numbers":   {`{}`, `{"n":12345678901234567890}`, `{"m":1.50}`, `{"m":1.50,"n":12345678901234567890}`, ""},
		"held back":       {`{}`, `{"held":1,"a":2}`, `{}`, `{"a":2}`, `{"held":1,"a":2}`},
		"undone":          {`{"undone":1}`, `{}`, `{"undone":1}`, `{"undone":1}`, ""},
		"an escaped key":  {`{}`, `{"h\u0065ld":1}`, `{}`, `{}`, `{"h\u0065ld":1}`},
	} {
		got, err := JSON(filter)([]byte(c.base), []byte(c.private), []byte(c.actual))
		if c.wantPrivate == "" {
			c.wantPrivate = c.wantReal
		}
		if err != nil || compact(got.Real) != c.wantReal || compact(got.Private) != c.wantPrivate {
			t.Errorf("%s: got %s and %s, %v", name, got.Real, got.Private, err)
		}
	}
}

// Whatever the copy holds, the real file stays valid and keeps the key that is held back.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"held":2,"held":3}`, `{"o":{"l":[[]]},"undone":null}`, `[]`, `{"a":1}}`, "\ufeff{}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, private []byte) {
		got, err := JSON(filter)([]byte(`{"held":1,"o":{"l":[1]}}`), private, []byte(`{"held":1,"o":{"l":[2]}}`))
		var members map[string]json.RawMessage
		if err == nil && (json.Unmarshal(got.Real, &members) != nil || string(members["held"]) != "1") {
			t.Errorf("%q gave %q", private, got.Real)
		}
	})
}

func newCopy(t *testing.T, content string) *Copy {
	t.Helper()
	actual := filepath.Join(t.TempDir(), "f")
	private := filepath.Join(t.TempDir(), "f")
	must(t, os.WriteFile(actual, []byte(content), 0o640))
	c, err := Open(Spec{Real: actual, Private: private, RealLock: Lock{actual + ".lock", true}, PrivateLock: Lock{private + ".lock", true}, Merge: JSON(filter)})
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
				release, err := lock.acquire()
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
			_ = c.Sync() // A busy lock is tried again.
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

func TestARemovedCopy(t *testing.T) {
	c := newCopy(t, `{"a":1}`)
	must(t, errors.Join(os.Remove(c.Private), c.Sync()))
	holds(t, c.Private, `{"a":1}`)
	c.Removable = true
	must(t, errors.Join(os.Remove(c.Private), c.Sync()))
	holds(t, c.Real, "")
}

func TestHeldBackChangesOutliveOutsideOnes(t *testing.T) {
	c := newCopy(t, `{}`)
	must(t, errors.Join(os.WriteFile(c.Private, []byte(`{"held":1}`), 0o600), c.Sync()))
	must(t, errors.Join(os.WriteFile(c.Real, []byte(`{"a":1}`), 0o600), c.Sync()))
	holds(t, c.Private, `{"a":1,"held":1}`)
	holds(t, c.Real, `{"a":1}`)
	if !slices.Equal(c.HeldBack(), []string{"held"}) {
		t.Errorf("held back: %q", c.HeldBack())
	}
}

func TestASharedLockIsMirroredBothWays(t *testing.T) {
	l := SharedLock{Real: filepath.Join(t.TempDir(), "l"), Private: filepath.Join(t.TempDir(), "l")}
	for original, mirror := range map[string]string{l.Real: l.Private, l.Private: l.Real} {
		must(t, os.Mkdir(original, 0o700))
		l.Sync()
		l.Sync()
		if _, err := os.Stat(mirror); err != nil {
			t.Error(err)
		}
		must(t, os.Remove(original))
		l.Sync()
		if _, err := os.Stat(mirror); err == nil {
			t.Errorf("%s outlives its original", mirror)
		}
	}
}
