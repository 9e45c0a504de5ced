package loop

import (
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// byName is the watcher for inotify, which names the entry of a directory that has changed.
type byName struct {
	*fsnotify.Watcher

	mu sync.Mutex
	// paths has what each task watches. A directory ends in a slash if all its entries count.
	paths map[*Task]map[string]bool
}

func systemWatcher(lost func()) (watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	w := &byName{Watcher: notify, paths: map[*Task]map[string]bool{}}
	go func() {
		for e := range notify.Events {
			w.changed(filepath.Clean(e.Name))
		}
	}()
	go func() {
		for range notify.Errors {
			lost()
		}
	}()
	return w, nil
}

func (w *byName) changed(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t, paths := range w.paths {
		if paths[path] || paths[filepath.Dir(path)+"/"] {
			t.Wake()
		}
	}
}

func (w *byName) add(t *Task, dir string, names []string) error {
	w.mu.Lock()
	if w.paths[t] == nil {
		w.paths[t] = map[string]bool{}
	}
	w.paths[t][dir] = true
	if len(names) == 0 {
		w.paths[t][dir+"/"] = true
	}
	for _, name := range names {
		w.paths[t][filepath.Join(dir, name)] = true
	}
	w.mu.Unlock()
	return w.Add(dir)
}

func (w *byName) forget(t *Task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.paths, t)
}
