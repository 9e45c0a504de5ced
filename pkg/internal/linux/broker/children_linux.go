package broker

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// child is a process that the broker started.
type child struct {
	pid            int
	stopped, ended chan syscall.WaitStatus
}

// children reaps every process of the session, orphans too, and tells those who wait.
type children struct {
	mu      sync.Mutex
	running map[int]*child
	forked  chan struct{}
	// Reaped gets a value after any process has ended.
	reaped chan struct{}
}

func newChildren() *children {
	c := &children{running: map[int]*child{}, forked: make(chan struct{}, 1), reaped: make(chan struct{}, 1)}
	go c.reap()
	return c
}

// offer sends without waiting. A full channel already holds the news.
func offer[T any](ch chan T, v T) {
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
	offer(c.forked, struct{}{})
	return started, forked, nil
}

func (c *children) reap() {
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
			offer(known.stopped, status)
		} else if known != nil {
			delete(c.running, pid)
			known.ended <- status
		}
		c.mu.Unlock()
		offer(c.reaped, struct{}{})
	}
}

// signal sends to pid, which is the child or its group, if the child still runs.
func (c *children) signal(of *child, pid int, s syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[of.pid] == of {
		_ = syscall.Kill(pid, s) // it may be ending just now
	}
}

// endAll keeps the lock, so that nothing more is started.
func (c *children) endAll() {
	c.mu.Lock()
	if os.Getpid() == 1 { // in the session's PID namespace, this reaches all of it and no more
		_ = syscall.Kill(-1, syscall.SIGKILL)
	}
	proc.EndChildren()
}
