package loop

import (
	"os"
	"path/filepath"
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
	byDirectory := func(task *Task, path string) { task.WatchEntries(filepath.Dir(path)) }
	for name, c := range map[string]struct {
		loop  *Loop
		watch func(*Task, string)
	}{
		"by its name":                   {New(), (*Task).Watch},
		"by its directory":              {New(), byDirectory},
		"by its name, with kqueue":      {withKqueue(), (*Task).Watch},
		"by its directory, with kqueue": {withKqueue(), byDirectory},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			path := filepath.Join(root, "a", "b", "file")
			create := func(content string) {
				must(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must(t, safefile.Write(path, []byte(content), 0o600))
			}
			await := reader(t, c.loop, path, func(task *Task) { c.watch(task, path) })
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
