package compile

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}

// parseConnect reads PORT, HOST:PORT or the path of a socket.
func parseConnect(text string) (r policy.Rule, err error) {
	r.Kind = policy.Connect
	host, port, notAddress := net.SplitHostPort(text)
	switch {
	case strings.Contains(text, "://"):
		return r, fmt.Errorf("--connect takes PORT, HOST:PORT or a socket's path, not a URL")
	case strings.Contains(text, "/"):
		r.Path = text
		return r, nil
	case notAddress != nil && strings.Trim(text, "0123456789-") != "":
		return r, fmt.Errorf("%q is not a port, HOST:PORT or a socket's path, which has a / in it", text)
	case notAddress != nil:
		port = text
	case host != "":
		r.Host, err = hostname.Name(host)
		if err != nil {
			return r, err
		} else if policy.IsLoopback(r.Host) {
			r.Host = ""
		}
	}
	r.Port, err = parsePort(port)
	return r, err
}

// claudeHosts are those that Claude Code needs to work and to refresh its login.
var claudeHosts = []string{"api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"}

// claudeNetwork lets Claude Code reach its API, wherever the user has put that.
func (b *builder) claudeNetwork(o Options) {
	const variable = "ANTHROPIC_BASE_URL"
	base := b.Machine.Env.Get(variable)
	if o.Claude != nil {
		base = o.Claude.Getenv(variable, b.Machine.Env.Get)
	}
	var hosts []string
	if u, err := url.Parse(base); err == nil && u.Hostname() != "" {
		r, err := parseConnect(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])))
		r.Source = variable
		switch {
		case err != nil:
		case r.Host == "" && b.Policy.Network != policy.NetworkOff:
			b.add(r)
		case r.Host != "" && r.Port == policy.HTTPSPort && b.Policy.Network != policy.NetworkOff && net.ParseIP(r.Host) == nil:
			hosts = append(hosts, r.Host)
		case o.Claude != nil && !b.Policy.Decide(policy.Floor, Use(r)).Allowed:
			b.Warnings = append(b.Warnings, ui.Notef("%s is out of the session's reach; to reach it, add --connect %s", variable, r.Target()))
		}
	}
	// With no program, the policy is being shown, and is shown as for Claude Code.
	if b.Policy.Network == policy.NetworkFilter && (o.Claude != nil || o.Program == "") {
		for _, host := range append(hosts, claudeHosts...) {
			b.add(policy.Rule{Kind: policy.Host, Host: host, Source: policy.FromCore})
		}
	}
}

// checkNetwork refuses grants that clash, and says where one is wider or idler than it looks.
func (b *builder) checkNetwork(grants []policy.Rule) error {
	for _, r := range grants {
		switch addr, err := netip.ParseAddr(r.Host); {
		case r.Kind == policy.Host && err == nil && !hostname.Public(addr):
			return fmt.Errorf("--host opens only public addresses: for %s, use --connect %s", r.Host, net.JoinHostPort(r.Host, "443"))
		case r.Kind == policy.Host && b.Policy.Network != policy.NetworkFilter && (r.Source == policy.FromFlag || r.Source == policy.FromAllow):
			idle := ui.Notef("--host %s does nothing while the network mode is %s: it takes --network filter", r.Host, b.Policy.Network)
			if r.Source == policy.FromAllow && b.Policy.Network == policy.NetworkOff {
				return fmt.Errorf("%w, so use --connect %s:443", idle, r.Host)
			}
			b.Warnings = append(b.Warnings, idle)
		case b.Policy.PortOnly(r) && b.Policy.Network == policy.NetworkHTTPS:
			b.Warnings = append(b.Warnings, ui.Notef("only the port of %s can be enforced here: this opens port %d on every host", r.Target(), r.Port))
		case b.Policy.PortOnly(r):
			b.Warnings = append(b.Warnings, ui.Notef("only the port of %s can be enforced here: this opens port %d on every host, and DNS", r.Target(), r.Port))
		case r.Kind == policy.Listen && b.System == policy.Darwin:
			b.Warnings = append(b.Warnings, ui.Notef("macOS cannot keep port %d to the loopback: a server that binds every address can be reached from your network. "+
				"No other port can be bound, so tests that listen on a random one need --preset loopback", r.Port))
		case r.Port != 0 && b.Policy.PrivateNetwork():
			rules := append(slices.Clone(b.Policy.Rules), policy.Rule{Kind: policy.Connect, Port: policy.HTTPSPort})
			if slices.ContainsFunc(rules, func(other policy.Rule) bool { return other.Port == r.Port && other.Kind != r.Kind }) {
				return fmt.Errorf("port %d cannot lead both out of the session and into it", r.Port)
			}
		}
	}
	return nil
}
