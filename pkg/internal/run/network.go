package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// network is the session's way out.
type network struct {
	proxy *proxy.Proxy
	// private is nil unless the session has a network namespace.
	private *proxy.Transparent
	// env is the program's environment, with the variables that lead to the proxy.
	env     environ.Env
	sockets []io.Closer
}

// openNetwork starts the proxy, and points the session's programs at it where they need that.
func (r *run) openNetwork() (err error) {
	p := &r.plan.Policy
	upstream, badUpstream := proxy.FindUpstream(r.Host.Env.Get)
	if badUpstream != nil && p.Network != policy.NetworkOff {
		return badUpstream
	}
	n := &network{env: r.program.Env.Without(proxy.Variables...), proxy: &proxy.Proxy{
		Policy:       r.session.Policy,
		AllowCommand: func(rule policy.Rule) string { return approval.RequestFor(rule).Command(r.session.PID) },
		Permits:      func(rule policy.Rule) error { return r.requests.permits(grant.FromRules(rule)...) },
		Upstream:     upstream,
		Observe:      r.requests.observe,
		User:         &secretUser{requests: r.requests},
		Approver:     r.requests,
	}}
	r.network = n
	r.atEnd(n.close)
	switch {
	case r.session.Backend.PrivateNetwork:
		n.proxy.Inside = r.box.Control
		err = n.openPrivate(p)
	case p.Network != policy.NetworkHTTPS || upstream != nil || p.Record: // only the proxy can record hosts
		err = n.openShared(r.session)
	}
	if err == nil {
		err = n.recordPorts(r.session)
	}
	if err != nil {
		return fmt.Errorf("cannot set the network up: %w", err)
	}
	record, err := r.session.Record()
	if err != nil {
		return err
	}
	r.report.Warn(control.MovedPorts(record, p.Rules)...)
	r.program.Env = preferIPv4(n.env, &record.Policy)
	return nil
}

// preferIPv4 gives Java the option that it needs if a macOS profile opens a loopback port.
func preferIPv4(env environ.Env, p *policy.Policy) environ.Env {
	loopback := slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		return (r.Port != 0 && r.Host == "") || r.Feature == policy.Loopback
	})
	if backend.For(p).Kind != backend.Seatbelt || !loopback {
		return env
	}
	return env.With(proxy.JavaOptions, proxy.PreferIPv4(env.Get(proxy.JavaOptions)))
}

func (n *network) openPrivate(p *policy.Policy) error {
	n.private = &proxy.Transparent{DNSServer: proxy.DNSServer{Proxy: n.proxy}}
	if failures := n.private.Open(p); len(failures) > 0 {
		return errors.New(failures[0].Reason)
	}
	dns, err := (&net.ListenConfig{Control: n.proxy.Inside}).ListenPacket(context.Background(), "udp", ":53")
	if err != nil {
		return err
	}
	n.sockets = append(n.sockets, dns)
	go n.private.Serve(dns.(*net.UDPConn))
	if p.Network != policy.NetworkFilter && n.proxy.Upstream == nil {
		return nil
	}
	// Programs need no proxy here, but only a proxy can tell them why they were refused, or failed.
	l, err := n.private.ListenInside("127.0.0.1:0")
	if err == nil {
		n.serveProxy(l, proxy.Credentials{}, nil)
	}
	return err
}

// recordPorts puts the ports that lead into the session in its record, where the user's commands find them.
func (n *network) recordPorts(s *control.Session) error {
	record, err := s.Record()
	if n.private == nil || err != nil || maps.Equal(record.Ports, n.private.Ports()) {
		return err
	}
	return s.Amend(func(r *session.Record) { r.Ports = n.private.Ports() })
}

// openShared listens on the machine's own loopback, and lets the profiles reach that port.
func (n *network) openShared(s *control.Session) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	login := proxy.NewCredentials()
	port := n.serveProxy(l, login, login.Authenticator(s.PID))
	return s.AddRules(policy.Rule{Kind: policy.Connect, Port: port, Source: proxy.Source})
}

func (n *network) serveProxy(l net.Listener, login proxy.Credentials, authenticate proxy.Authenticator) uint16 {
	n.sockets = append(n.sockets, l)
	go n.proxy.ServeProxy(l, authenticate)
	port := l.Addr().(*net.TCPAddr).AddrPort().Port()
	for name, value := range proxy.Environment(port, login, n.env.Get(proxy.JavaOptions)) {
		n.env = n.env.With(name, value)
	}
	return port
}

// follow listens on the ports that a policy needs. It returns the rules whose ports it could not take.
func (n *network) follow(p *policy.Policy) []proxy.Failure {
	if n.private == nil {
		return nil
	}
	return n.private.Open(p)
}

// nameOf returns the name that the session's DNS gave an address to, or else the address.
func (n *network) nameOf(host string) string {
	addr, err := netip.ParseAddr(host)
	if err != nil || n.private == nil {
		return host
	}
	return cmp.Or(n.private.NameOf(addr), host)
}

func (n *network) close() {
	for _, socket := range n.sockets {
		_ = socket.Close()
	}
	if n.private != nil {
		n.private.Close()
	}
}
