package proxy

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// nearbyPorts is how many of the ports after a taken one are tried, before the kernel chooses.
const nearbyPorts = 20

// listenOutside listens on the host for a server inside.
func (n *Transparent) listenOutside(d listenerKey) (listeners []net.Listener, err error) {
	for _, port := range n.candidates(d) {
		listeners, err = listenOnLoopback(port)
		if err == nil {
			break
		}
	}
	for _, l := range listeners {
		go n.Proxy.accept(l, func(c *connection) { c.serveInbound(d.port) })
	}
	return listeners, err
}

// candidates returns the ports on the host that may serve a rule, the best first. 0 is any.
func (n *Transparent) candidates(d listenerKey) []uint16 {
	if d.outside != 0 {
		return []uint16{d.outside}
	}
	ports := []uint16{d.port}
	for port := d.port + 1; port-d.port <= nearbyPorts && port != 0; port++ {
		// Another rule may need the port, or expect one of the user's own servers there.
		if !slices.ContainsFunc(n.needed, func(r policy.Rule) bool { return r.Port == port || r.Outside == port }) {
			ports = append(ports, port)
		}
	}
	return append(ports, 0)
}

// listenOnLoopback takes a port for both families, since a browser may use either for localhost.
func listenOnLoopback(port uint16) ([]net.Listener, error) {
	v4, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return nil, err
	}
	v6, err := net.Listen("tcp", "[::1]:"+strconv.Itoa(int(portOf(v4))))
	switch {
	case err == nil:
		return []net.Listener{v4, v6}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, errors.Join(err, v4.Close())
	}
	return []net.Listener{v4}, nil // The host has no IPv6.
}

func portOf(l net.Listener) uint16 { return l.Addr().(*net.TCPAddr).AddrPort().Port() }

// serveInbound forwards a connection from the machine's loopback to a port inside.
func (c *connection) serveInbound(port uint16) {
	_, t := destination(c.client)
	t.Port = port
	if !c.require(requirement{action: policy.Action{Op: policy.OpListen, Port: port}}) {
		return
	}
	server, err := c.dialInside(t)
	if err != nil {
		reset(c.client)
		return
	}
	relay(c.client, server, nil)
}
