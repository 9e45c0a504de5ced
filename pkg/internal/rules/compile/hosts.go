package compile

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/rules/mirror"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// FilterPreset is the preset that makes filter the network mode.
const FilterPreset = "filter"

// filterByDefault sets that mode, unless the user or the managed policy has chosen one, or the back end cannot filter.
func (b *builder) filterByDefault() {
	if b.options.Network == "" && b.Policy.Network == policy.NetworkHTTPS && b.backend().Kind != backend.LandlockOnly {
		b.Policy.Network = policy.NetworkFilter
	}
}

// settingsHosts opens the hosts that the user's own settings name. It reads no file that the session can write.
func (b *builder) settingsHosts() {
	if b.Policy.Network != policy.NetworkFilter || !slices.Contains(b.Policy.Presets, FilterPreset) {
		return
	}
	servers := slices.DeleteFunc(slices.Concat(b.mirrors(), b.needs.Servers, b.savedServers()), func(s agent.Server) bool {
		return filepath.IsAbs(s.From) && b.SessionControls(&b.Policy, s.From)
	})
	for _, s := range servers {
		r, ok := ruleForAddress(b.expand(s.Address))
		r.Source = policy.Source(ui.Escape(ui.Tilde(s.From, b.Home)))
		if ok && b.withinLimits(r) {
			b.openServer(r)
		}
	}
}

// openServer adds the rule for a server, unless the session reaches it already or has another use for its port.
func (b *builder) openServer(r policy.Rule) {
	listens := slices.ContainsFunc(b.Policy.Rules, func(other policy.Rule) bool { return other.Kind == policy.Listen && other.Port == r.Port })
	switch {
	case b.Policy.Decide(policy.Floor, grant.Action(r)).Rule.Target() == r.Target():
	case listens && b.backend().PrivateNetwork:
		b.Warnings = append(b.Warnings, ui.Notef("the session cannot reach %s, which %s names, because --listen has that port", r.Target(), r.Source))
	default:
		b.add(r)
	}
}

// ruleForAddress returns the narrowest rule that lets a URL, a name or *.suffix through the filter.
func ruleForAddress(address string) (r policy.Rule, ok bool) {
	if !strings.Contains(address, "://") {
		patterns := allowedPatterns([]string{address})
		return policy.Rule{Kind: policy.Host, Host: cmp.Or(patterns...)}, len(patterns) > 0
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Host == "0.0.0.0" { // That is how Maven's settings block a repository.
		return r, false
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}[u.Scheme])
	r, err = grant.Grant{Kind: grant.Connect, Value: net.JoinHostPort(u.Hostname(), port)}.Rule()
	if err != nil || hostname.Metadata(r.Host) {
		return r, false
	}
	r = hostname.RuleFor(policy.NetworkFilter, r.Host, r.Port)
	r.Proxied = r.Kind == policy.Connect && r.Host != ""
	return r, true
}

// mirrors returns the servers in the variables and the files of the presets that have mirrors.
func (b *builder) mirrors() (servers []agent.Server) {
	read := func(file string) {
		servers = append(servers, agent.ServersAt(file, mirror.URLs(b.expand(agent.SettingsText(file)))...)...)
	}
	env := b.Machine.Env.WithAll(b.needs.Env)
	for _, p := range preset.All() {
		if p.Mirrors == nil || !slices.Contains(b.Policy.Presets, p.Name) {
			continue
		}
		for _, file := range b.settingsOf(p) {
			if file.Syntax != redact.Shell && (!file.found || b.untouched(file.Path)) {
				read(file.Path)
			}
		}
		for _, pattern := range p.Mirrors {
			if filepath.IsAbs(pattern) {
				read(pattern)
			}
			for _, entry := range env {
				name, value, _ := strings.Cut(entry, "=")
				if matches, _ := path.Match(pattern, strings.ToUpper(name)); matches { // The presets' patterns are valid.
					servers = append(servers, agent.ServersAt(name, mirror.URLs(value)...)...)
				}
			}
		}
	}
	return servers
}
