package compile

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// checkNetwork refuses grants that clash, and warns of one that opens more, or less, than it seems to.
func (b *builder) checkNetwork(grants []policy.Rule) error {
	for _, r := range grants {
		switch addr, err := netip.ParseAddr(r.Host); {
		case r.Kind == policy.Host && err == nil && !hostname.Public(addr):
			return fmt.Errorf("--host opens only public addresses: for %s, use --connect %s", r.Host, net.JoinHostPort(r.Host, "443"))
		case r.Kind == policy.Host && b.Policy.Network != policy.NetworkFilter && (r.Source == policy.FromFlag || r.Source == policy.FromAllow):
			unused := ui.Notef("--host %s does nothing while the network mode is %s: it takes --network filter", r.Host, b.Policy.Network)
			if r.Source == policy.FromAllow && b.Policy.Network == policy.NetworkOff {
				return fmt.Errorf("%w, so use --connect %s:443", unused, r.Host)
			}
			b.Warnings = append(b.Warnings, unused)
		case b.Policy.PortOnly(r):
			b.Warnings = append(b.Warnings, PortOnlyNote(&b.Policy, r))
		case r.Kind == policy.Listen && b.backend().Kind == backend.Seatbelt:
			b.Warnings = append(b.Warnings, ui.Notef("macOS cannot keep port %d to the loopback: a server that binds every address can be reached from your network. "+
				"No other port can be bound, so tests that listen on a random one need --preset loopback", r.Port))
		case r.Port != 0 && b.backend().PrivateNetwork:
			rules := append(slices.Clone(b.Policy.Rules), policy.Rule{Kind: policy.Connect, Port: policy.HTTPSPort})
			if slices.ContainsFunc(rules, func(other policy.Rule) bool { return other.Port == r.Port && other.Kind != r.Kind }) {
				return fmt.Errorf("port %d cannot lead both out of the session and into it", r.Port)
			}
		}
	}
	return nil
}

// PortOnlyNote says what a rule opens of which only the port can be enforced.
func PortOnlyNote(p *policy.Policy, r policy.Rule) ui.Note {
	note := ui.Notef("only the port of %s can be enforced here: this opens port %d on every host", r.Target(), r.Port)
	if p.Network != policy.NetworkHTTPS {
		note.Text += ", and DNS"
	}
	return note
}
