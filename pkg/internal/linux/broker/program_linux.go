package broker

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/spawn"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var errParentGone = errors.New("nd7 run has exited")

// programs runs the session's program, and each one that replaces it.
type programs struct {
	*broker
	// messages are those of nd7 run. The channel is closed when it exits.
	messages chan wire.Message
	// continued counts the SIGCONTs that nd7 run has sent.
	continued int
}

// runPrograms returns the status of the first program that is not to be replaced.
func (b *broker) runPrograms(request wire.Message) (syscall.WaitStatus, error) {
	p := &programs{broker: b, messages: make(chan wire.Message)}
	go func() {
		defer close(p.messages)
		for {
			m, err := b.control.Receive()
			if err != nil {
				return
			}
			if m.Verb == wire.Boundary {
				b.boundary.answer(m.Fields)
			} else {
				p.messages <- m
			}
		}
	}()
	for {
		program, err := p.startFloor(request)
		if err != nil {
			return 0, err
		}
		status, terminated, err := p.supervise(program)
		if err != nil {
			return 0, err
		}
		if !terminated {
			return status, p.settle()
		}
		if err := b.control.Send(wire.Numbers(wire.Terminated, int(status))); err != nil {
			return 0, err
		}
		request, err = p.nextRun()
		if err != nil {
			return 0, err
		}
	}
}

// settle gives the processes that the program has stopped on its way out time to clean up, for as long as nd7 run lives.
// The broker knows when a command was stopped. Any other process, such as an MCP server, gets a moment.
func (p *programs) settle() error {
	const moment = 250 * time.Millisecond
	for ended := time.Now(); len(proc.Children()) > 0 && time.Since(ended) < sig.Grace; {
		if time.Since(ended) > moment && time.Since(p.commands.lastStop()) > sig.Grace {
			break
		}
		select {
		case _, open := <-p.messages:
			if !open {
				return errParentGone
			}
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

func (p *programs) startFloor(request wire.Message) (*child, error) {
	defer request.Close()
	launch, err := request.Launch()
	if err != nil {
		return nil, err
	}
	record, err := p.record()
	if err != nil {
		return nil, err
	}
	program, err := p.start(&record.Policy, policy.Floor, launch)
	if err != nil {
		return nil, err
	}
	setOOMScore(strconv.Itoa(program.pid), programOOMScore)
	return program, p.control.Send(wire.Message{Verb: wire.Ready})
}

func (p *programs) nextRun() (wire.Message, error) {
	for m := range p.messages {
		if m.Verb == wire.Run {
			return m, nil
		}
		if m.Verb == wire.Signal && syscall.Signal(m.Number(0)) == syscall.SIGCONT {
			p.continued++
		}
	}
	return wire.Message{}, errParentGone
}

// supervise forwards signals to the program and reports its stops to nd7 run, until one of the two exits.
func (p *programs) supervise(program *child) (status syscall.WaitStatus, terminated bool, err error) {
	var overdue <-chan time.Time
	// job ends after a program that is terminated, which may not stop its commands, or may be only a wrapper.
	var job proc.Job
	extent := wire.EndProgram
	for {
		select {
		case m, open := <-p.messages:
			switch {
			case !open:
				return 0, false, errParentGone
			case m.Verb == wire.Terminate:
				terminated = true
				extent = max(extent, m.Number(0))
				overdue = time.After(sig.Grace)
				job = job.With(proc.JobOf(append(p.commands.shells(), program.pid)...))
				p.signal(program, syscall.SIGTERM)
				p.signal(program, syscall.SIGCONT)
			case syscall.Signal(m.Number(0)) == syscall.SIGCONT:
				p.continued++
				p.signal(program, syscall.SIGCONT)
			default:
				p.signal(program, syscall.Signal(m.Number(0)))
			}
		case <-overdue:
			p.signal(program, syscall.SIGKILL)
		case s := <-program.stopped:
			if err := p.control.Send(wire.Numbers(wire.Status, int(s), p.continued)); err != nil {
				return 0, false, err
			}
		case s := <-program.ended:
			if terminated {
				job.With(proc.JobOf(p.commands.shells()...)).End(sig.Grace)
			}
			if extent >= wire.EndAll {
				p.children.killOthers()
			} else if terminated && p.Terminal {
				_ = syscall.Kill(-program.pid, syscall.SIGKILL) // The group may be empty.
			}
			return s, terminated && extent != wire.EndSession, nil
		}
	}
}

func (p *programs) signal(program *child, s syscall.Signal) {
	if p.Terminal && sig.ForJob(s) {
		p.children.signal(program, -program.pid, s)
	} else {
		p.children.signal(program, program.pid, s)
	}
}

// takeTerminal makes the broker the leader of a new session, with a controlling terminal.
// The program cannot be the leader itself: the kernel ignores Ctrl-Z for a group that has no parent in its session.
func takeTerminal(fd int) error {
	_, err := unix.Setsid()
	if err == nil {
		err = unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0)
	}
	if err != nil {
		return fmt.Errorf("cannot take the session's terminal: %w", err)
	}
	return nil
}

// addForeground gives a child its own process group, in the foreground of the terminal that is its descriptor tty.
func addForeground(s *spawn.Script, tty int) {
	const maskSize = 8
	ttou := uint64(1) << (unix.SIGTTOU - 1)
	blocked := spawn.Pointer(s, &ttou)
	s.Add("make a process group", unix.SYS_SETPGID, 0, 0)
	s.Add("block SIGTTOU", unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK, blocked, 0, maskSize)
	s.Add("take the foreground", unix.SYS_IOCTL, uintptr(tty), unix.TIOCSPGRP, s.OwnPID())
	s.Add("unblock SIGTTOU", unix.SYS_RT_SIGPROCMASK, unix.SIG_UNBLOCK, blocked, 0, maskSize)
}
