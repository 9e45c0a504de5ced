package loop

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// loops makes a loop with each watcher that runs here.
var loops = map[string]func() *Loop{"the system's": New}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reader starts a loop whose one task reads a file. The returned function waits until the task has read some content.
func reader(t *testing.T, l *Loop, path string, watch func(*Task)) (await func(content string)) {
	read := make(chan string, 1000)
	l.Add(func(task *Task) {
		watch(task)
		data, _ := os.ReadFile(path)
		read <- string(data)
	})
	l.Start()
	t.Cleanup(l.Stop)
	return func(content string) {
		t.Helper()
		for {
			select {
			case got := <-read:
				if got == content {
					return
				}
			case <-time.After(time.Minute):
				t.Fatalf("the task never read %q", content)
			}
		}
	}
}

func TestATaskFollowsAFile(t *testing.T) {
	for name, newLoop := range loops {
		t.Run(name, func(t *testing.T) { followAFile(t, newLoop) })
	}
}

func followAFile(t *testing.T, newLoop func() *Loop) {
	for name, watch := range map[string]func(*Task, string){
		"by its name":      (*Task).Watch,
		"by its directory": func(task *Task, path string) { task.WatchEntries(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			path := filepath.Join(root, "a", "b", "file")
			create := func(content string) {
				must(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must(t, safefile.Write(path, []byte(content), 0o600))
			}
			await := reader(t, newLoop(), path, func(task *Task) { watch(task, path) })
			await("")
			create("created")
			await("created")
			must(t, os.WriteFile(root+"/new", []byte("replaced"), 0o600))
			must(t, os.Rename(root+"/new", path))
			await("replaced")
			must(t, os.RemoveAll(root+"/a"))
			await("")
			create("again")
			await("again")
		})
	}
}

func TestAWriteInPlaceIsNoticed(t *testing.T) {
	for name, newLoop := range loops {
		t.Run(name, func(t *testing.T) {
			path := t.TempDir() + "/file"
			await := reader(t, newLoop(), path, func(task *Task) { task.Watch(path) })
			await("")
			for _, content := range []string{"one", "two", "six"} {
				must(t, os.WriteFile(path, []byte(content), 0o600))
				await(content)
			}
		})
	}
}

func TestADirectoryIsFollowedUnderEachOfItsNames(t *testing.T) {
	dir, link := t.TempDir(), t.TempDir()+"/link"
	must(t, os.Symlink(dir, link))
	await := reader(t, New(), link+"/file", func(task *Task) {
		task.Watch(dir + "/other")
		task.Watch(link + "/file")
	})
	await("")
	must(t, os.WriteFile(dir+"/file", []byte("created"), 0o600))
	await("created")
}

func TestOnlyTheTaskThatAskedRunsAgain(t *testing.T) {
	l := New()
	idleRuns, timedRuns := 0, 0
	done := make(chan struct{})
	l.Add(func(*Task) { idleRuns++ })
	timed := l.Add(func(task *Task) {
		timedRuns++
		if timedRuns < 5 {
			task.After(time.Millisecond)
		} else {
			close(done)
		}
	})
	l.Start()
	<-done
	l.Stop()
	timed.Run()
	if idleRuns != 1 || timedRuns != 5 {
		t.Errorf("the idle task ran %d times, and the other %d", idleRuns, timedRuns)
	}
}
