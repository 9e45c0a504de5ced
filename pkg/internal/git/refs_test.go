package git

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	someID  = strings.Repeat("a1", 20)
	otherID = strings.Repeat("b2", 20)
	someLog = LogEntry{Old: otherID, New: someID, Who: "A <a@example.com>", Time: 1, Zone: -330, Message: "m"}
)

// survivesUpdate checks that storage that can be read says what an update meant afterwards, and what it said before of the rest.
func survivesUpdate(t *testing.T, m memory) {
	before, err := ReadRefStore(m)
	if err != nil {
		return
	}
	_, _ = before.Logs()
	files, err := before.Update([]RefUpdate{{Name: "refs/stash", Target: someID, Log: []LogEntry{someLog}}, {Name: "refs/tags/a"}})
	if err != nil {
		return
	}
	after, err := ReadRefStore(m.with(files))
	if err != nil {
		t.Fatal(err)
	}
	want := maps.Clone(before.Targets)
	want["refs/stash"] = someID
	delete(want, "refs/tags/a")
	if logs, err := after.Logs(); err != nil || !maps.Equal(after.Targets, want) || !slices.Equal(logs["refs/stash"], []LogEntry{someLog}) {
		t.Errorf("got %q and %v, %v; want %q", after.Targets, logs, err, want)
	}
}

func oneTable(table []byte) memory {
	return memory{"HEAD": []byte("ref: refs/heads/.invalid\n"), tablesList: []byte("a\n"), "reftable/a": table}
}

// FuzzReftable starts from a table that git 2.56 wrote for one commit on main.
func FuzzReftable(f *testing.F) {
	table, err := os.ReadFile("testdata/main.ref")
	if err != nil {
		f.Fatal(err)
	}
	if s, err := ReadRefStore(oneTable(table)); err != nil || len(s.Targets) != 2 || s.Targets["HEAD"] != "ref: refs/heads/main" {
		f.Fatalf("got %v: %v", s, err)
	}
	f.Add(table)
	f.Fuzz(func(t *testing.T, table []byte) { survivesUpdate(t, oneTable(table)) })
}

func FuzzRefFiles(f *testing.F) {
	f.Add([]byte("# pack-refs with: peeled\n"+someID+" refs/tags/a\n^"+otherID+"\n"+someID+" refs/tags/b\n"), []byte(someID+"\n"), []byte(someLog.line()))
	f.Fuzz(func(t *testing.T, packed, loose, log []byte) {
		survivesUpdate(t, memory{"HEAD": []byte("ref: refs/heads/main\n"), packedRefs: packed, "refs/tags/b": loose, "logs/refs/stash": log})
		if e, ok := parseLogLine(string(log)); ok {
			if again, ok := parseLogLine(e.line()); !ok || again != e {
				t.Errorf("%q is %v, and then %v", log, e, again)
			}
		}
	})
}
