package checkpoint

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return string(data)
}

func (f *fixture) prune(limits Limits, running string) (left []string) {
	f.t.Helper()
	_, err := f.dir.Prune(f.t.Context(), f.project, PruneOptions{Limits: limits, Running: func(c *Checkpoint) bool { return c.Session == running }})
	must(f.t, err)
	s := f.open()
	defer s.Close()
	for _, c := range s.List() {
		left = append(left, c.Session+"-"+string(c.Occasion))
	}
	return left
}

// requireWhole reads every object of every checkpoint.
func (f *fixture) requireWhole() {
	f.t.Helper()
	s := f.open()
	defer s.Close()
	visited := map[objects.ID]bool{}
	for _, c := range s.List() {
		must(f.t, s.walk(f.t.Context(), c, visited, func(e *Entry) error {
			_, err := s.objects.Read(e.content())
			return err
		}))
	}
}

func TestPruningKeepsTheFirstCheckpointOfARunningAndOfTheLatestSession(t *testing.T) {
	f := newFixture(t)
	states := map[string]map[string]string{}
	starts := map[string]*Checkpoint{}
	for _, session := range []string{"running", "old", "latest"} {
		states[session] = describe(t, f.project)
		starts[session] = f.take(session, Start, nil)
		f.write("file", noise(1<<20))
		f.take(session, Command, nil)
		f.write("file", noise(1<<20))
		if session != "running" {
			f.take(session, End, nil)
		}
	}
	for _, c := range []struct {
		limits Limits
		want   string
	}{
		{Limits{20 << 20, time.Hour}, "running-start running-command old-start old-command old-end latest-start latest-command latest-end"},
		{Limits{11 << 20, time.Hour}, "running-start running-command old-start old-end latest-start latest-command latest-end"},
		{Limits{1, time.Hour}, "running-start running-command latest-start latest-command latest-end"},
	} {
		if got := strings.Join(f.prune(c.limits, "running"), " "); got != c.want {
			t.Errorf("with %v it kept %s", c.limits, got)
		}
	}
	f.expect(starts["latest"], states["latest"])
	if got := strings.Join(f.prune(Limits{20 << 20, 0}, "running"), " "); got != "running-start running-command" {
		t.Errorf("with no age left it kept %s", got)
	}
	if _, size := f.dir.Usage(); size > 11<<20/10 {
		t.Errorf("the store still takes %d bytes", size)
	}
	f.expect(starts["running"], states["running"])
}

func TestAShortSessionDoesNotEvictALongOneThatEndedAfterIt(t *testing.T) {
	f := newFixture(t)
	f.write("file", "text")
	f.take("long", Start, nil)
	f.take("short", Start, nil)
	f.take("short", End, nil)
	f.take("long", End, nil)
	f.take("short", BeforeUndo, nil)
	if got := strings.Join(f.prune(Limits{1, time.Hour}, ""), " "); got != "long-start short-start short-end long-end short-undo" {
		t.Errorf("after an undo of the short one it kept %s", got)
	}
	f.take("long", BeforeUndo, nil)
	if got := strings.Join(f.prune(Limits{1, time.Hour}, ""), " "); got != "long-start long-end long-undo" {
		t.Errorf("it kept %s", got)
	}
}

func TestOnlyAStoreThatHasLongBeenUnusedExpires(t *testing.T) {
	f := newFixture(t)
	f.take("s", Start, nil)
	month := time.Now().Add(-30 * 24 * time.Hour)
	must(t, os.Chtimes(filepath.Join(f.dir.path(f.project), listName), month, month))
	for _, c := range []struct {
		days            time.Duration
		running, remain bool
	}{{40, false, true}, {14, true, true}, {14, false, false}} {
		f.dir.Expire(t.Context(), func(string) time.Duration { return c.days * 24 * time.Hour }, func(*Checkpoint) bool { return c.running })
		if f.dir.Has(f.project) != c.remain {
			t.Errorf("%+v: it remains: %v", c, !c.remain)
		}
	}
}

func TestSeveralProcessesShareAStore(t *testing.T) {
	f := newFixture(t)
	f.write("kept", noise(3<<20))
	before := describe(t, f.project)
	start := f.take("first", Start, nil)
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			for range 20 {
				f.write(fmt.Sprint("file", user), noise(1000))
				f.take(fmt.Sprint(user), Command, nil)
				_, _ = f.dir.Prune(t.Context(), f.project, PruneOptions{Limits: Limits{f.limit, time.Hour}, Running: func(*Checkpoint) bool { return true }, Thorough: true})
			}
		})
	}
	users.Wait()
	s := f.open()
	defer s.Close()
	f.requireWhole()
	if n := len(s.List()); n != 81 {
		t.Errorf("%d checkpoints are whole", n)
	}
	f.write("kept", "changed")
	for user := range 4 {
		must(t, os.Remove(fmt.Sprint(f.project, "/file", user)))
	}
	f.expect(start, before)
}

func TestDamageToTheStoreIsNeverRestored(t *testing.T) {
	f := newFixture(t)
	content := noise(5000)
	f.write("file", content)
	before := describe(t, f.project)
	time.Sleep(60 * time.Millisecond) // Only then is the cache believed.
	start := f.take("s", Start, nil)
	packs, _ := filepath.Glob(f.dir.path(f.project) + "/objects/*.pack")
	whole, err := os.ReadFile(packs[0])
	must(t, err)

	must(t, os.Truncate(packs[0], 0)) // A loss of power can leave this.
	again := f.take("t", Start, nil)
	f.write("file", "new")
	f.expect(again, before)

	packs, _ = filepath.Glob(f.dir.path(f.project) + "/objects/*.pack")
	for _, pack := range packs {
		must(t, os.Remove(pack))
	}
	must(t, os.WriteFile(packs[0], bytes.Replace(whole, []byte(content[:8]), []byte("damaged!"), 1), 0o600))
	f.write("file", "new")
	current := describe(t, f.project)
	if _, failures := f.undo(t.Context(), start); len(failures) != 1 || describe(t, f.project)["/file"] != current["/file"] {
		t.Errorf("got the failures %v", failures)
	}
}

func TestAStoreOfANewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	f.take("s", Start, nil)
	must(t, os.WriteFile(filepath.Join(f.dir.path(f.project), infoName), []byte(`{"version": 3}`), 0o600))
	if _, err := f.dir.Open(t.Context(), f.project); err == nil || !strings.Contains(err.Error(), "has format 3") {
		t.Errorf("got %v", err)
	}
}

func FuzzTree(f *testing.F) {
	f.Add(tree{{Name: "a", Kind: File}, {Name: "b", Kind: Symlink, Target: "../c", status: status{Mode: 0o777, Size: 4}}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := decodeTree(data)
		if err == nil && !bytes.Equal(decoded.encode(), data) {
			t.Errorf("%q does not survive decoding", data)
		}
		for _, e := range decoded {
			if filepath.Dir(filepath.Join("/dir", e.Name)) != "/dir" {
				t.Errorf("the name %q leaves its directory", e.Name)
			}
		}
	})
}
