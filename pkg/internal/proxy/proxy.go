// Package proxy forwards a session's network connections, and checks each one
// against the session's current policy. It decrypts TLS only for a host that has
// a secret. Of any other connection it reads only the ClientHello.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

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

// Target is a connection's destination. Host is in the form that hostname.Name
// returns.
type Target struct {
	Host string
	Port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// Action returns the connection as the policy decides on it.
func (t Target) Action() policy.Action {
	return policy.Action{Op: policy.OpConnect, Host: t.Host, Port: t.Port}
}

// Refusal is the error for a connection that the proxy does not allow.
type Refusal struct {
	Target Target
	Reason string
	// Grant is the rule that would allow the connection, or the zero Rule if none would.
	Grant policy.Rule
}

func (r *Refusal) Error() string { return fmt.Sprintf("nd7 refused %s: %s", r.Target, r.Reason) }

// Proxy checks and forwards connections. Policy and Observe are required, and
// no field may change once the proxy is serving.
type Proxy struct {
	// Policy returns the session's current policy. It is called for every
	// decision, so it must be cheap, and it must not call the Proxy. An error
	// refuses the connection.
	Policy func() (*policy.Policy, error)
	// AllowCommand returns the command that grants a rule, for the text of a
	// 403 response. If it is nil or returns "", the response suggests nothing.
	AllowCommand func(policy.Rule) string
	// Permits, unless it is nil, says why a rule cannot be granted. A refusal then gives that reason too.
	Permits func(policy.Rule) error
	// Upstream is the user's own proxy, or nil.
	Upstream *Upstream
	// Inside moves a socket into the session's network namespace. It is nil if there is none.
	Inside Control
	// Observe is called with each target. The Refusal is nil if the target was reached.
	Observe func(Target, *Refusal)
	// User is required once there is a keyring.
	User User
	// Approver is nil unless a refused connection may wait for a grant.
	Approver Approver

	keyring  atomic.Pointer[Keyring]
	initOnce sync.Once
	slots    accept.Slots
	// protocols holds what protocolsFor has learned of each Target.
	protocols sync.Map
	// intranet holds the servers for which goesBy was true.
	intranet sync.Map

	// mu guards open and each connection's requirements. It is held from
	// reading the policy until the requirement is recorded, so that Revalidate
	// cannot miss a connection that an older policy allowed.
	mu   sync.Mutex
	open map[*connection]struct{}
}

// Approver asks the user about a refused connection. It cannot allow one: the policy is read again afterwards.
type Approver interface {
	// WouldAsk reports whether Ask would wait for the user.
	WouldAsk(*Refusal) bool
	// Ask returns once the user has answered, or will not.
	Ask(*Refusal)
}

func (px *Proxy) wouldAsk(r *Refusal) bool {
	return px.Approver != nil && r.Grant.Kind != "" && px.Approver.WouldAsk(r)
}

// requirement is an action that must stay allowed for a connection to stay open.
type requirement struct {
	action policy.Action
	// connectRule is true if only a Connect rule satisfies the requirement.
	// Such a rule skips the address and TLS checks that other rules do not.
	connectRule bool
	// secret, unless it is the zero Rule, must stay in the policy, and takes the place of the action.
	secret policy.Rule
}

func (r requirement) metBy(p *policy.Policy) bool {
	if r.secret.Kind != "" {
		return slices.Contains(p.Rules, r.secret) || slices.Contains(p.Grants, r.secret)
	}
	d := p.Decide(policy.Command, r.action)
	return d.Allowed && (!r.connectRule || d.Rule.Kind == policy.Connect)
}

// Revalidate resets the open connections that the current policy refuses. If
// the policy cannot be read, it resets all of them.
func (px *Proxy) Revalidate() {
	px.mu.Lock()
	defer px.mu.Unlock()
	p, err := px.Policy()
	unmet := func(r requirement) bool { return !r.metBy(p) }
	for c := range px.open {
		if err != nil || slices.ContainsFunc(c.requirements, unmet) {
			c.revoked.Store(true)
			c.cancel()
		}
	}
}

// connection is the state of one accepted client.
type connection struct {
	*Proxy
	client net.Conn
	// Cancelling ctx closes both the client's and the server's socket.
	ctx          context.Context
	cancel       context.CancelFunc
	requirements []requirement
	// tunnelled is true if the client sent CONNECT, and so would have used the user's own proxy.
	tunnelled bool
	// servesSecrets is true if the client came by a listener that only programs with the session's CA are told of.
	servesSecrets bool
	// revoked is true if the policy no longer allows the connection.
	revoked atomic.Bool
}

// closeAtEnd closes a socket when the connection ends. A revoke resets it, so
// that its peer does not take a part of the data for the whole.
func (c *connection) closeAtEnd(socket net.Conn) {
	context.AfterFunc(c.ctx, func() {
		if c.revoked.Load() {
			reset(socket)
		} else {
			_ = socket.Close()
		}
	})
}

// accept runs handle for each client of l, until l is closed.
func (px *Proxy) accept(l net.Listener, handle func(*connection)) {
	px.initOnce.Do(func() { px.slots = make(accept.Slots, MaxConnections) })
	px.slots.Serve(l, func(client net.Conn) {
		c := &connection{Proxy: px, client: client}
		c.ctx, c.cancel = context.WithCancel(context.Background())
		c.closeAtEnd(client)
		px.track(c)
		defer px.untrack(c)
		defer c.cancel()
		_ = client.SetDeadline(time.Now().Add(HandshakeTimeout))
		handle(c)
	})
}

func (px *Proxy) track(c *connection) {
	px.mu.Lock()
	defer px.mu.Unlock()
	if px.open == nil {
		px.open = map[*connection]struct{}{}
	}
	px.open[c] = struct{}{}
}

func (px *Proxy) untrack(c *connection) {
	px.mu.Lock()
	defer px.mu.Unlock()
	delete(px.open, c)
}

// refuse reports a refusal to the observer and returns it.
func (px *Proxy) refuse(t Target, reason string, grant policy.Rule) *Refusal {
	r := px.refusal(t, reason, grant)
	px.Observe(t, r)
	return r
}

// refusal names the rule that would lift a refusal, or else why that cannot be granted.
func (px *Proxy) refusal(t Target, reason string, grant policy.Rule) *Refusal {
	if px.Permits != nil && grant.Kind != "" {
		if err := px.Permits(grant); err != nil {
			return &Refusal{Target: t, Reason: reason + "; " + err.Error()}
		}
	}
	return &Refusal{t, reason, grant}
}

func unreadablePolicy(t Target, err error) *Refusal {
	return &Refusal{Target: t, Reason: "the session's policy cannot be read: " + err.Error()}
}

// require reports whether the current policy meets r. If it does, r is
// recorded for Revalidate.
func (c *connection) require(r requirement) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.Policy()
	if err != nil || !r.metBy(p) {
		return false
	}
	c.record(r)
	return true
}

