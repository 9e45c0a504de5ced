package broker

import (
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// command is a shell that took the exit, for as long as its caller can still stop any part of it.
// The caller's signals arrive from stand-ins, and a socket that closes means SIGKILL.
type command struct {
	shell *child
	// group is the socket of nd7-exec, which stands in for the shell's process group.
	group *wire.Conn
	// tree is true if a signal to the group is meant for all the descendants.
	tree bool

	mu sync.Mutex
	// descendants is the socket of the stand-in for the shell's descendants, once that has come.
	descendants *wire.Conn
	// seen are the descendants that the shell had at any signal. They may be orphans by now.
	seen proc.Job
	// stopped is when a signal last asked the command to end.
	stopped time.Time
	// ended is true once the shell has been reaped, groupGone once its group is empty too,
	// and released once nothing is left to stand in for.
	ended, groupGone, released bool
}

// follow passes on the signals that arrive on a stand-in's socket.
func (c *command) follow(standIn *wire.Conn, deliver func(syscall.Signal)) {
	for {
		m, err := standIn.Receive()
		switch {
		case err == nil && m.Verb == wire.Signal:
			m.Close()
			c.signal(syscall.Signal(m.Number(0)), deliver)
		case err == nil && m.Verb == wire.StandIn && len(m.FDs) == 1:
			c.adopt(wire.NewConn(m.FDs[0]))
		default:
			m.Close()
			c.signal(syscall.SIGKILL, deliver)
			return
		}
	}
}

func (c *command) adopt(standIn *wire.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released || c.descendants != nil {
		_ = standIn.Close()
		return
	}
	c.descendants = standIn
	go c.follow(standIn, c.toDescendants)
}

// signal notes the shell's descendants first. An agent signals the group before
// them, and once the shell has ended they can no longer be found.
func (c *command) signal(s syscall.Signal, deliver func(syscall.Signal)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released {
		return
	}
	if !c.ended {
		c.seen = c.seen.With(proc.JobOf(c.shell.pid))
	}
	if s == syscall.SIGTERM || s == syscall.SIGINT || s == syscall.SIGHUP {
		c.stopped = time.Now()
	}
	deliver(s)
}

// fromGroup delivers a signal that the group's stand-in has reported.
func (c *command) fromGroup(s syscall.Signal) {
	c.toGroup(s)
	if c.tree {
		c.toDescendants(s)
	}
}

func (c *command) toGroup(s syscall.Signal) {
	if c.hasGroup() {
		_ = syscall.Kill(-c.shell.pid, s) // Its last member may be exiting.
	}
}

// toDescendants leaves the shell's group to the other stand-in, so that no trap runs twice.
func (c *command) toDescendants(s syscall.Signal) {
	slices.DeleteFunc(slices.Clone(c.seen), func(p proc.Info) bool {
		group, _ := syscall.Getpgid(p.PID) // A process that is gone gets no signal.
		return group == c.shell.pid && s != syscall.SIGKILL
	}).Signal(s)
}

// hasGroup reports whether the shell's process group has a member.
// A process that has the pid of a shell that has ended belongs to a new group.
func (c *command) hasGroup() bool {
	if c.ended && !c.groupGone {
		c.groupGone = syscall.Kill(-c.shell.pid, 0) != nil || syscall.Kill(c.shell.pid, 0) == nil
	}
	return !c.groupGone
}

// finish tells the caller how the shell has ended, and whether its group still needs a stand-in.
func (c *command) finish(status syscall.WaitStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	lingers := 0
	if c.hasGroup() {
		lingers = 1
	}
	_ = c.group.Send(wire.Numbers(wire.Status, int(status), lingers)) // The caller may have been killed.
}

// release dismisses the stand-ins if their processes are gone, and reports whether it has.
func (c *command) release() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.released = !c.hasGroup() && !c.seen.Running()
	if c.released {
		_ = c.group.Close()
	}
	if c.released && c.descendants != nil {
		_ = c.descendants.Close()
	}
	return c.released
}

// commands holds those that have not been released.
type commands struct {
	mu  sync.Mutex
	set map[*command]bool
}

func (cs *commands) add(c *command) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.set[c] = true
}

// sweep is called whenever a process has ended.
func (cs *commands) sweep() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	maps.DeleteFunc(cs.set, func(c *command, _ bool) bool { return c.release() })
}

// each calls f for every command, with its lock held.
func (cs *commands) each(f func(*command)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.set {
		c.mu.Lock()
		f(c)
		c.mu.Unlock()
	}
}

// shells returns the pids of the shells that are running.
func (cs *commands) shells() (pids []int) {
	cs.each(func(c *command) {
		if !c.ended {
			pids = append(pids, c.shell.pid)
		}
	})
	return pids
}

// lastStop returns the latest time at which a command that is still there was asked to end.
func (cs *commands) lastStop() (last time.Time) {
	cs.each(func(c *command) {
		if c.stopped.After(last) {
			last = c.stopped
		}
	})
	return last
}
