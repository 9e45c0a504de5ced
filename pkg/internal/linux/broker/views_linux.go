package broker

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/sockets"
	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/sys/pathwatch"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// views is the session's mount namespaces that may still hold a process: the
// floor's, and one for each running command or job that it left behind. A mount
// falls off when its file is replaced from outside, so views watches for that
// and mends them all.
type views struct {
	host    *mounts.Host
	watcher *pathwatch.Watcher
	outside *sockets.Finder // nil where no socket needs a cover
	fail    func(error)

	// making is held shared while a view is made, and alone while views are
	// mended or dropped, so that neither misses one that is half made.
	making sync.RWMutex
	mu     sync.Mutex
	open   map[uint64]view // by the namespace's inode
}

type view struct {
	namespace int
	layout    *layout
}

func newViews(host *mounts.Host, outside *sockets.Finder, fail func(error)) (*views, error) {
	watcher, err := pathwatch.New()
	if err != nil {
		return nil, err
	}
	return &views{host: host, watcher: watcher, outside: outside, fail: fail, open: map[uint64]view{}}, nil
}

// with calls start on a thread that is inside a new view.
func (v *views) with(l *layout, start func() error) error {
	v.making.RLock()
	defer v.making.RUnlock()
	outside, err := v.sockets()
	if err != nil {
		return err
	}
	// Watch first: a file replaced from here on is either mounted or noticed.
	plan := l.covering(outside)
	if err := v.watch(plan); err != nil {
		return err
	}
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
		v.open[st.Ino] = view{namespace, l}
		v.mu.Unlock()
		return start()
	})
}

func (v *views) sockets() ([]string, error) {
	if v.outside == nil {
		return nil, nil
	}
	return v.outside.Find()
}

func (v *views) watch(plan mounts.Plan) error {
	paths := make([]string, len(plan))
	for i, m := range plan {
		paths[i] = m.Source
	}
	return v.watcher.Add(paths...)
}

// keep mends the views when files change, and drops those that processes have left.
func (v *views) keep(reaped <-chan struct{}) {
	const settle = 50 * time.Millisecond // one pass serves a burst of exits
	var drop, look <-chan time.Time
	if v.outside != nil { // the kernel announces no new socket
		look = time.Tick(time.Second / 2)
	}
	var covered []string
	for {
		select {
		case <-look:
			if now, err := v.sockets(); err != nil || !slices.Equal(now, covered) {
				covered = now
				v.mend()
			}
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
	outside, err := v.sockets()
	for _, view := range v.open {
		plan := view.layout.covering(outside)
		err = errors.Join(err, v.watch(plan), spawn.OnOwnThread(func() error { return v.host.Mend(view.namespace, plan) }))
	}
	if err != nil {
		v.fail(fmt.Errorf("the session was ended, because a path that changed could not be guarded again: %w", err))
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
		pids, err := proc.All()
		if err != nil {
			return nil, err
		}
		for _, pid := range pids {
			addNamespace(used, "/proc/"+strconv.Itoa(pid))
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
