package proxy

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tcpOf returns the socket of a connection. Each of the proxy's connections is TCP, or TLS over TCP.
func tcpOf(c net.Conn) *net.TCPConn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return c.(*net.TCPConn)
}

func rawOf(c net.Conn) syscall.RawConn {
	raw, _ := tcpOf(c).SyscallConn() // It fails only for a nil connection.
	return raw
}

func closeWrite(c net.Conn) {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // The peer may already have closed.
	}
}

// reset closes a connection so that its peer gets ECONNRESET.
func reset(c net.Conn) {
	_ = tcpOf(c).SetLinger(0) // It may be closed already.
	_ = tcpOf(c).Close()
}

// probe sends frequent keep-alives, which a peer whose socket is gone answers with a reset.
func probe(c net.Conn) {
	const unanswered = 30
	_ = tcpOf(c).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval, Count: unanswered})
}

func hasNoPeer(fd uintptr) bool {
	_, err := unix.Getpeername(int(fd))
	return err != nil
}

// disconnected reports whether a connection has been reset, has timed out, or has ended in both directions.
func disconnected(c net.Conn) bool {
	gone := true
	_ = rawOf(c).Control(func(fd uintptr) { gone = hasNoPeer(fd) })
	return gone
}

// awaitDisconnect waits until a connection is disconnected or closed, or its read deadline has passed.
func awaitDisconnect(c net.Conn) { _ = rawOf(c).Read(hasNoPeer) }

// awaitSent waits, for at most stallTimeout, until the peer has received all
// that was written. A reset would discard the rest.
func awaitSent(c net.Conn) {
	deadline := time.Now().Add(stallTimeout)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, time.Second/4) {
		unsent := 0
		_ = rawOf(c).Control(func(fd uintptr) { unsent, _ = bytesUnsent(int(fd)) })
		if unsent <= 0 || disconnected(c) {
			return
		}
		time.Sleep(pause)
	}
}

// awaitData waits until a connection can be read, and returns how many bytes it has, or 0 at EOF.
func awaitData(c net.Conn) (waiting int, err error) {
	var peekErr error
	err = rawOf(c).Read(func(fd uintptr) bool {
		waiting, peekErr = bytesAvailable(int(fd))
		return !errors.Is(peekErr, unix.EAGAIN)
	})
	return waiting, errors.Join(err, peekErr)
}

// bytesAvailable returns how many bytes can be read, 0 at EOF, or EAGAIN.
func bytesAvailable(fd int) (int, error) {
	if n, err := unix.IoctlGetInt(fd, fionread); err != nil || int32(n) > 0 {
		return int(int32(n)), err
	}
	var one [1]byte
	n, _, err := unix.Recvfrom(fd, one[:], unix.MSG_PEEK)
	return n, err
}
