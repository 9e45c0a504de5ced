// Package loop runs tasks one at a time, each when a file that it watches has
// changed or when it has asked to run again. It sleeps at all other times.
package loop

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// startDelay puts off the first watch. The kernel takes milliseconds to release one, which would be much of a short session.
	startDelay = 100 * time.Millisecond
	// gather lets one run serve a burst of events.
	gather = time.Millisecond
	// blindInterval is how often a task runs if the kernel cannot watch what it names.
	blindInterval = 250 * time.Millisecond
)

// watcher has the kernel wake tasks.
type watcher interface {
	// add wakes a task whenever a directory goes or one of its named entries changes, until forget. No names stand for all.
	add(t *Task, dir string, names []string) error
	forget(*Task)
	io.Closer
}

// Loop holds the tasks.
type Loop struct {
	wake, done chan struct{}
	// newWatcher is given the function to call when events have been lost.
	newWatcher func(lost func()) (watcher, error)

	// turn is held while a task runs.
	turn    sync.Mutex
	stopped bool
	// watcher is nil before the start, and if the kernel has refused it.
	watcher watcher
	started bool

	// mu guards tasks, and whether each is due.
	mu    sync.Mutex
	tasks []*Task
}

// Task compares something with how it should be, and acts on any difference.
// On each run it names what it depends on, before it reads that, so it misses no change.
type Task struct {
	loop  *Loop
	step  func(*Task)
	timer *time.Timer
	due   bool
}

// New returns a loop that has not started.
func New() *Loop {
	return &Loop{wake: make(chan struct{}, 1), done: make(chan struct{}), newWatcher: systemWatcher}
}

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
		if l.watcher != nil {
			go func() { _ = l.watcher.Close() }()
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
	l.watcher, _ = l.newWatcher(l.WakeAll) // Without one the tasks run at intervals.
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
		t.loop.mu.Unlock()
		if t.loop.watcher != nil {
			t.loop.watcher.forget(t)
		}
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

// Watch has the running task run again when a file appears, changes or goes. It does not follow a symlink of that name.
func (t *Task) Watch(path string) { t.WatchEntries(filepath.Dir(path), filepath.Base(path)) }

// WatchEntries has the running task run again when a directory appears or goes, or some of its entries change.
// If none is named that is any entry, but a write to one in place may be missed.
func (t *Task) WatchEntries(dir string, names ...string) {
	// inotify has one watch for a directory, whose events all bear the name that was added first.
	if actual, err := filepath.EvalSymlinks(dir); err == nil {
		dir = actual
	}
	if !t.add(dir, names) && dir != filepath.Dir(dir) {
		t.Watch(dir)
		t.add(dir, names) // It may have appeared meanwhile.
	}
}

// add has the kernel watch entries of a directory, and reports whether that exists.
func (t *Task) add(dir string, names []string) (exists bool) {
	l := t.loop
	if !l.started || (l.watcher != nil && l.watcher.add(t, dir, names) == nil) {
		return true
	}
	if _, err := os.Stat(dir); err != nil {
		return false
	}
	t.After(blindInterval)
	return true
}
