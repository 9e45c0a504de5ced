// Package inotify reports which of some paths have been created, removed or
// renamed. Unlike fsnotify it reads on demand, so a caller can be sure that it
// has seen every change that came before the call.
package inotify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/policy"
)

const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_ATTRIB

// pollInterval is how often Wait returns once the kernel has refused a watch.
const pollInterval = 100 * time.Millisecond

// remoteFileSystems can be changed by another machine, which inotify does not report.
var remoteFileSystems = []uint32{unix.NFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC}

// Watcher watches the directories above its paths, which need not exist. Only Wait may run beside its other methods.
type Watcher struct {
	// Exhausted is why the kernel refused a watch, or nil. From then on every Read reports that anything may have changed.
	Exhausted error
	// Remote is true if a watched directory can change without an event.
	Remote bool

	fd      int
	file    *os.File
	polling chan struct{}
	// wanted has the paths and all directories above them. listed has the directories whose every entry is wanted.
	wanted, listed map[string]bool
	// searched has the directories that were given to Search.
	searched map[string]bool
	// watches has each directory that is to be watched, with -1 if it cannot be. dirs is the reverse.
	watches map[string]int
	dirs    map[int][]string
}

// New returns a Watcher with no paths. It works, by polling, even if the kernel has no inotify instance left.
func New() *Watcher {
	w := &Watcher{polling: make(chan struct{}), wanted: map[string]bool{}, listed: map[string]bool{}, searched: map[string]bool{}, watches: map[string]int{}, dirs: map[int][]string{}}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	w.fd = fd
	if err != nil {
		w.exhaust(err)
	} else {
		w.file = os.NewFile(uintptr(fd), "inotify")
	}
	return w
}

func (w *Watcher) exhaust(err error) {
	if w.Exhausted != nil {
		return
	}
	w.Exhausted = err
	close(w.polling)
	_ = w.file.SetReadDeadline(time.Now()) // This wakes Wait.
}

// Add watches a path.
func (w *Watcher) Add(name string) {
	if w.wanted[name] || name == "/" {
		return
	}
	w.wanted[name] = true
	// The directories are watched from the top down, so that none appears unnoticed.
	w.Add(path.Dir(name))
	w.watch(path.Dir(name))
}

// AddEntries watches a directory and each of its entries.
func (w *Watcher) AddEntries(dir string) {
	w.Add(dir)
	w.listed[dir] = true
	w.watch(dir)
}

// Search has Read report each entry of a directory, until it has reported the directory itself or one above it.
// The caller must then search it again.
func (w *Watcher) Search(dir string) {
	if !w.searched[path.Dir(dir)] {
		w.Add(dir)
	}
	w.searched[dir] = true
	w.watch(dir)
}

// Added reports whether a path is watched by Add or AddEntries, and not only by Search.
func (w *Watcher) Added(name string) bool {
	return name == "/" || w.wanted[name] || w.listed[path.Dir(name)]
}

func (w *Watcher) watch(dir string) {
	if _, known := w.watches[dir]; known || w.Exhausted != nil {
		return
	}
	wd, err := unix.InotifyAddWatch(w.fd, dir, events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	w.watches[dir] = wd
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.ENOMEM) {
		w.exhaust(err)
	}
	if err != nil {
		return
	}
	w.dirs[wd] = append(w.dirs[wd], dir)
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) == nil && slices.Contains(remoteFileSystems, uint32(fs.Type)) {
		w.Remote = true
	}
}

// Wait returns when Read may have something to report.
func (w *Watcher) Wait() {
	select {
	case <-w.polling:
		time.Sleep(pollInterval)
		return
	default:
	}
	if raw, err := w.file.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			queued, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			return err != nil || int32(queued) > 0
		})
	}
}

// Read returns the watched paths that have changed since the last call. A
// directory stands for all below it, so "/" means that anything may have.
func (w *Watcher) Read() (changed []string) {
	if w.Exhausted != nil {
		return []string{"/"}
	}
	var buf [16 << 10]byte
	for {
		n, err := unix.Read(w.fd, buf[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			break
		}
		changed = append(changed, w.decode(buf[:n])...)
	}
	slices.Sort(changed)
	changed = slices.Compact(changed)
	for _, name := range changed {
		if _, isDir := w.watches[name]; isDir {
			w.rewatch(name)
		}
	}
	return changed
}

func (w *Watcher) decode(data []byte) (changed []string) {
	for len(data) >= unix.SizeofInotifyEvent {
		wd := int(int32(binary.NativeEndian.Uint32(data)))
		mask := binary.NativeEndian.Uint32(data[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
		name := string(bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00"))
		data = data[end:]
		if mask&unix.IN_Q_OVERFLOW != 0 {
			changed = append(changed, "/")
		}
		// Of attributes, only a directory's mode can change what is reachable.
		if name == "" || (mask&unix.IN_ATTRIB != 0 && mask&unix.IN_ISDIR == 0) {
			continue
		}
		for _, dir := range w.dirs[wd] {
			if full := path.Join(dir, name); w.Added(full) || w.searched[dir] {
				changed = append(changed, full)
			}
		}
	}
	return changed
}

// rewatch moves the watches at and below a directory to whatever has those paths now.
func (w *Watcher) rewatch(top string) {
	var dirs []string
	var old []int
	for dir, wd := range w.watches {
		if policy.Linux.Within(dir, top) {
			if w.wanted[dir] || dir == "/" {
				dirs = append(dirs, dir)
			}
			delete(w.searched, dir)
			old = append(old, wd)
			delete(w.watches, dir)
			w.dirs[wd] = slices.DeleteFunc(w.dirs[wd], func(other string) bool { return other == dir })
		}
	}
	slices.Sort(dirs)
	for _, dir := range dirs {
		w.watch(dir)
	}
	for _, wd := range old {
		if len(w.dirs[wd]) == 0 {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(wd)) // The kernel has removed it already if its directory is gone.
			delete(w.dirs, wd)
		}
	}
}
