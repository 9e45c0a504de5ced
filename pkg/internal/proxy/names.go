package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// DNSServer is the DNS server of a session's network namespace. It answers a query
// for an allowed name with a synthetic address, which is mapped back to the name
// when a client connects. Other records it looks up anew, so the client's packet never leaves the machine.
type DNSServer struct {
	Proxy *Proxy

	lookups lookups

	mu      sync.Mutex
	byName  map[string]netip.Addr
	byIndex []string
	next    int
	// refused is the last name refused. Resolvers try it again with each search domain.
	refused string
}

// syntheticRange is half of the range that is reserved for benchmarks, so it is
// never routed on the internet.
var syntheticRange = netip.MustParsePrefix("198.19.0.0/16")

const maxNames = 1 << 16

func (n *DNSServer) cached(name string) (netip.Addr, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	addr, ok := n.byName[name]
	return addr, ok
}

// assign returns the synthetic address for a name, and allocates one if needed.
// When all are in use, it reuses the oldest.
func (n *DNSServer) assign(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr, ok := n.byName[name]; ok {
		return addr
	}
	if n.byName == nil {
		n.byName = map[string]netip.Addr{}
		n.byIndex = []string{""}
		n.next = 1
	}
	if n.next == len(n.byIndex) {
		n.byIndex = append(n.byIndex, "")
	}
	delete(n.byName, n.byIndex[n.next])
	addr := netip.AddrFrom4([4]byte{198, 19, byte(n.next >> 8), byte(n.next)})
	n.byName[name] = addr
	n.byIndex[n.next] = name
	n.next = max(1, (n.next+1)%maxNames)
	return addr
}

// NameOf returns the name that a synthetic address was assigned to, or "".
func (n *DNSServer) NameOf(addr netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if b := addr.AsSlice(); syntheticRange.Contains(addr) && int(b[2])<<8|int(b[3]) < len(n.byIndex) {
		return n.byIndex[int(b[2])<<8|int(b[3])]
	}
	return ""
}

// resolve lets a name leave the machine only if the policy allows it, or it is a listed service of one that the policy allows.
func (n *DNSServer) resolve(q dnsmessage.Question) ([]dnsmessage.ResourceBody, dnsmessage.RCode) {
	name, err := hostname.Name(q.Name.String())
	switch {
	case err != nil || q.Type == dnsmessage.TypePTR:
		return nil, dnsmessage.RCodeNameError
	case policy.IsLoopback(name):
		return addressRecords(q, sessionLoopback), dnsmessage.RCodeSuccess
	}
	p, err := n.Proxy.Policy()
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	host, isService := serviceHost(name)
	isService = isService && q.Type == dnsmessage.TypeSRV
	refusal := n.Proxy.refusalOf(p, name)
	if refusal != nil && isService {
		refusal = n.Proxy.refusalOf(p, host)
	}
	if refusal != nil {
		// A resolver would not wait for the user, so the connection is held instead. The name is not looked up before then.
		if !isService && p.Network == policy.NetworkFilter && n.Proxy.wouldAsk(refusal) {
			return addressRecords(q, n.assign(name)), dnsmessage.RCodeSuccess
		}
		if (q.Type == dnsmessage.TypeA || isService) && n.shouldReport(refusal.Target.Host) {
			n.Proxy.Observe(refusal.Target, refusal)
		}
		return nil, dnsmessage.RCodeNameError
	}
	if lookUp := recordLookups[q.Type]; lookUp != nil {
		ctx, done := n.lookups.start()
		records, err := lookUp(ctx, name+".")
		done()
		switch {
		case len(records) > 0:
			return records, dnsmessage.RCodeSuccess
		case err != nil && !notFound(err):
			return nil, dnsmessage.RCodeServerFailure
		case isService:
			return nil, dnsmessage.RCodeNameError
		}
		// The resolver does not say whether the name or only the record is missing. The address does.
	}
	addr, code := n.address(name, hasConnectRule(p, name))
	return addressRecords(q, addr), code
}

// refusalOf returns nil for a name that the session can connect to, on any port.
func (px *Proxy) refusalOf(p *policy.Policy, name string) *Refusal {
	t := Target{name, policy.HTTPSPort}
	d := p.Decide(policy.Command, t.Action())
	if d.Allowed || hasConnectRule(p, name) {
		return nil
	}
	return px.refusal(t, d.Reason, hostname.RuleFor(p.Network, t.Host, t.Port))
}

func hasConnectRule(p *policy.Policy, name string) bool {
	return slices.ContainsFunc(p.InForce(policy.Command), func(r policy.Rule) bool { return r.Kind == policy.Connect && r.Host == name })
}

var sessionLoopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// address returns the address that the session is given for an allowed name.
func (n *DNSServer) address(name string, granted bool) (netip.Addr, dnsmessage.RCode) {
	if addr, ok := n.cached(name); ok {
		return addr, dnsmessage.RCodeSuccess
	}
	if !n.Proxy.Upstream.handles(Target{name, policy.HTTPSPort}) { // Resolve the name now, so that one that does not exist gets NXDOMAIN.
		ctx, done := n.lookups.start()
		defer done()
		addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		switch {
		case notFound(err):
			return netip.Addr{}, dnsmessage.RCodeNameError
		case err != nil || len(addrs) == 0:
			return netip.Addr{}, dnsmessage.RCodeServerFailure
		case addrs[0].Unmap().IsLoopback() && !granted:
			return sessionLoopback, dnsmessage.RCodeSuccess
		}
	}
	return n.assign(name), dnsmessage.RCodeSuccess
}

// addressRecords answers only a question for IPv4, so every client uses the synthetic address. The proxy then dials either family.
func addressRecords(q dnsmessage.Question, addr netip.Addr) []dnsmessage.ResourceBody {
	if !addr.Is4() || q.Type != dnsmessage.TypeA {
		return nil
	}
	return []dnsmessage.ResourceBody{&dnsmessage.AResource{A: addr.As4()}}
}

func notFound(err error) bool {
	failure, ok := errors.AsType[*net.DNSError](err)
	return ok && failure.IsNotFound
}

// shouldReport records a refused name. It returns false if the name is the
// previous one with a search domain appended.
func (n *DNSServer) shouldReport(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.refused != "" && strings.HasPrefix(name, n.refused+".") {
		return false
	}
	n.refused = name
	return true
}
