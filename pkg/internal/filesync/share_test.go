package filesync

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
)

func ownsDir(dir string) bool { return strings.HasPrefix(dir, "/own") }

const everyProject = `{"theme":"dark","projects":{"/other":{"env":"secret"},"/own":{"a":1}},"repos":{"x":["/other/secret","/own"],"secret":["/other"]}}`

// saveShare returns the real file after the session has left some content in its copy, and the copy as it began.
func saveShare(t testing.TB, spec Spec, actual, private string) (saved, first []byte, err error) {
	t.Helper()
	c := &Copy{Spec: spec}
	began, share, err := c.combine(nil, []byte(actual))
	if err != nil {
		t.Fatal(err)
	}
	c.base = share
	merged, _, err := c.combine([]byte(private), []byte(actual))
	return merged.Real, began.Private, err
}

func oneLine(data []byte) string {
	var out bytes.Buffer
	_ = json.Compact(&out, data)
	return out.String()
}

var sharedJSON = Spec{Merge: AllKeys(table.File{}), Split: SplitJSON(ownsDir, "repos")}

func TestOnlyTheShareOfAnObjectChanges(t *testing.T) {
	for private, want := range map[string]string{
		`{"theme":"light","projects":{"/own":{"a":2},"/own/b":{},"/other":{},"/new":{}},"repos":{"x":["/own","/own/b"],"secret":1}}`: `{"theme":"light",` +
			`"projects":{"/other":{"env":"secret"},"/own":{"a":2},"/own/b":{}},"repos":{"x":["/other/secret","/own","/own/b"],"secret":["/other"]}}`,
		`{}`:             strings.Replace(everyProject, `"theme":"dark",`, "", 1),
		`{"projects":1}`: "",
	} {
		saved, first, err := saveShare(t, sharedJSON, everyProject, private)
		if oneLine(first) != `{"theme":"dark","projects":{"/own":{"a":1}},"repos":{"x":["/own"]}}` {
			t.Errorf("the session began with %s", first)
		}
		if (err != nil) != (want == "") || (err == nil && oneLine(saved) != want) {
			t.Errorf("%s: got %s and %v, want %s", private, oneLine(saved), err, want)
		}
	}
}

func TestOnlyTheShareOfALogGrows(t *testing.T) {
	spec := Spec{Merge: Lines, Split: SplitLines(func(line []byte) bool { return ownsDir(string(line)) })}
	saved, first, err := saveShare(t, spec, "/own 1\n/other 1", "/other 2\n/own 2\n")
	if err != nil || string(first) != "/own 1\n" || string(saved) != "/own 1\n/other 1\n/own 2\n" {
		t.Errorf("got %q, %q and %v", first, saved, err)
	}
}

func FuzzNoCopyChangesAnotherProject(f *testing.F) {
	for _, seed := range []string{everyProject, `{"projects":[]}`, `{"repos":{"x":{}},"projects":{"/other":null}}`, `{"projects":{},"projects":"a"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, private string) {
		saved, _, err := saveShare(t, sharedJSON, everyProject, private)
		for _, kept := range []string{`"/other":{"env":"secret"}`, `"/other/secret"`, `"secret":["/other"`} {
			if err == nil && !strings.Contains(oneLine(saved), kept) {
				t.Errorf("%s is lost from %s", kept, saved)
			}
		}
	})
}
