package broker

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/internal/mounts"
	"github.com/nd7-dev/nd7/internal/pathwatch"
	"github.com/nd7-dev/nd7/internal/spawn"
)

// views is the session's mount namespaces that may still hold a process: the
// floor's, and one for each running command or job that it left behind. A mount
// falls off when its file is replaced from outside, so views watches for that
// and mends them all.
type views struct {
	host    *mounts.Host
	watcher *pathwatch.Watcher
	fail    func(error)

	// making is held shared while a view is made, and alone while views are
	// mended or dropped, so that neither misses one that is half made.
	making sync.RWMutex
	mu     sync.Mutex
	open   map[uint64]view // by the namespace's inode
}

type view struct {
	namespace int
	plan      mounts.Plan
}

func newViews(host *mounts.Host, fail func(error)) (*views, error) {
	watcher, err := pathwatch.New()
	if err != nil {
		return nil, err
	}
	return &views{host: host, watcher: watcher, fail: fail, open: map[uint64]view{}}, nil
}

// with calls start on a thread that is inside a new view.
func (v *views) with(plan mounts.Plan, start func() error) error {
	// Watch first: a file replaced from here on is either mounted or noticed.
	var paths []string
	for _, m := range plan {
		paths = append(paths, m.Source)
	}
	if err := v.watcher.Add(paths...); err != nil {
		return err
	}
	v.making.RLock()
	defer v.making.RUnlock()
	return spawn.OnOwnThread(func() error {
		if err := v.host.Enter(plan); err != nil {
			return err
		}
		namespace, err := mounts.Current()
		if err != nil {
			return err
		}
		var st unix.Stat_t
		if err := unix.Fstat(namespace, &st); err != nil {
			return errors.Join(err, unix.Close(namespace))
		}
		v.mu.Lock()
		v.open[st.Ino] = view{namespace, plan}
		v.mu.Unlock()
		return start()
	})
}

// keep mends the views when files change, and drops those that processes have left.
func (v *views) keep(reaped <-chan struct{}) {
	const settle = 50 * time.Millisecond // one pass serves a burst of exits
	var drop <-chan time.Time
	for {
		select {
		case <-v.watcher.Changed:
			v.mend()
		case <-reaped:
			if drop == nil {
				drop = time.After(settle)
			}
		case <-drop:
			drop = nil
			v.dropEmpty()
		}
	}
}

func (v *views) mend() {
	v.making.Lock()
	defer v.making.Unlock()
	for _, view := range v.open {
		if err := spawn.OnOwnThread(func() error { return v.host.Mend(view.namespace, view.plan) }); err != nil {
			v.fail(fmt.Errorf("the session was ended, because a path that changed could not be guarded again: %w", err))
		}
	}
}

func (v *views) dropEmpty() {
	v.making.Lock()
	used, err := namespacesInUse()
	var empty []int
	for inode, view := range v.open {
		if err == nil && !used[inode] {
			empty = append(empty, view.namespace)
			delete(v.open, inode)
		}
	}
	v.making.Unlock()
	for _, namespace := range empty {
		_ = unix.Close(namespace) // slow: the kernel takes the mounts down
	}
}

// namespacesInUse lists the mount namespaces of the session's processes. A
// process can fork and exit between two looks, so it looks until the kernel has
// given out no pid in between. Giving up keeps every view until the next exit.
func namespacesInUse() (map[uint64]bool, error) {
	const lastPID, tries = "/proc/sys/kernel/ns_last_pid", 3
	used := map[uint64]bool{}
	for range tries {
		before, _ := os.ReadFile(lastPID) // without it, one look has to do
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if pid, _ := strconv.Atoi(e.Name()); pid > 1 {
				addNamespace(used, path.Join("/proc", e.Name()))
			}
		}
		if after, _ := os.ReadFile(lastPID); string(after) == string(before) {
			return used, nil
		}
	}
	return nil, errors.New("processes keep starting")
}

func addNamespace(used map[uint64]bool, process string) {
	var st unix.Stat_t
	if unix.Stat(process+"/ns/mnt", &st) == nil {
		used[st.Ino] = true
		return
	}
	threads, _ := os.ReadDir(process + "/task") // its first thread may have ended before the others
	for _, t := range threads {
		if unix.Stat(path.Join(process, "task", t.Name(), "ns/mnt"), &st) == nil {
			used[st.Ino] = true
			return
		}
	}
}
