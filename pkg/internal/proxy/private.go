package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Control is the Control of a net.Dialer or a net.ListenConfig.
type Control func(network, address string, c syscall.RawConn) error

// Private joins a session's own network namespace, in which every address is
// local, to the machine's. Programs there need no proxy variables: a listener
// learns from its own end of a connection where the client was going.
type Private struct {
	Names

	lock  sync.Mutex
	doors map[door][]net.Listener
}

// door is a port that is listened on: inside for Connect, outside for Listen.
type door struct {
	kind policy.Kind
	port uint16
}

// Failure is a rule that could not be put into effect.
type Failure struct {
	Rule   policy.Rule
	Reason string
}

// Open listens on the ports that a policy needs, and stops listening on others.
func (n *Private) Open(p *policy.Policy) (failures []Failure) {
	n.lock.Lock()
	defer n.lock.Unlock()
	wanted := map[door][]net.Listener{}
	rules := p.InForce(policy.Command)
	if p.Network != policy.NetworkOff {
		rules = append(rules, policy.Rule{Kind: policy.Connect, Port: policy.HTTPSPort})
	}
	for _, r := range rules {
		d := door{r.Kind, r.Port}
		if r.Port == 0 || wanted[d] != nil {
			continue
		}
		var err error
		wanted[d] = n.doors[d]
		if wanted[d] == nil {
			wanted[d], err = n.listen(d)
		}
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("port %d is in use %s", r.Port, map[policy.Kind]string{policy.Connect: "inside the session", policy.Listen: "on this machine"}[r.Kind])
		}
		if err != nil {
			failures = append(failures, Failure{r, err.Error()})
		}
	}
	for d, listeners := range n.doors {
		if wanted[d] == nil {
			closeAll(listeners)
		}
	}
	n.doors = wanted
	return failures
}

// Close stops listening.
func (n *Private) Close() {
	n.lock.Lock()
	defer n.lock.Unlock()
	for _, listeners := range n.doors {
		closeAll(listeners)
	}
}

func closeAll(listeners []net.Listener) {
	for _, l := range listeners {
		_ = l.Close()
	}
}

// ListenInside listens in the namespace.
func (n *Private) ListenInside(address string) (net.Listener, error) {
	config := net.ListenConfig{Control: n.Gate.Inside}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

func (n *Private) listen(d door) ([]net.Listener, error) {
	port := strconv.Itoa(int(d.port))
	if d.kind == policy.Connect {
		l, err := n.ListenInside(":" + port)
		if err != nil {
			return nil, err
		}
		go n.Gate.accept(l, n.outward)
		return []net.Listener{l}, nil
	}
	v4, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return nil, err
	}
	listeners := []net.Listener{v4}
	if v6, err := net.Listen("tcp", "[::1]:"+port); err == nil {
		listeners = append(listeners, v6)
	} else if errors.Is(err, syscall.EADDRINUSE) { // any other error means no IPv6
		return nil, errors.Join(err, v4.Close())
	}
	for _, l := range listeners {
		go n.Gate.accept(l, n.inward)
	}
	return listeners, nil
}

func destination(c net.Conn) (netip.Addr, Target) {
	local := c.LocalAddr().(*net.TCPAddr).AddrPort()
	addr := local.Addr().Unmap().WithZone("")
	return addr, Target{addr.String(), local.Port()}
}

// inward carries a connection from the machine's loopback to a server inside.
func (n *Private) inward(c *connection) {
	_, t := destination(c.client)
	if !c.rest(&c.tunnel, policy.Action{Op: policy.OpListen, Port: t.Port}) {
		return
	}
	if server, err := c.dialInside(t); err == nil {
		relay(c.client, server, nil)
	}
}

// dialInside connects to the session's own loopback.
func (c *connection) dialInside(t Target) (net.Conn, error) {
	server, err := dialLoopback(c.ctx, &net.Dialer{Control: c.Inside, Timeout: dialTimeout}, t)
	if err == nil {
		context.AfterFunc(c.ctx, func() { _ = server.Close() })
	}
	return server, err
}

// outward carries a connection that a program inside made directly.
func (n *Private) outward(c *connection) {
	addr, t := destination(c.client)
	var first []byte
	if name := n.NameOf(addr); name != "" {
		t.Host = name
	} else if !policy.IsLoopback(t.Host) && !c.current().Decide(policy.Command, t.action()).Allowed {
		t.Host, first = c.identify(addr, t)
	}
	d, err := c.admit(t)
	ok := err == nil
	if ok && d.Rule.Kind == policy.Host {
		first, ok = c.checkHello(t, first)
	}
	if ok {
		if server, err := c.dial(t, d); err == nil {
			relay(c.client, server, first)
			return
		}
	}
	_ = c.client.(*net.TCPConn).SetLinger(0) // a reset is the nearest thing to a refused connection
}

// identify finds the name behind an address that the client got elsewhere, as
// from /etc/hosts. The connection then goes to the name, not to that address.
func (c *connection) identify(addr netip.Addr, t Target) (host string, read []byte) {
	p := c.current()
	for _, r := range p.InForce(policy.Command) {
		if r.Kind == policy.Connect && r.Port == t.Port && r.Host != "" {
			addrs, _ := c.Resolver.LookupNetIP(c.ctx, "ip", r.Host)
			if slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Unmap() == addr }) {
				return r.Host, nil
			}
		}
	}
	if p.Network == policy.NetworkFilter && t.Port == policy.HTTPSPort {
		host, read, _ = readHello(c.client) // with no name, the address is refused
	}
	return cmp.Or(host, t.Host), read
}
