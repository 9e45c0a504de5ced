package held

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func jsonChange(path, before, after string) Change {
	return Change{Path: path, Format: table.JSON, Before: &Content{Data: []byte(before)}, After: &Content{Data: []byte(after)}}
}

func TestLinesShowAllThatDiffers(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"a nested key":       {`{"a": {}}`, `{"a": {"b.c": 1}}`, []string{`+ a."b.c": 1`}},
		"a value":            {`{"a": 1, "b": 1}`, `{"b": 1, "a": 2}`, []string{"- a: 1", "+ a: 2"}},
		"a removal":          {`{"a": [1]}`, `{}`, []string{"- a: [1]"}},
		"a longer list":      {`{"a": [1]}`, `{"a": [1, 2]}`, []string{"+ a: [..., 2]"}},
		"padding":            {`{}`, "{" + strings.Repeat("\n", 500) + `"a": 1}`, []string{"+ a: 1"}},
		"a repeated key":     {"{}\n", `{"a": 1, "a": 2}` + "\n", []string{"@@ -1 +1 @@", "-{}", `+{"a": 1, "a": 2}`}},
		"a script with junk": {"a\n", "a\nb\xff\n", []string{"@@ -1 +1,2 @@", " a", "+b\ufffd"}},
	} {
		if diff := cmp.Diff(c.want, jsonChange("/a", c.before, c.after).Lines()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": {"b": [1]}} // c`), []byte(`{"a": {"b": [1, 2]}, "": {}}`))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		c := jsonChange("/a", string(before), string(after))
		if len(c.Lines()) == 0 && !bytes.Equal(before, after) {
			t.Error("a change shows nothing")
		}
	})
}

// newSet returns a set, and the path of a file with some content.
func newSet(t *testing.T, content string) (*Set, string) {
	dir := safefile.Resolve("/", t.TempDir())
	path := filepath.Join(dir, "file.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return NewSet(Store{State: dir + "/state"}, &report.Report{Printer: ui.Printer{W: t.Output()}}, dir, dir, "session"), path
}

func pendingLines(t *testing.T, s *Set, want ...string) []Entry {
	t.Helper()
	entries, err := s.List(Any)
	var got []string
	for _, e := range entries {
		got = append(got, e.Lines()...)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("pending are %q and %v, want %q", got, err, want)
	}
	return entries
}

func TestADeclinedKeyDoesNotRideOnALaterYes(t *testing.T) {
	s, path := newSet(t, `{"own":1}`)
	s.Hold("copy", jsonChange(path, `{}`, `{"bad":1}`))
	if _, err := s.Decline(pendingLines(t, s, "+ bad: 1")...); err != nil {
		t.Fatal(err)
	}
	s.Hold("copy", jsonChange(path, `{"count":1}`, `{"count":1,"bad":1}`))
	pendingLines(t, s)
	s.Hold("copy", jsonChange(path, `{}`, `{"bad":1,"good":1}`))
	if err := s.Accept(pendingLines(t, s, "+ good: 1")...); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(path); !jsonChange(path, string(data), `{"own":1,"good":1}`).Harmless(table.File{Format: table.JSON}) {
		t.Errorf("the file holds %s", data)
	}
}

func TestAYesAppliesOnlyWhatWasShown(t *testing.T) {
	s, path := newSet(t, `{}`)
	s.Hold("copy", jsonChange(path, `{}`, `{"a":"shown"}`))
	shown := pendingLines(t, s, `+ a: "shown"`)
	s.Hold("copy", jsonChange(path, `{}`, `{"a":"swapped"}`))
	_ = s.Accept(shown...)
	if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("swapped")) {
		t.Errorf("the file holds %s", data)
	}
	pendingLines(t, s, `+ a: "swapped"`)
	s.Hold("copy")
	pendingLines(t, s)
}

func TestAllThatIsNewIsOneQuestion(t *testing.T) {
	s, path := newSet(t, `{}`)
	asked := make(chan int, 3)
	s.Prompt = func(entries []Entry) func() { return func() { asked <- len(entries) } }
	s.Hold("a", jsonChange(path+"a", `{}`, `{"a":1}`))
	s.Hold("b", jsonChange(path+"b", `{}`, `{"a":1}`))
	s.HoldUntilEnd("c", jsonChange(path+"c", `{}`, `{"a":1}`))
	s.Ask()
	s.Hold("a", jsonChange(path+"a", `{"n":1}`, `{"n":1,"a":1}`))
	s.Ask()
	s.Close()
	if len(asked) != 1 || <-asked != 2 {
		t.Error("two changes must have been asked for together, once")
	}
}
