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

// mountNamespaces tracks the session's mount namespaces that may still have a
// process: the floor's, and one for each running command or background job. The
// kernel detaches a mount when its file is replaced from outside, so this type
// watches for that and remounts in all of them.
type mountNamespaces struct {
	host        *mounts.Host
	watcher     *pathwatch.Watcher
	hostSockets *sockets.Finder // It is nil if sockets need no masks.
	fail        func(error)

	// buildMu is read-locked while a namespace is built, and write-locked while
	// namespaces are remounted or released, so that neither misses a half-built
	// one.
	buildMu sync.RWMutex
	mu      sync.Mutex
	open    map[uint64]mountNamespace // The key is the namespace's inode.
}

type mountNamespace struct {
	fd     int
	layout *layout
}

func newMountNamespaces(host *mounts.Host, hostSockets *sockets.Finder, fail func(error)) (*mountNamespaces, error) {
	watcher, err := pathwatch.New()
	if err != nil {
		return nil, err
	}
	return &mountNamespaces{host: host, watcher: watcher, hostSockets: hostSockets, fail: fail, open: map[uint64]mountNamespace{}}, nil
}

// runInNew calls start on a thread that is inside a new mount namespace.
func (ns *mountNamespaces) runInNew(l *layout, start func() error) error {
	ns.buildMu.RLock()
	defer ns.buildMu.RUnlock()
	paths, err := ns.sockets()
	if err != nil {
		return err
	}
	// Watch first: a file replaced from here on is either mounted or noticed.
	plan := l.withSocketMasks(paths)
	if err := ns.watch(plan); err != nil {
		return err
	}
	return spawn.OnOwnThread(func() error {
		if err := ns.host.Enter(plan); err != nil {
			return err
		}
		namespace, err := mounts.OpenNamespace()
		if err != nil {
			return err
		}
		var st unix.Stat_t
		if err := unix.Fstat(namespace, &st); err != nil {
			return errors.Join(err, unix.Close(namespace))
		}
		ns.mu.Lock()
		ns.open[st.Ino] = mountNamespace{namespace, l}
		ns.mu.Unlock()
		return start()
	})
}

func (ns *mountNamespaces) sockets() ([]string, error) {
	if ns.hostSockets == nil {
		return nil, nil
	}
	return ns.hostSockets.Find()
}

func (ns *mountNamespaces) watch(plan mounts.Plan) error {
	paths := make([]string, len(plan))
	for i, m := range plan {
		paths[i] = m.Source
	}
	return ns.watcher.Add(paths...)
}

// maintain remounts when files change, and releases the namespaces that have no
// process left. It never returns.
func (ns *mountNamespaces) maintain(reaped <-chan struct{}) {
	const debounce = 50 * time.Millisecond // One scan then serves a burst of exits.
	var drop, poll <-chan time.Time
	if ns.hostSockets != nil { // The kernel has no notification for a new socket.
		poll = time.Tick(time.Second / 2)
	}
	var masked []string
	for {
		select {
		case <-poll:
			now, err := ns.sockets()
			if err != nil || !slices.Equal(now, masked) {
				masked = now
				ns.remount()
			}
		case <-ns.watcher.Changed:
			ns.remount()
		case <-reaped:
			if drop == nil {
				drop = time.After(debounce)
			}
		case <-drop:
			drop = nil
			ns.dropEmpty()
		}
	}
}

func (ns *mountNamespaces) remount() {
	ns.buildMu.Lock()
	defer ns.buildMu.Unlock()
	paths, err := ns.sockets()
	for _, n := range ns.open {
		plan := n.layout.withSocketMasks(paths)
		watchErr := ns.watch(plan)
		remountErr := spawn.OnOwnThread(func() error { return ns.host.Remount(n.fd, plan) })
		err = errors.Join(err, watchErr, remountErr)
	}
	if err != nil {
		ns.fail(fmt.Errorf("the session was ended, because a path that changed could not be remounted: %w", err))
	}
}

func (ns *mountNamespaces) dropEmpty() {
	ns.buildMu.Lock()
	used, err := namespacesInUse()
	var empty []int
	for inode, n := range ns.open {
		if err == nil && !used[inode] {
			empty = append(empty, n.fd)
			delete(ns.open, inode)
		}
	}
	ns.buildMu.Unlock()
	for _, namespace := range empty {
		_ = unix.Close(namespace) // This is slow, because the kernel tears the mounts down.
	}
}

// namespacesInUse lists the mount namespaces of the session's processes. A
// process can fork and exit during a scan, so it scans until the kernel has
// allocated no pid in the meantime. If it gives up, every namespace is kept
// until the next process exits.
func namespacesInUse() (map[uint64]bool, error) {
	const lastPID, tries = "/proc/sys/kernel/ns_last_pid", 3
	used := map[uint64]bool{}
	for range tries {
		before, _ := os.ReadFile(lastPID) // If the file is missing, there is only one scan.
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
	threads, _ := os.ReadDir(process + "/task") // The main thread may have exited before the others.
	for _, t := range threads {
		if unix.Stat(path.Join(process, "task", t.Name(), "ns/mnt"), &st) == nil {
			used[st.Ino] = true
			return
		}
	}
}
