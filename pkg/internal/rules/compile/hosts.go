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
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/internal/rules/mirror"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// FilterPreset is the preset that makes filter the network mode.
const FilterPreset = "filter"

// filterByDefault sets that mode, unless the user has chosen one or the back end cannot filter.
func (b *builder) filterByDefault() {
	if b.options.Network == "" && b.backend().Kind != backend.LandlockOnly {
		b.Policy.Network = policy.NetworkFilter
	}
}

// settingsHosts opens the hosts that the user's own settings name. It reads no file that the session can write.
func (b *builder) settingsHosts() {
	if b.Policy.Network != policy.NetworkFilter || !slices.Contains(b.Policy.Presets, FilterPreset) {
		return
	}
	servers := slices.DeleteFunc(append(b.mirrors(), b.needs.Servers...), func(s agent.Server) bool {
		return filepath.IsAbs(s.From) && b.SessionControls(&b.Policy, s.From)
	})
	saved, _ := b.savedServers()
	for _, s := range append(servers, saved...) {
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
			if file.Syntax != redact.Shell {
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

var variableUse = lazy.Regexp(`\$\{(\w+)(?::?-([^{}]*))?\}`)

// expand replaces ${NAME} and ${NAME:-DEFAULT}, as npm and the agents do. One that has no value stays.
func (b *builder) expand(text string) string {
	return variableUse().ReplaceAllStringFunc(text, func(use string) string {
		m := variableUse().FindStringSubmatch(use)
		return cmp.Or(b.needs.Env.Get(m[1]), b.Machine.Env.Get(m[1]), m[2], use)
	})
}

// SavedServers are the servers in an agent's state file. Sessions write that file too, so a ledger says which are the user's.
type SavedServers struct {
	ledger.Ledger
	read func() []agent.Server
}

// Entries returns the servers as they are now, in the ledger's form.
func (s SavedServers) Entries() (entries []string) {
	for _, server := range s.read() {
		entries = append(entries, ledgerEntry(server))
	}
	return entries
}

func ledgerEntry(s agent.Server) string { return s.Project + "\x00" + s.Address + s.Definition }

// findSavedServers holds in every network mode, since any session can write what a later one reads.
func (b *builder) findSavedServers() {
	if files := b.stateOwner().Files(b.AgentHost()); files.Servers != nil {
		b.SavedServers = &SavedServers{ledger.For(b.StateDir(), b.Real(cmp.Or(files.StateFile, files.Dir))), files.Servers}
	}
}

// savedServers returns those that the agent uses in this project: the user's, and those that a session may have saved.
func (b *builder) savedServers() (users, others []agent.Server) {
	if b.SavedServers == nil || b.options.Agent == nil {
		return nil, nil
	}
	servers, project := b.SavedServers.read(), b.agentProject()
	isUsers := b.SavedServers.Users()
	for _, s := range servers {
		switch {
		case s.Project != "" && !project.Has(s.Project):
		case isUsers(ledgerEntry(s)):
			users = append(users, s)
		default:
			others = append(others, s)
		}
	}
	return users, others
}
