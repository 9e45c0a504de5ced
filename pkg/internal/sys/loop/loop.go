// Package loop runs tasks one at a time, each when a file that it watches has
// changed or when it has asked to run again. It sleeps at all other times.
package loop

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// startDelay puts off the first watch. The kernel takes milliseconds to release one, which would be much of a short session.
	startDelay = 100 * time.Millisecond
	// gather lets one run serve a burst of events.
	gather = time.Millisecond
	// blindInterval is how often a task runs if the kernel cannot watch what it names.
	blindInterval = 250 * time.Millisecond
	// kqueue opens every entry of a directory that it watches, and in the home macOS would ask the user about some.
	// So there the loop watches only the directories that a task names.
	kqueue = runtime.GOOS == "darwin"
)

// Loop holds the tasks.
type Loop struct {
	wake, done chan struct{}

	// turn is held while a task runs.
	turn    sync.Mutex
	stopped bool
	// notify is nil before the start, and if the kernel has refused it.
	notify  *fsnotify.Watcher
	started bool

	// mu guards tasks, and what each watches and whether it is due.
	mu    sync.Mutex
	tasks []*Task
}

// Task compares something with how it should be, and acts on any difference.
// On each run it names what it depends on, before it reads that, so it misses no change.
type Task struct {
	loop  *Loop
	step  func(*Task)
	timer *time.Timer

	// paths are watched themselves, and dirs for their entries.
	paths, dirs map[string]bool
	due         bool
}

// New returns a loop that has not started.
func New() *Loop { return &Loop{wake: make(chan struct{}, 1), done: make(chan struct{})} }

// Add adds a task. It first runs soon after the loop's start.
func (l *Loop) Add(step func(*Task)) *Task {
	t := &Task{loop: l, step: step}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks = append(l.tasks, t)
	return t
}

// Start runs the tasks until Stop.
func (l *Loop) Start() {
	go func() {
		if !l.sleep(startDelay) {
			return
		}
		l.Do(l.listen)
		l.WakeAll()
		for {
			select {
			case <-l.wake:
			case <-l.done:
				return
			}
			if l.sleep(gather) {
				l.runDue()
			}
		}
	}()
}

// sleep reports whether the loop still runs afterwards.
func (l *Loop) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-l.done:
		return false
	}
}

// Stop returns once no task runs, and none will. It can be called twice.
func (l *Loop) Stop() {
	l.Do(func() {
		l.stopped = true
		close(l.done)
		if l.notify != nil {
			go func() { _ = l.notify.Close() }()
		}
	})
}

// Do calls f while no task runs, unless the loop has stopped. A task must not call it.
func (l *Loop) Do(f func()) {
	l.turn.Lock()
	defer l.turn.Unlock()
	if !l.stopped {
		f()
	}
}

// WakeAll has every task run soon.
func (l *Loop) WakeAll() { l.wakeIf(func(*Task) bool { return true }) }

func (l *Loop) wakeIf(wanted func(*Task) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.tasks {
		if !wanted(t) {
			continue
		}
		t.due = true
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (l *Loop) listen() {
	l.started = true
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	l.notify = notify
	go func() {
		for e := range notify.Events {
			name := filepath.Clean(e.Name)
			l.wakeIf(func(t *Task) bool { return t.paths[name] || t.dirs[filepath.Dir(name)] })
		}
	}()
	go func() {
		for range notify.Errors { // Events have been lost.
			l.WakeAll()
		}
	}()
}

func (l *Loop) runDue() {
	var due []*Task
	l.mu.Lock()
	for _, t := range l.tasks {
		if t.due {
			due = append(due, t)
		}
	}
	l.mu.Unlock()
	for _, t := range due {
		t.Run()
	}
}

// Run runs the task now, and returns when it has finished. A task must not call it.
func (t *Task) Run() {
	t.loop.Do(func() {
		t.loop.mu.Lock()
		t.due = false
		t.paths = map[string]bool{}
		t.dirs = map[string]bool{}
		t.loop.mu.Unlock()
		t.step(t)
	})
}

// Wake has the task run soon.
func (t *Task) Wake() { t.loop.wakeIf(func(other *Task) bool { return other == t }) }

// After has the running task run again after some time. It replaces an earlier call.
func (t *Task) After(d time.Duration) {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.timer = time.AfterFunc(d, t.Wake)
}

// Watch has the running task run again when a file appears, changes or goes.
func (t *Task) Watch(path string) {
	if !kqueue {
		t.WatchEntries(filepath.Dir(path), filepath.Base(path))
	} else if !t.add(path) {
		t.After(blindInterval)
	}
}

// WatchEntries has the running task run again when some entries of a directory change, or any if none is named.
// It also runs again when the directory goes, and on Linux when it appears.
func (t *Task) WatchEntries(dir string, names ...string) {
	// The kernel has one watch for a directory, whose events all bear the name that was added first.
	if actual, err := filepath.EvalSymlinks(dir); err == nil {
		dir = actual
	}
	t.loop.mu.Lock()
	t.dirs[dir] = t.dirs[dir] || len(names) == 0
	for _, name := range names {
		t.paths[filepath.Join(dir, name)] = true
	}
	t.loop.mu.Unlock()
	if !t.add(dir) && !kqueue && dir != filepath.Dir(dir) {
		t.Watch(dir)
		t.add(dir) // It may have appeared meanwhile.
	}
}

// add has the kernel watch a file or a directory, and reports whether that exists.
func (t *Task) add(path string) (exists bool) {
	l := t.loop
	l.mu.Lock()
	t.paths[path] = true
	l.mu.Unlock()
	if !l.started || (l.notify != nil && l.notify.Add(path) == nil) {
		return true
	}
	if _, err := os.Stat(path); err != nil {
		return false
	}
	t.After(blindInterval)
	return true
}
