package broker

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
)

// setUpNetwork makes every address local in the session's network namespace,
// which has no other interface. So no packet leaves, and nd7 run's listeners
// get the connections meant for other machines.
func setUpNetwork() error {
	h, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer h.Close()
	lo := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}
	// getaddrinfo finds nothing for a family that has only a loopback address.
	addFamily := func(own, everywhere string) error {
		addr, _ := netlink.ParseAddr(own)
		_, all, _ := net.ParseCIDR(everywhere)
		return errors.Join(h.AddrAdd(lo, addr),
			h.RouteAdd(&netlink.Route{LinkIndex: lo.Index, Dst: all, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}))
	}
	if err := errors.Join(h.LinkSetUp(lo), addFamily("198.18.0.1/32", "0.0.0.0/0"), os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)); err != nil {
		return fmt.Errorf("cannot set the session's network up: %w", err)
	}
	// The proxy can tell that a client has closed its socket, and not only half
	// of it, once the kernel has forgotten that socket. By default that takes a minute.
	_ = os.WriteFile("/proc/sys/net/ipv4/tcp_fin_timeout", []byte("2"), 0)
	_ = addFamily("fd6e:6437::1/128", "::/0") // The kernel may have no IPv6.
	return nil
}

// newSocket answers a Socket message with a socket in this network namespace, since nd7 run stays outside it.
func newSocket(request wire.Message) wire.Message {
	fd, err := unix.Socket(request.Number(0), request.Number(1)|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return failure(err)
	}
	return wire.Message{Verb: wire.Socket, FDs: []int{fd}}
}
