package seatbelt

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/policy"
)

const (
	resolverSocket  = "/private/var/run/mDNSResponder"
	resolverService = "com.apple.dnssd.service"
)

func (r *renderer) network() {
	r.section("network")
	// These come first, because macOS 26 has been seen to apply a later deny of a unix socket to a TCP connection.
	r.sockets()
	// Seatbelt can name no host but localhost, so another machine is only a port.
	anywhere := r.each(policy.Connect, func(rule policy.Rule) filter {
		switch {
		case !r.policy.PortOnly(rule):
			return ""
		case policy.IsLoopback(rule.Host):
			return address("remote tcp", "*", rule.Port)
		}
		return r.otherHosts(rule.Port)
	})
	if r.policy.Network == policy.NetworkHTTPS {
		anywhere = append(anywhere, r.otherHosts(policy.HTTPSPort))
	}
	if len(anywhere) > 0 {
		r.rule(allow, "mach-lookup", text("global-name", resolverService))
		r.rule(allow, "network-outbound", literal(resolverSocket))
		r.rule(allow, "network-outbound", anywhere...)
	}
	r.loopback()
}

// otherHosts matches a port on other machines, and without RemoteOnly on this one too. The exception
// has the form of Apple's own for localhost:62078. A separate deny after the allow would be unreliable.
func (r *renderer) otherHosts(port uint16) filter {
	everywhere := address("remote tcp", "*", port)
	if !r.has(policy.RemoteOnly) {
		return everywhere
	}
	return all(everywhere, not(address("remote tcp", "localhost", port)))
}

// loopback writes the rules for localhost. To Seatbelt that name means every
// address of this machine, and does not mean ::ffff:127.0.0.1.
func (r *renderer) loopback() {
	if r.has(policy.Loopback) {
		r.rule(allow, "network-bind network-inbound", text("local ip", "localhost:*"))
		r.rule(allow, "network-outbound", text("remote ip", "localhost:*"))
		return
	}
	on := func(side string) func(policy.Rule) filter {
		return func(rule policy.Rule) filter {
			if rule.Port == 0 || rule.Host != "" {
				return ""
			}
			return address(side, "localhost", rule.Port)
		}
	}
	r.rule(allow, "network-bind network-inbound", r.each(policy.Listen, on("local ip"))...)
	r.rule(allow, "network-outbound", append(r.each(policy.Connect, on("remote tcp")), r.each(policy.Listen, on("remote tcp"))...)...)
}

func (r *renderer) sockets() {
	if r.has(policy.OwnSockets) {
		r.rule(allow, "network-bind network-outbound", r.each(policy.Write, func(rule policy.Rule) filter {
			if rule.Sockets {
				return subpath(rule.Path)
			}
			return ""
		})...)
		within := slices.DeleteFunc(slices.Clone(r.regions), func(region policy.Region) bool { return !r.policy.HoldsSockets(r.profile, region.Path) })
		r.layers("network-outbound", within, notWritable)
		r.patterns("network-outbound", notWritable)
	}
	r.rule(allow, "network-outbound", r.each(policy.Connect, func(rule policy.Rule) filter {
		if rule.Path == "" || r.policy.Access(r.profile, rule.Path) == policy.Hidden {
			return ""
		}
		return literal(rule.Path)
	})...)
}
