package layers

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name string, size int) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, make([]byte, size), 0o600))
}

// filled returns a layer that holds a mebibyte.
func filled(t *testing.T, s Store, project string) *Layer {
	t.Helper()
	l, err := s.Take(project)
	must(t, err)
	write(t, filepath.Join(CachesDir(l.Dir), "file"), 1<<20)
	return l
}

func TestEvictTakesWholeFreeLayersTheOldestFirst(t *testing.T) {
	s := Store{Dir: t.TempDir(), MaxSize: 7 << 19, MaxAge: 10 * time.Hour}
	for project, hours := range map[string]time.Duration{"/busy": 30, "/old": 20, "/third": 3, "/second": 2, "/first": 1} {
		l := filled(t, s, project)
		if project == "/busy" {
			defer l.Release()
		} else {
			l.Release()
		}
		must(t, os.Chtimes(filepath.Join(l.Dir, lockName), time.Time{}, time.Now().Add(-hours*time.Hour)))
	}
	write(t, filepath.Join(s.Dir, "no layer", lockName), 8<<20)
	must(t, s.Evict())
	var left []string
	for _, info := range s.List() {
		left = append(left, info.Project)
	}
	entries, _ := os.ReadDir(s.Dir)
	if want := []string{"/first", "/second", "/busy"}; !slices.Equal(left, want) || len(entries) != len(want)+1 {
		t.Errorf("left %v in %v", left, entries)
	}
}

func TestTakeBeginsAnewOnlyAfterACrashOrAboveTheBound(t *testing.T) {
	for name, c := range map[string]struct {
		after func(s *Store, l *Layer)
		kept  bool
	}{
		"an end":       {func(_ *Store, l *Layer) { l.Release() }, true},
		"a killed nd7": {func(_ *Store, l *Layer) { _ = l.lock.Close() }, true},
		"a crash":      {func(_ *Store, l *Layer) { l.Release(); write(t, filepath.Join(l.Dir, runningName), 1) }, false},
		"too much":     {func(s *Store, l *Layer) { l.Release(); s.MaxSize = 1 << 19; s.List() }, false},
	} {
		s := In(t.TempDir())
		first := filled(t, s, "/a project")
		c.after(&s, first)
		next, err := s.Take("/a project")
		must(t, err)
		if kept := safefile.Exists(filepath.Join(CachesDir(next.Dir), "file")); kept != c.kept || next.Dir != first.Dir {
			t.Errorf("after %s: kept is %v in %s", name, kept, next.Dir)
		}
		next.Release()
	}
}

func TestFillLinksTheRestOfAHomeAndFollowsNoSymlinkOut(t *testing.T) {
	users, victim := t.TempDir(), t.TempDir()
	for _, name := range []string{"bin/tool", "pkg/sumdb/a", "pkg/other/a", "pkg/.lock"} {
		write(t, filepath.Join(users, name), 0)
	}
	write(t, filepath.Join(victim, "bin"), 0)
	l := filled(t, In(t.TempDir()), "/project")
	defer l.Release()
	own := CachesDir(l.Dir)
	must(t, os.Symlink(victim, filepath.Join(own, "HOME")))
	env, err := l.Fill(Plan{
		Homes:  []Home{{Variable: "HOME", Path: "/unused"}},
		Caches: []Cache{{Name: "HOME/pkg/sumdb", Path: users + "/pkg/sumdb"}, {Name: "TOOLS", Path: users + "/pkg", Link: true}},
	}, []string{"HOME=" + users + ":/second"})
	must(t, err)
	if got := env.Get("HOME"); got != own+"/HOME:/second" {
		t.Errorf("the variable is %s", got)
	}
	for name, want := range map[string]string{"HOME/bin": "/bin", "HOME/pkg/other": "/pkg/other", "HOME/pkg/sumdb": "", "TOOLS/other": "/pkg/other", "TOOLS/.lock": ""} {
		if got, _ := os.Readlink(filepath.Join(own, name)); got != users+want && got+want != "" {
			t.Errorf("%s leads to %q", name, got)
		}
	}
	if entries, _ := os.ReadDir(victim); len(entries) != 1 || !entries[0].Type().IsRegular() {
		t.Errorf("the symlink was followed: %v", entries)
	}
}
