// Package terminal puts a pseudo-terminal between the user's terminal and a
// session, so that nd7 can ask the user a question that the session can neither
// cover nor answer.
package terminal

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"
	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Relay copies between the user's terminal and the session's.
type Relay struct {
	// PTY is the session's end of its terminal.
	PTY *os.File
	// Name, if the session has one, follows the title of each box. It is set before the first.
	Name string

	in     *os.File
	master *os.File
	output *output
	// fromPTY reads the master, and drained is closed once it has stopped.
	fromPTY cancelreader.CancelReader
	drained chan struct{}

	// typed carries what is read from the user's terminal, and toPTY what the session is to read.
	typed, toPTY chan []byte
	questions    chan asking
	resized      chan struct{}
	// dismiss closes the box, if one is open. Its receiver is also ready when none is.
	dismiss chan struct{}
	closed  chan struct{}
	closing sync.Once
	input   *input
	// filter may be nil. held is the input from the start of an unfinished paste on.
	filter PasteFilter
	held   []byte

	mu sync.Mutex
	// raw is nil unless nd7 has the user's terminal in raw mode and reads it.
	raw *rawMode
	// wanted is true while the relay should have the terminal whenever nd7 is in the foreground.
	wanted bool
	// boxesBarred counts the calls that need the screen free of boxes.
	boxesBarred int
}

// rawMode is one stretch of time in the foreground.
type rawMode struct {
	saved  *term.State
	reader cancelreader.CancelReader
	done   chan struct{}
}

// Foreground reports whether a file is this process's controlling terminal, with this process in the foreground.
func Foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && int(int32(group)) == unix.Getpgrp()
}

// Open makes a pseudo-terminal with the modes and size of the user's terminal, which is in and out.
func Open(in, out *os.File) (*Relay, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	r := &Relay{
		PTY: slave, in: in, master: master, output: newOutput(out), input: newInput(),
		typed: make(chan []byte), toPTY: make(chan []byte, 1024), questions: make(chan asking),
		resized: make(chan struct{}, 1), dismiss: make(chan struct{}), closed: make(chan struct{}), drained: make(chan struct{}),
	}
	modes, err := term.GetState(int(in.Fd()))
	if err == nil {
		err = errors.Join(term.Restore(int(slave.Fd()), modes), pty.InheritSize(in, master))
	}
	if err == nil {
		r.fromPTY, err = cancelreader.NewReader(master)
	}
	if err != nil {
		return nil, errors.Join(err, master.Close(), slave.Close())
	}
	go r.copyOutput()
	go r.writeInput()
	go r.routeInput()
	return r, nil
}

// Resume takes the user's terminal, now or as soon as nd7 is in the foreground.
func (r *Relay) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = true
	r.acquire()
}

func (r *Relay) acquire() {
	if !r.wanted {
		return
	}
	if !Foreground(r.in) {
		// A shell sends no signal when it brings a running job to the foreground.
		time.AfterFunc(100*time.Millisecond, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.acquire()
		})
		return
	}
	// After a SIGSTOP, which nd7 does not see, the shell has set its own modes. So this is done even if r.raw is set.
	saved, err := term.MakeRaw(int(r.in.Fd()))
	r.Resize()
	if err != nil || r.raw != nil {
		return
	}
	reader, err := cancelreader.NewReader(named(r.in))
	if err != nil {
		_ = term.Restore(int(r.in.Fd()), saved) // The terminal has gone.
		return
	}
	r.raw = &rawMode{saved: saved, reader: reader, done: make(chan struct{})}
	go r.readInput(r.raw)
}

// Suspend shows what the session has written, and gives the user's terminal back.
func (r *Relay) Suspend() {
	defer r.barBoxes()()
	r.output.settle(time.Second)
	r.release()
}

func (r *Relay) release() {
	r.mu.Lock()
	raw := r.raw
	r.raw = nil
	r.wanted = false
	r.mu.Unlock()
	if raw == nil {
		return
	}
	if raw.reader.Cancel() {
		select {
		case <-raw.done:
		case <-time.After(time.Second): // The session has left its input unread.
		}
	}
	_ = raw.reader.Close()
	if Foreground(r.in) {
		_ = term.Restore(int(r.in.Fd()), raw.saved) // It fails only if the terminal has gone.
	}
}

// Interactive reports whether a question can be asked now.
func (r *Relay) Interactive() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.raw != nil && r.boxesBarred == 0
}

// LastEnter returns when the user last pressed Enter.
func (r *Relay) LastEnter() time.Time { return time.Unix(0, r.input.lastEnter.Load()) }

