package linuxbox

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
)

// Control moves a new socket into the session's network namespace. Give it to
// a net.Dialer or a net.ListenConfig. The namespace has only a loopback, on
// which every address is local, so a session reaches nothing until the caller
// listens there. A UDP socket reports the address that each packet was sent to.
func (s *Sandbox) Control(_, _ string, c syscall.RawConn) error {
	if s.reduced {
		return errors.New("a reduced session has no network namespace")
	}
	var moveErr error
	err := c.Control(func(fd uintptr) { moveErr = s.move(int(fd)) })
	return errors.Join(err, moveErr)
}

func (s *Sandbox) move(fd int) error {
	family, err1 := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	kind, err2 := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	reply, err := s.call(wire.Numbers(wire.Socket, family, kind))
	switch {
	case err != nil:
		return err
	case len(reply.FDs) != 1:
		return fmt.Errorf("the broker made no socket: %s", reply.Text(1))
	}
	defer reply.Close()
	set := func(level, option, value int) {
		err = errors.Join(err, unix.SetsockoptInt(reply.FDs[0], level, option, value))
	}
	switch {
	case kind == unix.SOCK_STREAM:
		set(unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	case family == unix.AF_INET6:
		set(unix.SOL_IPV6, unix.IPV6_RECVPKTINFO, 1)
		set(unix.SOL_IP, unix.IP_FREEBIND, 1)
	default:
		set(unix.SOL_IP, unix.IP_PKTINFO, 1)
	}
	return errors.Join(err, unix.Dup3(reply.FDs[0], fd, unix.O_CLOEXEC))
}
