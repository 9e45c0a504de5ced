package compile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// hosts puts the session behind the filter. The agent's API is added to that later, as for any filter.
func (t *translation) hosts() error {
	allowed, denied := allowedPatterns(t.limits.AllowedHosts), deniedPatterns(t.limits.DeniedHosts)
	filtered := t.limits.Filtered && !slices.Contains(t.limits.AllowedHosts, "*")
	switch {
	case !filtered && len(denied) == 0, t.Policy.Network == policy.NetworkOff:
		return nil
	case t.options.Network == policy.NetworkHTTPS:
		t.kept = append(t.kept, "hosts: not limited, since you have chosen the network mode https")
		return nil
	case t.Policy.Reduced:
		return t.cannot("limits the hosts that commands reach", "--reduced can limit only ports", "--network https")
	case t.options.Network == policy.NetworkFilter, t.Policy.Network == policy.NetworkFilter && !filtered:
		// The filter that is in force gains no host.
		t.remove(func(r policy.Rule) bool {
			refused := (filtered && !anyCovers(allowed, r.Host)) || anyCovers(denied, r.Host)
			return r.Kind == policy.Host && t.implicit(r) && refused
		})
		t.kept = append(t.kept, "hosts: of the presets' hosts, only those that it allows (--host NAME)")
		return nil
	}
	allowed = slices.DeleteFunc(allowed, func(host string) bool { return anyCovers(denied, host) })
	for _, host := range denied {
		if filtered && !anyCovers(allowed, host) {
			continue
		}
		if err := t.cannot("refuses "+host+" and allows the hosts around it", "its filter only lists what is allowed", "--network filter, with --host NAME for each host that you need"); err != nil {
			return err
		}
	}
	t.Policy.Network = policy.NetworkFilter
	t.remove(func(r policy.Rule) bool { return r.Kind == policy.Host && t.implicit(r) })
	for _, host := range allowed {
		t.add(policy.Rule{Kind: policy.Host, Host: host, Source: FromAgentSandbox})
	}
	for _, p := range preset.All() {
		for _, host := range p.Host {
			if t.named(p.Name) && slices.Contains(t.Policy.Presets, p.Name) {
				t.add(policy.Rule{Kind: policy.Host, Host: host, Source: policy.FromPreset(p.Name)})
			}
		}
	}
	t.list("hosts", append([]string{"only the agent's API"}, allowed...), "--host NAME, or --network https")
	return nil
}

// withinLimits reports whether the agent's own sandbox would let commands reach all that a rule opens.
// Where that sandbox has a list of hosts, the list is in force already.
func (b *builder) withinLimits(r policy.Rule) bool {
	l := b.needs.Limits
	if l == nil {
		return true
	}
	overlaps := func(denied string) bool { return policy.MatchHost(denied, r.Host) || policy.MatchHost(r.Host, denied) }
	unlisted := !l.Filtered || slices.Contains(l.AllowedHosts, "*")
	return unlisted && r.Host != "" && !slices.ContainsFunc(deniedPatterns(l.DeniedHosts), overlaps)
}

// allowedPatterns leaves out what no host rule can hold, such as a private address. The filter refuses those anyway.
func allowedPatterns(entries []string) (patterns []string) {
	for _, entry := range entries {
		pattern, err := hostname.Pattern(entry)
		addr, notAddress := netip.ParseAddr(pattern)
		if err == nil && pattern != "localhost" && (notAddress != nil || hostname.Public(addr)) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// deniedPatterns keeps an entry that no host rule can hold, such as *.com, as it is written.
func deniedPatterns(entries []string) (patterns []string) {
	for _, entry := range entries {
		pattern, _ := hostname.Pattern(entry)
		patterns = append(patterns, cmp.Or(pattern, strings.ToLower(entry)))
	}
	return patterns
}

// anyCovers reports whether some pattern matches every host that another does.
func anyCovers(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return policy.MatchHost(pattern, host) })
}
