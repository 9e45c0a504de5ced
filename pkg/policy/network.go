package policy

import (
	"net/netip"
	"strings"
)

// IsLoopback reports whether a host, as in an [Action], means this machine's loopback.
func IsLoopback(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback() || addr.Unmap().IsUnspecified()
	}
	return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// MatchHost compares a name with a name or *.suffix, both in lower-case ASCII.
// A wildcard covers every name below the suffix, and not the suffix itself.
func MatchHost(pattern, name string) bool {
	if suffix, ok := strings.CutPrefix(pattern, "*"); ok {
		return len(name) > len(suffix) && strings.HasSuffix(name, suffix)
	}
	return pattern == name
}

// PortOnly reports whether the kernel can enforce only the port of a Connect
// rule, so that the rule opens that port on every host.
func (p *Policy) PortOnly(r Rule) bool {
	return r.Kind == Connect && r.Port != 0 && !p.SessionWide(r) && (r.Host != "" || p.Reduced)
}

// The first Landlock ABIs that can refuse a TCP port and a unix socket.
const abiPorts, abiSockets = 4, 9

// unenforced is the decision on an action that only Landlock could refuse, on a kernel too old to refuse it.
var unenforced = Decision{Allowed: true, Reason: "with --reduced, this kernel's Landlock cannot refuse it"}

// withKernel corrects a refusal that a reduced session's kernel cannot enforce.
func (p *Policy) withKernel(a Action, d Decision) Decision {
	needed := abiPorts
	if a.Path != "" {
		needed = abiSockets
	}
	if !d.Allowed && p.Reduced && p.LandlockABI != 0 && p.LandlockABI < needed {
		return unenforced
	}
	return d
}

func (p *Policy) decideConnect(profile Profile, a Action) Decision {
	if a.Path != "" {
		return p.decideSocket(profile, a)
	}
	loopback := IsLoopback(a.Host)
	// To Seatbelt an IPv4-mapped address, such as ::ffff:127.0.0.1, is never localhost.
	addr, _ := netip.ParseAddr(a.Host)
	excluded := loopback && p.System == Darwin && !addr.Is4In6() && p.Has(profile, RemoteOnly)
	rules := p.InForce(profile)
	if r, ok := find(rules, func(r Rule) bool {
		switch r.Kind {
		case Connect:
			return r.Port == a.Port && ((p.PortOnly(r) && !excluded) || r.Host == a.Host || (r.Host == "" && loopback))
		case Listen:
			return r.Port == a.Port && !p.PrivateNetwork() && (loopback || p.Reduced)
		case Feature:
			return r.Feature == Loopback && loopback && p.System == Darwin
		}
		return false
	}); ok {
		return because(true, &r, "%s is granted")
	}
	switch {
	case excluded, loopback && (a.Port != HTTPSPort || p.PrivateNetwork() || p.Network != NetworkHTTPS):
		return Decision{Reason: "the session cannot reach your localhost"}
	case p.Network == NetworkHTTPS && a.Port == HTTPSPort:
		return Decision{Allowed: true, Reason: "the network mode is https: any host on port 443"}
	case p.Network == NetworkFilter && a.Port == HTTPSPort:
		if r, ok := find(rules, func(r Rule) bool { return r.Kind == Host && MatchHost(r.Host, a.Host) }); ok {
			return because(true, &r, "%s is on the host list")
		}
		return Decision{Reason: "the network mode is filter, and the host is not on the list"}
	case a.Port == HTTPSPort:
		return Decision{Reason: "the network is off"}
	default:
		return Decision{Reason: "no rule opens that port"}
	}
}

func (p *Policy) decideSocket(profile Profile, a Action) Decision {
	access, by := p.at(profile, a).access()
	if access == Hidden {
		return p.decideRead(profile, a)
	}
	if r, ok := find(p.InForce(profile), func(r Rule) bool { return r.Kind == Connect && p.System.fold(r.Path) == p.System.fold(a.Path) }); ok {
		return because(true, &r, "%s is granted")
	}
	if access >= Writable && (p.System == Linux || p.HoldsSockets(profile, a.Path)) {
		return because(true, by, "sockets in %s, which is writable, can be reached")
	}
	return Decision{Reason: "the session cannot reach sockets made outside it"}
}

// HoldsSockets reports whether [OwnSockets] applies to a path, provided that it is writable.
func (p *Policy) HoldsSockets(profile Profile, path string) bool {
	for r := range p.stated(profile) {
		if r.Sockets && p.System.Within(path, r.Path) {
			return p.Has(profile, OwnSockets)
		}
	}
	return false
}

func (p *Policy) decideListen(profile Profile, port uint16) Decision {
	if r, ok := find(p.InForce(profile), func(r Rule) bool {
		return (r.Kind == Listen && r.Port == port) || (r.Feature == Loopback && p.System == Darwin)
	}); ok {
		return because(true, &r, "%s is granted")
	}
	if p.PrivateNetwork() {
		return Decision{Reason: "a server can listen there, but only the session reaches it"}
	}
	return Decision{Reason: "no rule lets a server listen on that port"}
}
