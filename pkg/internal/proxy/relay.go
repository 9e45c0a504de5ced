package proxy

import (
	"errors"
	"io"
	"net"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// relay sends first to the server, then copies both ways until both have ended.
func relay(client, server net.Conn, first []byte) {
	if err := errors.Join(client.SetDeadline(time.Time{}), server.SetDeadline(time.Time{})); err != nil {
		return
	}
	if len(first) > 0 {
		if _, err := server.Write(first); err != nil {
			return
		}
	}
	oneWay := func(to, from net.Conn) {
		if copyAvailable(to, from) == nil {
			closeWrite(to)
		} else { // The other direction must not wait for a peer that is gone.
			_ = to.Close()
			_ = from.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		oneWay(server, client)
	}()
	oneWay(client, server)
	<-done
}

func closeWrite(c net.Conn) {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // The peer may already have closed.
	}
}

// copyAvailable copies until EOF like io.Copy, but starts each copy only once
// data has arrived. A plain io.Copy would keep a buffer, or on Linux a
// one-megabyte pipe, for each idle connection.
func copyAvailable(to, from net.Conn) error {
	tcp, ok := from.(*net.TCPConn)
	if !ok {
		_, err := io.Copy(to, from)
		return err
	}
	raw, err := tcp.SyscallConn()
	for err == nil {
		var waiting int
		var peekErr error
		err = raw.Read(func(fd uintptr) bool {
			waiting, peekErr = bytesAvailable(int(fd))
			return !errors.Is(peekErr, unix.EAGAIN)
		})
		err = errors.Join(err, peekErr)
		if err != nil || waiting == 0 {
			break
		}
		_, err = io.CopyN(to, tcp, int64(waiting))
	}
	return err
}

// bytesAvailable returns how many bytes can be read, 0 at EOF, or EAGAIN.
func bytesAvailable(fd int) (int, error) {
	fionread := uint(0x541b)
	if runtime.GOOS == "darwin" {
		fionread = 0x4004667f
	}
	if n, err := unix.IoctlGetInt(fd, fionread); err != nil || int32(n) > 0 {
		return int(int32(n)), err
	}
	var one [1]byte
	n, _, err := unix.Recvfrom(fd, one[:], unix.MSG_PEEK)
	return n, err
}