func (c *connection) record(r requirement) {
	if !slices.Contains(c.requirements, r) {
		c.requirements = append(c.requirements, r)
	}
}

// authorize checks a target against the current policy, and reports a refusal
// to the observer. It must run before the target's name is resolved, because a
// DNS query can itself carry data out.
func (c *connection) authorize(t Target) (policy.Decision, error) {
	d, refusal := c.decide(t)
	if refusal != nil && c.wouldAsk(refusal) {
		c.Approver.Ask(refusal)
		_ = c.client.SetDeadline(time.Now().Add(HandshakeTimeout))
		d, refusal = c.decide(t)
	}
	if refusal != nil {
		c.Observe(t, refusal)
		return d, refusal
	}
	return d, nil
}

// decide is the part of authorize that runs under the lock.
func (c *connection) decide(t Target) (policy.Decision, *Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.Policy()
	if err != nil {
		return policy.Decision{}, unreadablePolicy(t, err)
	}
	d := p.Decide(policy.Command, t.Action())
	if !d.Allowed {
		return d, c.refusal(t, d.Reason, hostname.RuleFor(p.Network, t.Host, t.Port))
	}
	c.record(requirement{action: t.Action(), connectRule: d.Rule.Kind == policy.Connect})
	return d, nil
}

// checkAddress refuses a target that resolved to a non-public address, unless
// the policy allows that address, or the server there goes by a listed name.
func (c *connection) checkAddress(t Target, d policy.Decision, addr netip.Addr) error {
	if d.Rule.Kind == policy.Connect || hostname.Public(addr) {
		return nil
	}
	p, err := c.Policy()
	if err != nil {
		return unreadablePolicy(t, err)
	}
	resolved := Target{addr.Unmap().WithZone("").String(), t.Port}
	if p.Network == policy.NetworkHTTPS && !policy.IsLoopback(resolved.Host) {
		return nil
	}
	if c.require(requirement{action: resolved.Action(), connectRule: true}) {
		return nil
	}
	if addr.IsGlobalUnicast() && !hostname.Metadata(resolved.Host) && namesOneHost(d.Rule, t) {
		if named, err := c.goesBy(t, addr); named || err != nil {
			return err
		}
	}
	return c.refusal(t, "its address, "+resolved.Host+", is not a public one", policy.Rule{Kind: policy.Connect, Host: t.Host, Port: t.Port})
}

// dial connects to an authorized target. If its address is refused, it waits for the user as authorize does.
func (c *connection) dial(t Target, d policy.Decision) (net.Conn, error) {
	server, err := c.dialAddress(t, d)
	if refusal, ok := errors.AsType[*Refusal](err); ok && c.wouldAsk(refusal) {
		c.Approver.Ask(refusal)
		_ = c.client.SetDeadline(time.Now().Add(HandshakeTimeout))
		if d, refused := c.decide(t); refused == nil && d.Rule.Kind == policy.Connect {
			server, err = c.dialAddress(t, d)
		}
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		c.Observe(t, refusal)
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	c.closeAtEnd(server)
	c.Observe(t, nil)
	return server, nil
}

// dialAddress checks the address on the socket that is about to connect, so the address checked is the address dialled.
func (c *connection) dialAddress(t Target, d policy.Decision) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return c.checkAddress(t, d, addr.Addr())
	}}
	switch {
	case policy.IsLoopback(t.Host):
		return dialLoopback(c.ctx, &dialer, t)
	case (c.tunnelled || t.Port == policy.HTTPSPort) && c.Upstream.handles(t):
		return c.dialUpstream(t, d)
	default:
		return dialer.DialContext(c.ctx, "tcp", t.String())
	}
}

// dialUpstream connects through the user's own proxy. Only a literal address
// can be checked here, because that proxy resolves names itself.
func (c *connection) dialUpstream(t Target, d policy.Decision) (net.Conn, error) {
	if addr, err := netip.ParseAddr(t.Host); err == nil {
		if err := c.checkAddress(t, d, addr); err != nil {
			return nil, err
		}
	}
	server, err := c.Upstream.dial(c.ctx, t)
	if err != nil && c.ctx.Err() == nil {
		c.Observe(t, &Refusal{Target: t, Reason: err.Error()})
	}
	return server, err
}

// dialLoopback tries both IPv4 and IPv6, because the client cannot tell which
// one the server listens on.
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

// Source is that of the rules that let a session reach the proxy.
const Source policy.Source = "nd7's proxy"
