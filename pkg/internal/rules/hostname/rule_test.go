package hostname

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestRuleFor(t *testing.T) {
	for _, c := range []struct {
		mode policy.Network
		host string
		port uint16
		want string
	}{
		{policy.NetworkFilter, "a.example", 443, "host a.example"},
		{policy.NetworkFilter, "203.0.113.1", 443, "host 203.0.113.1"},
		{policy.NetworkFilter, "10.0.0.1", 443, "connect 10.0.0.1:443"},
		{policy.NetworkFilter, "a.example", 22, "connect a.example:22"},
		{policy.NetworkFilter, "localhost", 443, "connect 443"},
		{policy.NetworkOff, "a.example", 443, "connect a.example:443"},
	} {
		if got := RuleFor(c.mode, c.host, c.port).String(); got != c.want {
			t.Errorf("%s, %s:%d: got %q, want %q", c.mode, c.host, c.port, got, c.want)
		}
	}
}
