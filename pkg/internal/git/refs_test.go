package git

import (
	"os"
	"strings"
	"testing"
)

// FuzzReftable starts from a table that git 2.56 wrote for one commit on main.
func FuzzReftable(f *testing.F) {
	table, err := os.ReadFile("testdata/main.ref")
	if refs := (refTargets{}); err != nil || !refs.addTable(table) || len(refs) != 2 || refs["HEAD"] != "refs/heads/main" {
		f.Fatalf("got %q: %v", refs, err)
	}
	f.Add(table)
	f.Fuzz(func(t *testing.T, table []byte) {
		if refs := (refTargets{}); refs.addTable(table) && len(refs) > len(table) {
			t.Errorf("%q holds %d refs", table, len(refs))
		}
	})
}

func FuzzPackedRefs(f *testing.F) {
	f.Add("# pack-refs with: peeled\n0123 refs/tags/a\n^4567\n")
	f.Fuzz(func(t *testing.T, text string) {
		for name := range parsePackedRefs([]byte(text)) {
			if !strings.Contains(text, " "+name) || strings.Contains(name, "\n") {
				t.Errorf("%q has the ref %q", text, name)
			}
		}
	})
}
