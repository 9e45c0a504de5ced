// Package proxy carries a session's connections, and decides each by the
// policy of that moment. It never looks inside TLS beyond the client's hello.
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
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/accept"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Limits on what a session can ask of the proxy.
const (
	MaxConnections   = 4096
	MaxHeaderSize    = 16 << 10
	HandshakeTimeout = 10 * time.Second
	dialTimeout      = 30 * time.Second
)

// Target is where a connection is to go. Host is in the form of hostname.Name.
type Target struct {
	Host string
	Port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

func (t Target) action() policy.Action {
	return policy.Action{Op: policy.OpConnect, Host: t.Host, Port: t.Port}
}

// Refusal is the proxy's no.
type Refusal struct {
	Target Target
	Reason string
	// Grant would lift it. It is the zero Rule if nothing would.
	Grant policy.Rule
}

func (r *Refusal) Error() string { return fmt.Sprintf("nd7 refused %s: %s", r.Target, r.Reason) }

// Remedy returns the grant that lifts the refusal.
func (r *Refusal) Remedy() (remedy denial.Remedy) {
	if r.Grant.Kind != "" {
		remedy.Needs = auditlog.Needs(r.Grant)
	}
	return remedy
}

// Gate decides and makes connections, and closes those that a revoke ends.
type Gate struct {
	// Session is the pid that remedies name.
	Session int
	// Upstream is the user's own proxy, or nil.
	Upstream *Upstream
	// Inside moves a socket into the session's network namespace. It is nil if there is none.
	Inside Control
	// Resolver is nil for the system's.
	Resolver *net.Resolver
	// Observe is told of each target reached, and with a Refusal of each that is not.
	Observe func(Target, *Refusal)

	mu     sync.Mutex
	policy *policy.Policy
	open   map[*tunnel]bool
	slots  accept.Slots
}

// tunnel is a connection under way.
type tunnel struct {
	// needs are the actions that it rests on.
	needs  []policy.Action
	cancel context.CancelFunc
}

// SetPolicy must be called before the gate serves. Later calls close the
// connections that the new policy refuses.
func (g *Gate) SetPolicy(p *policy.Policy) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.policy = p
	if g.open == nil {
		g.open, g.slots = map[*tunnel]bool{}, make(accept.Slots, MaxConnections)
	}
	for t := range g.open {
		if !g.holds(t) {
			t.cancel()
		}
	}
}

// holds needs the lock. An action with no Op stands for a Connect rule that names its address.
func (g *Gate) holds(t *tunnel) bool {
	return !slices.ContainsFunc(t.needs, func(a policy.Action) bool {
		named := a.Op == ""
		a.Op = cmp.Or(a.Op, policy.OpConnect)
		d := g.policy.Decide(policy.Command, a)
		return !d.Allowed || (named && d.Rule.Kind != policy.Connect)
	})
}

func (g *Gate) current() *policy.Policy {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy
}

// rest adds to what a tunnel rests on, and reports whether all of it holds.
func (g *Gate) rest(t *tunnel, on policy.Action) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.holds(&tunnel{needs: []policy.Action{on}}) {
		return false
	}
	t.needs = append(t.needs, on)
	return true
}

// connection is a client's, from its accept to its end.
type connection struct {
	*Gate
	tunnel
	// ctx ends, and closes both sides, when the connection is revoked.
	ctx    context.Context
	client net.Conn
	// tunnelled is true if the client sent CONNECT, and so would have used the user's own proxy.
	tunnelled bool
}

// accept runs handle for each client.
func (g *Gate) accept(l net.Listener, handle func(*connection)) {
	g.slots.Serve(l, func(client net.Conn) {
		c := &connection{Gate: g, client: client}
		c.ctx, c.cancel = context.WithCancel(context.Background())
		context.AfterFunc(c.ctx, func() { _ = client.Close() })
		g.track(&c.tunnel, true)
		defer g.track(&c.tunnel, false)
		defer c.cancel()
		_ = client.SetDeadline(time.Now().Add(HandshakeTimeout))
		handle(c)
	})
}

func (g *Gate) track(t *tunnel, open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open[t] = true
	if !open {
		delete(g.open, t)
	}
}

func (g *Gate) refuse(t Target, reason string, grant policy.Rule) *Refusal {
	r := &Refusal{t, reason, grant}
	g.Observe(t, r)
	return r
}

// admit decides a target. Nothing is looked up before it has.
func (c *connection) admit(t Target) (policy.Decision, error) {
	p := c.current()
	d := p.Decide(policy.Command, t.action())
	needs := t.action()
	if d.Rule.Kind == policy.Connect { // it skips checks that the host list would not
		needs.Op = ""
	}
	if !d.Allowed || !c.rest(&c.tunnel, needs) {
		return d, c.refuse(t, d.Reason, denial.ToReach(p.Network, t.Host, t.Port))
	}
	return d, nil
}

// checkAddress judges the address that a target has resolved to.
func (c *connection) checkAddress(t Target, d policy.Decision, addr netip.Addr) error {
	at := Target{addr.Unmap().WithZone("").String(), t.Port}
	mode := c.current().Network
	if d.Rule.Kind == policy.Connect || hostname.Public(addr) || (mode == policy.NetworkHTTPS && !policy.IsLoopback(at.Host)) {
		return nil
	}
	if c.rest(&c.tunnel, policy.Action{Host: at.Host, Port: at.Port}) {
		return nil
	}
	return &Refusal{t, "its address, " + at.Host + ", is not a public one", policy.Rule{Kind: policy.Connect, Host: t.Host, Port: t.Port}}
}

// dial connects to an admitted target. The check runs on the socket that is
// about to connect, so the address checked is the address dialled.
func (c *connection) dial(t Target, d policy.Decision) (server net.Conn, err error) {
	dialer := net.Dialer{Timeout: dialTimeout, Resolver: c.Resolver, Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return c.checkAddress(t, d, addr.Addr())
	}}
	switch addr, notAddress := netip.ParseAddr(t.Host); {
	case policy.IsLoopback(t.Host):
		server, err = dialLoopback(c.ctx, &dialer, t)
	case (c.tunnelled || t.Port == policy.HTTPSPort) && c.Upstream.carries(t):
		if notAddress == nil { // a name is the other proxy's to resolve
			err = c.checkAddress(t, d, addr)
		}
		if err == nil {
			server, err = c.Upstream.dial(c.ctx, t)
		}
	default:
		server, err = dialer.DialContext(c.ctx, "tcp", t.String())
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		c.Observe(t, refusal)
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	context.AfterFunc(c.ctx, func() { _ = server.Close() })
	c.Observe(t, nil)
	return server, nil
}

// dialLoopback tries both families, since the client could not see which one the server took.
func dialLoopback(ctx context.Context, dialer *net.Dialer, t Target) (server net.Conn, err error) {
	hosts := []string{"127.0.0.1", "::1"}
	if addr, err := netip.ParseAddr(t.Host); err == nil && addr.IsLoopback() {
		hosts = slices.Compact(slices.Insert(hosts, 0, t.Host))
	}
	for _, host := range hosts {
		server, err = dialer.DialContext(ctx, "tcp", Target{host, t.Port}.String())
		if err == nil {
			break
		}
	}
	return server, err
}
