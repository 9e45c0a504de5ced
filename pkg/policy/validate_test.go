package policy

import (
	"strings"
	"testing"
)

func TestValidateRule(t *testing.T) {
	for _, c := range []struct {
		rule Rule
		// want is part of the error, or "" if the rule is valid.
		want string
	}{
		// Released versions have written rules of all these shapes to session records.
		{Rule{Kind: Write, Path: "/a", Make: true}, ""},
		{Rule{Kind: Write, Path: "/a", Prefix: true}, ""},
		{Rule{Kind: Hide, Path: "/a", Make: true}, ""},
		{Rule{Kind: Seal, Path: "/a", Make: true}, ""},
		{Rule{Kind: Protect, Path: "/a", Make: true}, ""},
		{Rule{Kind: Private, Path: "/a", Make: true}, ""},
		{Rule{Kind: Freeze, Path: "/a"}, ""},
		{Rule{Kind: Read, Path: "/a"}, ""},
		{Rule{Kind: Exec, Path: "/a"}, ""},
		{Rule{Kind: Connect, Path: "/a"}, ""},
		{Rule{Kind: Connect, Port: 80}, ""},
		{Rule{Kind: Connect, Host: "2001:db8::1", Port: 80}, ""},
		{Rule{Kind: Listen, Port: 80}, ""},
		{Rule{Kind: Host, Host: "intranet"}, ""},
		{Rule{Kind: Host, Host: "*.example.com"}, ""},
		{Rule{Kind: Service, Service: "com.example.a"}, ""},
		{Rule{Kind: Feature, Feature: Terminals}, ""},

		{Rule{Kind: Host, Host: "*"}, "every host"},
		{Rule{Kind: Host, Host: "*."}, "every host"},
		{Rule{Kind: Host, Host: "*.*"}, "every host"},
		{Rule{Kind: Host, Host: "*m"}, "invalid wildcard"},
		{Rule{Kind: Host, Host: "*.com"}, "invalid wildcard"},
		{Rule{Kind: Host, Host: "*.com."}, "invalid wildcard"},
		{Rule{Kind: Host, Host: "*example.com"}, "invalid wildcard"},
		{Rule{Kind: Host, Host: "a.*.example.com"}, "invalid wildcard"},
		{Rule{Kind: Connect, Host: "*", Port: 22}, "only a host rule"},

		{Rule{Kind: Host, Host: "example.com", Port: 22}, "field Port"},
		{Rule{Kind: Write, Path: "/a", Port: 22}, "field Port"},
		{Rule{Kind: Listen, Port: 80, Host: "example.com"}, "field Host"},
		{Rule{Kind: Connect, Path: "/a", Host: "example.com"}, "field Host"},
		{Rule{Kind: Connect, Path: "/a", Port: 80}, "field Path"},
		{Rule{Kind: Feature, Feature: Terminals, Path: "/a"}, "field Path"},
		{Rule{Kind: Read, Path: "/a", Make: true}, "field Make"},
		{Rule{Kind: Hide, Path: "/a", Service: "com.example.a"}, "field Service"},
		{Rule{Kind: Service, Service: "com.example.a", Feature: Loopback}, "field Feature"},
	} {
		system := Linux
		if c.rule.Prefix {
			system = Darwin
		}
		policies := []*Policy{sample(system, []Rule{c.rule})}
		if c.rule.Widens() {
			policies = append(policies, sample(system, nil, c.rule))
		}
		for _, p := range policies {
			err := p.Validate()
			if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
				t.Errorf("%#v: got %v, want %q", c.rule, err, c.want)
			}
		}
	}
}
