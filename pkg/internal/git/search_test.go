package git

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

func TestASearchFollowsEveryChange(t *testing.T) {
	top := realTempDir(t)
	t.Cleanup(func() { _ = safefile.RemoveAll(top) })
	shell(t, top, "mkdir -p a/b/c/d/e skipped closed/x && git init -q skipped/r && git init -q closed/x/r && chmod 0 closed")
	var s Search
	for _, step := range []struct{ script, workTrees, gitDirs string }{
		{"true", "", ""},
		{"git init -q a/b/c/d/e/r && ln -s a link", "a/b/c/d/e/r", "a/b/c/d/e/r/.git"},
		{"mv a/b/c/d a/d", "a/d/e/r", "a/d/e/r/.git"},
		{"chmod 100 a/d/e && chmod 0 a/d a/b", "a/d/e/r", "a/d/e/r/.git"},
		{"test $(ls -ld a/b | cut -c1-4) = d--- && rm -rf a/d; chmod 700 a/b; git init -q --bare a/b/bare", "", "a/b/bare"},
		{"cd a/b/bare && mv objects gone", "", ""},
		{"cd a/b/bare && echo .. > commondir", "", "a/b/bare"},
		{"rm -r a/b/bare && mkdir a/b/.git && touch a/.git", "a a/b", "a/b/.git"},
	} {
		shell(t, top, step.script)
		want := Found{WorkTrees: under(top, strings.Fields(step.workTrees)...), GitDirs: under(top, strings.Fields(step.gitDirs)...)}
		for range 2 { // By the second time, the listings are old enough to be kept.
			got := s.Below([]string{top}, func(dir string) bool { return dir == top+"/skipped" })
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Found{}, "Directories")); diff != "" {
				t.Fatalf("after %s (-want +got):\n%s", step.script, diff)
			}
			time.Sleep(60 * time.Millisecond)
		}
	}
}

func TestASavedSearchListsOnlyWhatHasChanged(t *testing.T) {
	top, state := realTempDir(t), t.TempDir()
	shell(t, top, "mkdir -p a/b && cd a/b && seq 1000 | xargs mkdir")
	time.Sleep(60 * time.Millisecond)
	search := func() (*Search, Found) {
		s := NewSearch(state, top)
		return s, s.Below([]string{top}, func(string) bool { return false })
	}
	first, _ := search()
	first.Save()
	shell(t, top, "touch a/b/7/.git")
	if s, found := search(); s.listings.Load() != 1 || !cmp.Equal(found.WorkTrees, under(top, "a/b/7")) {
		t.Errorf("%d listings found %q", s.listings.Load(), found.WorkTrees)
	}
	write(t, first.cache, "damaged")
	if _, found := search(); len(found.WorkTrees) != 1 {
		t.Errorf("with a damaged cache it found %q", found.WorkTrees)
	}
}