// Resize gives the session's terminal the size of the user's.
func (r *Relay) Resize() {
	_ = pty.InheritSize(r.in, r.PTY) // It fails only if a terminal has gone.
	select {
	case r.resized <- struct{}{}:
	default:
	}
}

// repaint makes a full-screen program draw everything again. Such programs ignore a SIGWINCH that changes nothing.
func (r *Relay) repaint() {
	size, err := pty.GetsizeFull(r.in)
	if err != nil || size.Cols < 2 {
		return
	}
	size.Cols--
	_ = pty.Setsize(r.PTY, size)
	time.AfterFunc(150*time.Millisecond, func() { _ = pty.InheritSize(r.in, r.PTY) })
}

// Reset undoes what a program that has ended left set, ahead of the next program.
func (r *Relay) Reset() {
	defer r.barBoxes()()
	r.output.settle(time.Second)
	r.output.reset()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.raw != nil {
		_ = term.Restore(int(r.PTY.Fd()), r.raw.saved)
	}
}

// Close shows the rest of the session's output, and leaves the user's terminal as nd7 found it.
// It can be called twice.
func (r *Relay) Close() { r.closing.Do(r.close) }

func (r *Relay) close() {
	r.barBoxes()
	close(r.closed)
	_ = r.PTY.Close()
	select {
	case <-r.drained:
	case <-time.After(100 * time.Millisecond): // The user's terminal is slow, or a process that has outlived the program has the session's open.
		r.output.settle(time.Second)
		r.fromPTY.Cancel()
		<-r.drained
	}
	r.output.reset()
	r.release()
}

// barBoxes closes the box, and keeps the next question from opening one until the returned function is called.
func (r *Relay) barBoxes() (lift func()) {
	r.mu.Lock()
	r.boxesBarred++
	r.mu.Unlock()
	// An open box takes the first value. The second is taken only once that box has left the screen.
	for range 2 {
		select {
		case r.dismiss <- struct{}{}:
		case <-r.closed:
		case <-time.After(time.Second): // Input is waiting for the session to read it.
		}
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.boxesBarred--
	}
}

// copyOutput ends by closing the master, which hangs the session's terminal up.
func (r *Relay) copyOutput() {
	defer close(r.drained)
	defer r.master.Close()
	defer r.fromPTY.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := r.fromPTY.Read(buffer)
		r.output.relay(buffer[:n])
		if errors.Is(err, cancelreader.ErrCanceled) {
			r.copyWaiting(buffer)
		}
		if err != nil {
			return
		}
	}
}

// maxWaiting is more than a pseudo-terminal holds. Whatever comes after that much was written after the relay's end.
const maxWaiting = 128 << 10

// copyWaiting shows what the session's terminal still holds, however long the user's takes, and waits for nothing more.
func (r *Relay) copyWaiting(buffer []byte) {
	master := int(r.master.Fd())
	if unix.SetNonblock(master, true) != nil {
		return
	}
	for copied := 0; copied < maxWaiting; {
		n, _ := unix.Read(master, buffer)
		if n <= 0 {
			return
		}
		r.output.relay(buffer[:n])
		copied += n
	}
}

func (r *Relay) readInput(raw *rawMode) {
	defer close(raw.done)
	for {
		buffer := make([]byte, 1024)
		n, err := raw.reader.Read(buffer)
		switch {
		case errors.Is(err, cancelreader.ErrCanceled):
			return
		case errors.Is(err, unix.EAGAIN):
			continue
		case err != nil: // The user's terminal has hung up.
			r.fromPTY.Cancel()
			return
		}
		select {
		case r.typed <- buffer[:n]:
		case <-r.closed:
			return
		}
	}
}

// routeInput gives what is typed to the session, or to the box while one is open.
func (r *Relay) routeInput() {
	defer close(r.toPTY)
	for {
		select {
		case data := <-r.typed:
			r.input.split(data, time.Now())
			r.input.takePartial()
			r.forward(data)
		case <-r.stalled():
			r.flush()
		case a := <-r.questions:
			r.flush()
			a.answer <- r.ask(a.ctx, a.Question, r.send)
		case <-r.dismiss:
		case <-r.closed:
			return
		}
	}
}

func (r *Relay) send(data []byte) {
	if len(data) == 0 {
		return
	}
	select {
	case r.toPTY <- data:
	case <-r.closed:
	}
}

// writeInput has a goroutine of its own, because a session that does not read would block it.
func (r *Relay) writeInput() {
	for data := range r.toPTY {
		_, _ = r.master.Write(data) // It fails once the terminal has been hung up.
	}
}
