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

// Control is the type of the Control field of net.Dialer and net.ListenConfig.
type Control func(network, address string, c syscall.RawConn) error

// Transparent is a transparent proxy between a session's network namespace and the
// host's. Every address is local in that namespace, so the local address of an
// accepted connection is the client's destination, and programs need no proxy
// variables.
type Transparent struct {
	DNSServer

	lock      sync.Mutex
	listeners map[listenerKey][]net.Listener
	// needed is the rules of the latest policy and of nd7's own ports.
	needed []policy.Rule
	// reserved holds the rules of each grant that is about to be made.
	reserved []*[]policy.Rule
}

// listenerKey has the fields of a rule that identify its listeners. Those are inside the
// namespace for a Connect rule, and on the host for a Listen rule.
type listenerKey struct {
	kind          policy.Kind
	port, outside uint16
}

func keyOf(r policy.Rule) listenerKey { return listenerKey{r.Kind, r.Port, r.Outside} }

// Failure is a rule that could not be put into effect.
type Failure struct {
	Rule   policy.Rule
	Reason string
}

// Open listens on the ports that a policy needs, and stops listening on others.
func (n *Transparent) Open(p *policy.Policy) []Failure {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.needed = append(p.InForce(policy.Command), policy.Rule{Kind: policy.Connect, Port: dnsPort})
	if p.Network != policy.NetworkOff {
		n.needed = append(n.needed, policy.Rule{Kind: policy.Connect, Port: policy.HTTPSPort})
	}
	return n.open()
}

// Reserve listens on the ports of some rules until release is called, or else on none of them.
// That allows nothing, because each connection is checked against the policy.
func (n *Transparent) Reserve(rules []policy.Rule) (release func(), err error) {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.reserved = append(n.reserved, &rules)
	forget := func() {
		n.reserved = slices.DeleteFunc(n.reserved, func(other *[]policy.Rule) bool { return other == &rules })
		n.open()
	}
	for _, f := range n.open() {
		if slices.Contains(rules, f.Rule) {
			forget()
			return nil, errors.New(f.Reason)
		}
	}
	return func() {
		n.lock.Lock()
		defer n.lock.Unlock()
		forget()
	}, nil
}

// Ports returns, for each port on the host that a policy's Listen rules have, the port inside to which it leads.
func (n *Transparent) Ports() map[uint16]uint16 {
	n.lock.Lock()
	defer n.lock.Unlock()
	ports := map[uint16]uint16{}
	for _, r := range n.needed {
		if listeners := n.listeners[keyOf(r)]; r.Kind == policy.Listen && listeners != nil {
			ports[portOf(listeners[0])] = r.Port
		}
	}
	return ports
}

// open listens on the ports that are needed or reserved, and on no others.
func (n *Transparent) open() (failures []Failure) {
	wanted := map[listenerKey][]net.Listener{}
	rules := slices.Clone(n.needed)
	for _, reserved := range n.reserved {
		rules = append(rules, *reserved...)
	}
	for _, r := range rules {
		d := keyOf(r)
		if r.Port == 0 || wanted[d] != nil {
			continue
		}
		var err error
		wanted[d] = n.listeners[d]
		if wanted[d] == nil {
			wanted[d], err = n.listen(d)
		}
		if errors.Is(err, syscall.EADDRINUSE) && r.Kind == policy.Connect {
			err = fmt.Errorf("port %d is in use inside the session", r.Port)
		} else if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("port %d is in use on this machine; with --listen %d, nd7 picks a free one", r.Outside, r.Port)
		}
		if err != nil {
			failures = append(failures, Failure{r, err.Error()})
		}
	}
	for d, listeners := range n.listeners {
		if wanted[d] == nil {
			closeAll(listeners)
		}
	}
	n.listeners = wanted
	return failures
}

// Close stops listening.
func (n *Transparent) Close() {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.needed = nil
	n.reserved = nil
	n.open()
}

func closeAll(listeners []net.Listener) {
	for _, l := range listeners {
		_ = l.Close()
	}
}

// ListenInside listens in the namespace.
func (n *Transparent) ListenInside(address string) (net.Listener, error) {
	config := net.ListenConfig{Control: n.Proxy.Inside}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

func (n *Transparent) listen(d listenerKey) ([]net.Listener, error) {
	if d.kind == policy.Listen {
		return n.listenOutside(d)
	}
	l, err := n.ListenInside(":" + strconv.Itoa(int(d.port)))
	if err != nil {
		return nil, err
	}
	go n.Proxy.accept(l, n.serveOutbound)
	return []net.Listener{l}, nil
}

func destination(c net.Conn) (netip.Addr, Target) {
	local := c.LocalAddr().(*net.TCPAddr).AddrPort()
	addr := local.Addr().Unmap().WithZone("")
	return addr, Target{addr.String(), local.Port()}
}

// dialInside connects to the session's own loopback.
func (c *connection) dialInside(t Target) (net.Conn, error) {
	server, err := dialLoopback(c.ctx, &net.Dialer{Control: c.Inside, Timeout: dialTimeout}, t)
	if err == nil {
		c.closeAtEnd(server)
	}
	return server, err
}

// serveOutbound forwards a connection that a program inside made directly.
func (n *Transparent) serveOutbound(c *connection) {
	addr, t := destination(c.client)
	var first []byte
	if name := n.NameOf(addr); name != "" {
		t.Host = name
	} else if !policy.IsLoopback(t.Host) {
		t.Host, first = c.identify(addr, t)
	}
	// Unless a grant leads to a real server there, nd7 answers at every address, as it does over UDP.
	if t.Port == dnsPort && !c.require(requirement{action: t.Action()}) {
		n.serveStream(c.client)
		return
	}
	d, err := c.authorize(t)
	if err != nil {
		reset(c.client) // A reset is the closest thing to a refused connection.
		return
	}
	if named, terminates := c.terminates(t); terminates {
		if first, terminates = c.greets(t, named, first); terminates {
			c.terminate(named, first)
			return
		}
	}
	c.relayAuthorized(t, d, first)
}

// relayAuthorized relays a client that already counts as connected, and so resets it after a failure.
func (c *connection) relayAuthorized(t Target, d policy.Decision, first []byte) {
	ok := true
	if d.Rule.Kind == policy.Host {
		first, ok = c.checkHello(t, first)
	}
	if ok {
		server, err := c.dial(t, d)
		if err == nil {
			relay(c.client, server, first)
			return
		}
	}
	reset(c.client)
}

// identify finds the name behind an address that the policy refuses and that the
// client got elsewhere, such as from /etc/hosts. The connection then goes to
// that name and not to the address. In any other case it returns t.Host. The
// caller must still authorize the result.
func (c *connection) identify(addr netip.Addr, t Target) (host string, read []byte) {
	p, err := c.Policy()
	if err != nil {
		return t.Host, nil
	}
	if p.Decide(policy.Command, t.Action()).Allowed {
		return c.identifySecretHost(addr, t)
	}
	for _, r := range p.InForce(policy.Command) {
		if r.Kind == policy.Connect && r.Port == t.Port && r.Host != "" && c.resolvesTo(r.Host, addr) {
			return r.Host, nil
		}
	}
	if p.Network == policy.NetworkFilter && t.Port == policy.HTTPSPort {
		host, read, _ = readHello(c.client) // Without a name, the address is refused.
	}
	return cmp.Or(host, t.Host), read
}

func (c *connection) resolvesTo(name string, addr netip.Addr) bool {
	addrs, _ := net.DefaultResolver.LookupNetIP(c.ctx, "ip", name)
	return slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Unmap() == addr })
}
