package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
)

func (f *fixture) objectFiles(pattern string) []string {
	paths, err := filepath.Glob(f.dir.path(f.project) + "/objects/" + pattern)
	must(f.t, err)
	return paths
}

// spoil changes the stored copies of some random bytes.
func (f *fixture) spoil(content string) {
	for _, path := range f.objectFiles("*.pack") {
		data, err := os.ReadFile(path)
		must(f.t, errors.Join(err, os.WriteFile(path, bytes.ReplaceAll(data, []byte(content[100:108]), []byte("damaged!")), 0o600)))
	}
}

func (f *fixture) collect() {
	_, err := f.dir.Prune(f.t.Context(), f.project, PruneOptions{Limits: Limits{f.limit, time.Hour}, Running: func(*Checkpoint) bool { return true }, Thorough: true})
	must(f.t, err)
}

func TestADamagedObjectIsStoredAgain(t *testing.T) {
	findDamage := func(f *fixture, first *Checkpoint) {
		s := f.open()
		defer s.Close()
		if s.finder.read(first, f.project+"/file") != nil {
			f.t.Error("the damaged file was read")
		}
	}
	for name, heal := range map[string]func(*fixture, *Checkpoint){
		"when the file is touched": func(f *fixture, first *Checkpoint) {
			f.shell("touch file")
			f.take("s", End, first)
		},
		"at the next start": func(f *fixture, _ *Checkpoint) { f.take("t", Start, nil) },
		"once a read has failed": func(f *fixture, first *Checkpoint) {
			findDamage(f, first)
			f.take("s", End, first)
		},
		"after a collection": func(f *fixture, first *Checkpoint) {
			findDamage(f, first)
			f.collect()
			f.take("s", End, first)
		},
		"and found without the note of it": func(f *fixture, _ *Checkpoint) {
			f.take("t", Start, nil)
			must(f.t, os.Remove(f.objectFiles("*.bad")[0]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, content := newFixture(t), noise(5000)
			f.write("file", content)
			time.Sleep(60 * time.Millisecond) // Only then is the cache believed.
			first := f.take("s", Start, nil)
			f.spoil(content)
			heal(f, first)
			f.collect()
			f.requireWhole()
			if to, _ := f.extract(first); to.shell("cat file") != content || len(f.objectFiles("*.bad")) > 0 {
				t.Errorf("the store has %q", f.objectFiles("*"))
			}
		})
	}
}

func TestPacksAreMergedWhileOthersUseThem(t *testing.T) {
	f := newFixture(t)
	f.write("kept", "text")
	first := f.take("s", Start, nil)
	reader := f.open()
	defer reader.Close()
	var sessions sync.WaitGroup
	for session := range 2 {
		sessions.Go(func() {
			for range 150 {
				f.write(fmt.Sprint(session), noise(100))
				f.take(fmt.Sprint(session), Command, first)
			}
		})
	}
	sessions.Wait()
	f.requireWhole()
	if files := f.objectFiles("*"); len(files) > 40 || len(f.objectFiles("*.bad")) > 0 || string(reader.finder.read(first, f.project+"/kept")) != "text" {
		t.Errorf("the store has %q", files)
	}
}

func TestAMergeDropsOnlyTheDamagedCopy(t *testing.T) {
	f, content := newFixture(t), noise(200)
	s := f.open()
	defer s.Close()
	id, err := s.objects.Put([]byte(content))
	for i := range 40 {
		_, failure := s.objects.Put([]byte(noise(1000 + i)))
		err = errors.Join(err, failure, s.objects.Flush())
	}
	f.spoil(content)
	must(t, errors.Join(err, s.objects.Merge(1<<30)))
	if _, err := s.objects.Get(id); !errors.Is(err, objects.ErrDamaged) || len(f.objectFiles("*.pack")) != 9 {
		t.Errorf("got %v, with the files %q", err, f.objectFiles("*"))
	}
}

func TestPruningRemovesASessionsActivityWithIt(t *testing.T) {
	f := newFixture(t)
	for _, session := range []string{"old", "latest"} {
		for _, occasion := range []Occasion{Start, Idle, Grant, End} {
			f.write("file", noise(map[Occasion]int{Idle: 1 << 20}[occasion]))
			f.take(session, occasion, nil)
		}
		must(t, f.dir.Record(f.project, session, Span{Work: Program}))
	}
	has := func(session string) bool {
		_, err := os.Stat(activityPath(f.dir.path(f.project), session))
		return err == nil
	}
	if left := f.prune(Limits{3 << 20, time.Hour}, ""); fmt.Sprint(left[:3]) != "[old-start old-grant old-end]" || !has("old") {
		t.Errorf("it kept %v", left)
	}
	if left := f.prune(Limits{1, time.Hour}, ""); len(left) != 4 || has("old") || !has("latest") {
		t.Errorf("it kept %v", left)
	}
}
