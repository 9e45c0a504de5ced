package broker

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// child is a process that the broker started.
type child struct {
	pid            int
	stopped, ended chan syscall.WaitStatus
}

// children reaps every process of the session, including orphans, and delivers
// the wait status of those that the broker started.
type children struct {
	mu      sync.Mutex
	running map[int]*child
	forked  chan struct{}
	// reaped receives a value after any process has ended.
	reaped chan struct{}
}

// newChildren calls onReap after any process has ended.
func newChildren(onReap func()) *children {
	c := &children{running: map[int]*child{}, forked: make(chan struct{}, 1), reaped: make(chan struct{}, 1)}
	go c.reap(onReap)
	return c
}

// trySend sends without blocking. If the channel is full, its receiver already
// has a wake-up pending.
func trySend[T any](ch chan T, v T) {
	select {
	case ch <- v:
	default:
	}
}

// fork holds the lock so that the child is known before it can be reaped.
func (c *children) fork(s *spawn.Script, p spawn.Program) (*child, *spawn.Child, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	forked, err := s.Fork(p)
	if err != nil {
		return nil, nil, err
	}
	started := &child{pid: forked.PID, stopped: make(chan syscall.WaitStatus, 1), ended: make(chan syscall.WaitStatus, 1)}
	c.running[started.pid] = started
	trySend(c.forked, struct{}{})
	return started, forked, nil
}

func (c *children) reap(onReap func()) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED|unix.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-c.forked
		}
		if err != nil {
			continue
		}
		c.mu.Lock()
		if known := c.running[pid]; known != nil && status.Stopped() {
			trySend(known.stopped, status)
		} else if known != nil {
			delete(c.running, pid)
			known.ended <- status
		}
		c.mu.Unlock()
		trySend(c.reaped, struct{}{})
		onReap()
	}
}

// signal sends s to pid, which is the child or its process group, unless the
// child has been reaped.
func (c *children) signal(of *child, pid int, s syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[of.pid] == of {
		_ = syscall.Kill(pid, s) // The process may be exiting.
	}
}

// killAll kills every process of the session. It never releases the lock, so
// that no further child can be started.
func (c *children) killAll() {
	c.mu.Lock()
	if os.Getpid() == 1 { // As pid 1, this reaches exactly the session's PID namespace.
		_ = syscall.Kill(-1, syscall.SIGKILL)
	}
	proc.EndChildren()
}

// killOthers kills every process of the session but the broker, and returns once all have been reaped.
func (c *children) killOthers() {
	for {
		c.mu.Lock() // No command starts meanwhile.
		if os.Getpid() == 1 {
			_ = syscall.Kill(-1, syscall.SIGKILL)
		}
		pids := proc.Children()
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		c.mu.Unlock()
		if len(pids) == 0 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
