// Package pathwatch notices when paths appear or are replaced. The paths, and
// the directories above them, need not exist yet.
package pathwatch

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// Watcher watches the directory above each path, and each directory above that.
type Watcher struct {
	// Changed gets a value after one or more of the paths have changed.
	Changed <-chan struct{}

	notify *fsnotify.Watcher
	mu     sync.Mutex
	names  map[string]bool // It has the paths, and with true their watched ancestors.
}

// New returns a Watcher with no paths.
func New() (*Watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, limitError(err)
	}
	changed := make(chan struct{}, 1)
	w := &Watcher{Changed: changed, notify: notify, names: map[string]bool{}}
	go w.run(changed)
	return w, nil
}

func limitError(err error) error {
	return fmt.Errorf("cannot watch the protected paths: %w (on Linux, raise fs.inotify.max_user_instances and max_user_watches)", err)
}

// Add watches more paths.
func (w *Watcher) Add(paths ...string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range paths {
		if _, known := w.names[p]; !known {
			w.names[p] = false
		}
		if err := w.watchAncestors(p); err != nil {
			return err
		}
	}
	return nil
}

// watchAncestors watches from the top down, so that no directory appears unnoticed.
func (w *Watcher) watchAncestors(p string) error {
	dir := path.Dir(p)
	if p == dir || w.names[dir] {
		return nil
	}
	err := w.watchAncestors(dir)
	if err == nil {
		err = w.watch(dir)
	}
	w.names[dir] = err == nil
	return err
}

func (w *Watcher) watch(dir string) error {
	err := w.notify.Add(dir)
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
		return nil
	}
	return limitError(err)
}

// Close stops watching.
func (w *Watcher) Close() error { return w.notify.Close() }

func (w *Watcher) run(changed chan<- struct{}) {
	for {
		rewatch := true // After an error, events may have been lost.
		select {
		case e, open := <-w.notify.Events:
			if !open {
				return
			}
			w.mu.Lock()
			above, known := w.names[path.Clean(e.Name)]
			w.mu.Unlock()
			if !known || !e.Has(fsnotify.Create) {
				continue
			}
			rewatch = above
		case _, open := <-w.notify.Errors:
			if !open {
				return
			}
		}
		if rewatch {
			w.rewatch()
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) rewatch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range w.names {
		w.names[name] = false
	}
	for name := range w.names {
		_ = w.watchAncestors(name) // The next Add retries, and reports the error.
	}
}
