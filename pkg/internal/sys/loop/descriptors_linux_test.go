package loop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// fakeKqueue tells no more than kqueue does: it names no entry, and is silent about a write to one.
type fakeKqueue struct {
	*os.File
	fd      int
	pending []int

	mu sync.Mutex
	// watched has the descriptors of each watch.
	watched map[int32][]int
}

func init() { loops["a model of kqueue"] = withKqueue }

func withKqueue() *Loop {
	l := New()
	l.newWatcher = func(func()) (watcher, error) {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		return watchByDescriptor(&fakeKqueue{File: os.NewFile(uintptr(fd), "inotify"), fd: fd, watched: map[int32][]int{}}), err
	}
	return l
}

func (q *fakeKqueue) add(fd int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MOVE_SELF
	id, err := unix.InotifyAddWatch(q.fd, safefile.FDPath(fd), changes)
	for other, fds := range q.watched { // The number may have been another file's.
		q.watched[other] = slices.DeleteFunc(fds, func(n int) bool { return n == fd })
	}
	q.watched[int32(id)] = append(q.watched[int32(id)], fd)
	// kqueue also reports the removal of a directory that is open, which inotify tells only to its parent.
	if path, _ := os.Readlink(safefile.FDPath(fd)); err == nil && isDir(path) {
		id, _ = unix.InotifyAddWatch(q.fd, filepath.Dir(path), changes)
		q.watched[-int32(id)] = append(q.watched[-int32(id)], fd)
	}
	return err
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func (q *fakeKqueue) next() (int, error) {
	buffer := make([]byte, 4096)
	for len(q.pending) == 0 {
		n, err := q.Read(buffer)
		if err != nil {
			return 0, err
		}
		q.mu.Lock()
		for at := 0; at < n; {
			e := (*unix.InotifyEvent)(unsafe.Pointer(&buffer[at]))
			if e.Len == 0 || e.Mask&(unix.IN_MODIFY|unix.IN_ATTRIB) == 0 {
				q.pending = append(q.pending, q.watched[e.Wd]...)
			}
			if e.Mask == unix.IN_DELETE|unix.IN_ISDIR {
				q.pending = append(q.pending, q.watched[-e.Wd]...)
			}
			at += unix.SizeofInotifyEvent + int(e.Len)
		}
		q.mu.Unlock()
	}
	fd := q.pending[0]
	q.pending = q.pending[1:]
	return fd, nil
}

func TestKqueueOpensOnlyWhatATaskNames(t *testing.T) {
	dir := t.TempDir()
	for i := range 50 {
		must(t, os.WriteFile(fmt.Sprint(dir, "/other", i), nil, 0o600))
	}
	must(t, os.WriteFile(dir+"/file", []byte("content"), 0o600))
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	must(t, os.Symlink("fifo", dir+"/to-fifo"))
	must(t, os.Symlink("other0", dir+"/to-other"))
	l := withKqueue()
	await := reader(t, l, dir+"/file", func(task *Task) {
		task.WatchEntries(dir)
		for _, name := range []string{"file", "fifo", "to-fifo", "to-other", "to-fifo/below", "missing"} {
			task.Watch(dir + "/" + name)
		}
	})
	await("content")
	must(t, os.WriteFile(dir+"/file", []byte("changed"), 0o600))
	await("changed")
	open := openBelow(l, dir)
	if !slices.Equal(open, []string{dir + "/file"}) {
		t.Errorf("these entries are open: %q", open)
	}
}

func TestKqueueLeavesDescriptorsForTheRest(t *testing.T) {
	dir := t.TempDir()
	var names []string
	for i := range maxDescriptors + 10 {
		names = append(names, fmt.Sprint(i))
		must(t, os.WriteFile(dir+"/"+names[i], []byte("content"), 0o600))
	}
	l, last := withKqueue(), dir+"/"+names[len(names)-1]
	await := reader(t, l, last, func(task *Task) { task.WatchEntries(dir, names...) })
	await("content")
	must(t, os.WriteFile(last, []byte("changed"), 0o600))
	await("changed")
	if open := openBelow(l, dir); len(open) > maxDescriptors {
		t.Errorf("%d entries are open", len(open))
	}
}

func openBelow(l *Loop, dir string) (open []string) {
	l.Do(func() {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if path, _ := os.Readlink(link); strings.HasPrefix(path, dir+"/") {
				open = append(open, path)
			}
		}
	})
	return open
}
