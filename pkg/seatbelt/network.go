package seatbelt

import "github.com/nd7-dev/nd7/pkg/policy"

const (
	resolverSocket  = "/private/var/run/mDNSResponder"
	resolverService = "com.apple.dnssd.service"
)

func (r *renderer) network() {
	r.section("network")
	// Seatbelt can name no host but localhost, so another machine is only a port.
	anywhere := r.each(policy.Connect, func(rule policy.Rule) filter {
		if r.policy.PortOnly(rule) {
			return address("remote tcp", "*", rule.Port)
		}
		return ""
	})
	if r.policy.Network == policy.NetworkHTTPS {
		anywhere = append(anywhere, address("remote tcp", "*", policy.HTTPSPort))
	}
	if len(anywhere) > 0 {
		r.rule(allow, "mach-lookup", text("global-name", resolverService))
		r.rule(allow, "network-outbound", literal(resolverSocket))
		r.rule(allow, "network-outbound", anywhere...)
	}
	r.loopback()
	r.sockets()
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
		r.rule(allow, "network-bind network-outbound", r.writable()...)
		r.layers("network-outbound", r.regions, writeProtected)
		r.patterns("network-outbound", notWritable)
	}
	r.rule(allow, "network-outbound", r.each(policy.Connect, func(rule policy.Rule) filter {
		if rule.Path == "" || r.policy.Access(r.profile, rule.Path) == policy.Hidden {
			return ""
		}
		return literal(rule.Path)
	})...)
}
