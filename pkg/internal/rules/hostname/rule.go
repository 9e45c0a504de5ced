package hostname

import (
	"net/netip"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// RuleFor returns the narrowest rule that lets a session in the given network
// mode connect to host and port. The host must be in the form that [Name] returns.
func RuleFor(mode policy.Network, host string, port uint16) policy.Rule {
	addr, err := netip.ParseAddr(host)
	isName := err != nil
	switch {
	case policy.IsLoopback(host):
		return policy.Rule{Kind: policy.Connect, Port: port}
	case mode == policy.NetworkFilter && port == policy.HTTPSPort && (isName || Public(addr)):
		return policy.Rule{Kind: policy.Host, Host: host}
	default:
		return policy.Rule{Kind: policy.Connect, Host: host, Port: port}
	}
}
