package control

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// URLs returns the addresses at which the user reaches the server of a Listen rule. A session that shares the user's loopback has none.
func URLs(r *session.Record, rule policy.Rule) (urls []string) {
	for _, outside := range slices.Sorted(maps.Keys(r.Ports)) {
		if rule.Kind == policy.Listen && r.Ports[outside] == rule.Port && (rule.Outside == 0 || rule.Outside == outside) {
			urls = append(urls, fmt.Sprintf("http://localhost:%d", outside))
		}
	}
	return urls
}

// MovedPorts names the address for each of some rules whose own port nd7 could not take.
func MovedPorts(r *session.Record, rules []policy.Rule) (notes []ui.Note) {
	for _, rule := range rules {
		if urls := URLs(r, rule); len(urls) > 0 && rule.Outside == 0 && r.Ports[rule.Port] != rule.Port {
			notes = append(notes, ui.Notef("port %d is not free on this machine, so the session's server on it is at %s", rule.Port, urls[0]))
		}
	}
	return notes
}
