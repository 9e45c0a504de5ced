package loop

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// maxDescriptors keeps a session that makes many worktrees from using up those of nd7. Beyond it a task runs at intervals.
const maxDescriptors = 512

// queue is what the loop needs of kqueue. It reports a change to an open file, or to the list of names in an open directory.
type queue interface {
	// add watches a descriptor until that is closed.
	add(fd int) error
	// next waits for a change. It fails once the queue is closed.
	next() (fd int, err error)
	io.Closer
}

// byDescriptor is the watcher for a queue. It opens only what a task has named, and the directory of that.
// fsnotify would open every entry there, follow links, and wait on a FIFO.
type byDescriptor struct {
	queue queue

	mu      sync.Mutex
	watches map[int]watch
}

// watch is an open file, and the task that waits for it.
type watch struct {
	task *Task
	file *os.File
	// matters is nil if every change does.
	matters func() bool
}

func watchByDescriptor(q queue) watcher {
	w := &byDescriptor{queue: q, watches: map[int]watch{}}
	go func() {
		for fd, err := q.next(); err == nil || errors.Is(err, unix.EINTR); fd, err = q.next() {
			w.mu.Lock()
			changed, known := w.watches[fd]
			w.mu.Unlock()
			if known && err == nil && (changed.matters == nil || changed.matters()) {
				changed.task.Wake()
			}
		}
	}()
	return w
}

func (w *byDescriptor) add(t *Task, dir string, names []string) error {
	if len(names) == 0 {
		return w.open(dir, watch{task: t})
	}
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	before := safefile.Versions(paths...)
	inode := safefile.Versions(dir)[0].Inode
	replaced := func() bool {
		return !slices.Equal(safefile.Versions(paths...), before) || safefile.Versions(dir)[0].Inode != inode
	}
	err := w.open(dir, watch{task: t, matters: replaced})
	if err == nil && replaced() { // The directory was not watched yet.
		t.Wake()
	}
	// A write in place does not show in the directory.
	for _, path := range paths {
		if info, _ := os.Lstat(path); err == nil && info != nil && (info.Mode().IsRegular() || info.IsDir()) {
			err = w.open(path, watch{task: t})
		}
	}
	return err
}

func (w *byDescriptor) open(path string, opened watch) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.watches) == maxDescriptors {
		return unix.EMFILE
	}
	opened.file, err = safefile.OpenFileOrDir(path)
	if err != nil {
		return err
	}
	fd := int(opened.file.Fd())
	w.watches[fd] = opened
	return w.queue.add(fd)
}

func (w *byDescriptor) forget(t *Task) { w.closeIf(func(other *Task) bool { return other == t }) }

func (w *byDescriptor) closeIf(wanted func(*Task) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for fd, opened := range w.watches {
		if wanted(opened.task) {
			_ = opened.file.Close()
			delete(w.watches, fd)
		}
	}
}

func (w *byDescriptor) Close() error {
	w.closeIf(func(*Task) bool { return true })
	return w.queue.Close()
}
