package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// probeInterval is how often a client that has sent EOF is asked whether it still exists.
const probeInterval = time.Second

// stallTimeout is how long a peer may leave unread the data of a sender that no longer exists. The tests shorten it.
var stallTimeout = 30 * time.Second

// peer is one of the two connections of a relay.
type peer struct {
	net.Conn
	// local is true for the client, which is on this machine and so costs nothing to probe.
	local bool

	// writing is held during a write, and guards writeErr.
	writing  sync.Mutex
	writeErr error
	// finished is true once all that the other peer sent has been written to this one.
	finished atomic.Bool
}

// relay sends first to the server, then copies both ways until both have ended.
// An EOF is passed on as an EOF and a reset as a reset, each after the data that came before it.
func relay(client, server net.Conn, first []byte) {
	if err := errors.Join(client.SetDeadline(time.Time{}), server.SetDeadline(time.Time{})); err != nil {
		return
	}
	c := &peer{Conn: client, local: true}
	s := &peer{Conn: server}
	if len(first) > 0 {
		_, _ = s.Write(first) // The direction that reads from the server acts on a failure.
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		forward(s, c)
	}()
	forward(c, s)
	<-done
}

// forward is one direction of a relay. It returns once the sender's connection is over.
func forward(to, from *peer) {
	err := copyAvailable(to, from)
	switch {
	case to.failure() != nil:
		// The other direction delivers what that peer sent before it failed, and then ends both.
	case err != nil || from.resetDuringWrite():
		awaitSent(to.Conn)
		reset(to.Conn)
		_ = from.Close()
	default:
		forwardEOF(to, from)
	}
}

// forwardEOF passes an EOF on. The sender may be waiting for an answer or may
// have given up, so the relay stays open for as long as the sender's socket exists.
func forwardEOF(to, from *peer) {
	to.finished.Store(true)
	closeWrite(to.Conn)
	if !from.finished.Load() {
		if from.local {
			probe(from.Conn)
		}
		awaitDisconnect(from.Conn)
	}
	if from.finished.Load() { // Both directions have ended in order, so the other one need not wait either.
		_ = to.SetReadDeadline(time.Now())
		return
	}
	awaitSent(to.Conn)
	_ = to.Close()
}

// write runs a write to the peer, and records its failure.
func (p *peer) write(do func() error) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.writeErr == nil {
		p.writeErr = do()
	}
	return p.writeErr
}

func (p *peer) Write(data []byte) (n int, err error) {
	err = p.write(func() (err error) {
		n, err = p.Conn.Write(data)
		return err
	})
	return n, err
}

func (p *peer) failure() error { return p.write(func() error { return nil }) }

// resetDuringWrite reports whether an EOF stands for a reset. The kernel reports
// a reset only once, so after a write has got that error, a read gets EOF.
func (p *peer) resetDuringWrite() bool {
	if !disconnected(p.Conn) { // A write to a peer that is still connected may block, and holds the lock.
		return false
	}
	err := p.failure()
	return err != nil && !errors.Is(err, unix.EPIPE)
}

// copyAvailable copies until EOF like io.Copy, but starts each copy only once
// data has arrived. A plain io.Copy would keep a buffer, or on Linux a
// one-megabyte pipe, for each idle connection.
func copyAvailable(to, from *peer) error {
	tcp, ok := from.Conn.(*net.TCPConn)
	if !ok {
		_, err := io.Copy(to, from.Conn)
		return err
	}
	var destination io.Writer = to.Conn
	if from.local {
		// A splice that has moved some data drops the error that ends it, and the
		// server's reset would then pass for an EOF. This type has no ReadFrom.
		destination = struct{ io.Writer }{to.Conn}
	}
	for {
		waiting, err := awaitData(tcp)
		if err != nil || waiting == 0 {
			return err
		}
		stop := watchStall(to, from)
		err = to.write(func() error {
			_, err := io.CopyN(destination, tcp, int64(waiting))
			return err
		})
		stop()
		if err != nil {
			return err
		}
	}
}

// watchStall ends a relay whose sender goes away while a write is blocked, which no read would notice.
func watchStall(to, from *peer) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(stallTimeout, func() {
		for !disconnected(from.Conn) {
			select {
			case <-stopped:
				return
			case <-time.After(stallTimeout):
			}
		}
		reset(to.Conn)
		_ = from.Close()
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}
