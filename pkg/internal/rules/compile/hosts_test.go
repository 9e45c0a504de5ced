package compile

import (
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

func TestTheRuleForAnAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:secret@A.example/path": "host a.example",
		"*.a.example":                      "host *.a.example",
		"http://a.example":                 "connect a.example:80",
		"wss://a.example:8443":             "connect a.example:8443",
		"https://10.0.0.1":                 "connect 10.0.0.1:443",
		"http://[::1]:4873":                "connect 4873",
		"*":                                "",
		"*.com":                            "",
		"localhost":                        "",
		"https://${UNSET}/":                "",
		"http://0.0.0.0/":                  "",
		"file:///mirror":                   "",
		"http://169.254.169.254":           "",
		"http://metadata.google.internal":  "",
	} {
		if r, ok := ruleForAddress(address); ok != (want != "") || (ok && r.String() != want) {
			t.Errorf("%s gives %q, %t; want %q", address, r, ok, want)
		}
	}
}

func TestOnAMacAMirrorsPortOpensOnlyInTheProxy(t *testing.T) {
	m := machine(t, policy.Darwin, "app")
	m.Env = append(m.Env, "PIP_INDEX_URL=http://mirror.example:8081/simple")
	built, err := Build(m, Options{})
	must(t, err)
	for host, want := range map[string]bool{"mirror.example": true, "other.example": false} {
		if d := built.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpConnect, Host: host, Port: 8081}); d.Allowed != want {
			t.Errorf("%s: %s", host, d.Reason)
		}
	}
	profile, err := seatbelt.Render(&built.Policy, policy.Command, "")
	must(t, err)
	if strings.Contains(profile, ":8081") || strings.Contains(profile, "mDNSResponder") {
		t.Errorf("the profile opens the port or DNS:\n%s", profile)
	}
}

func TestSettingsOpenNoHostThatAnAgentsSandboxRefuses(t *testing.T) {
	m := machine(t, policy.Linux, "app")
	m.Env = append(m.Env, "GOPROXY=https://mirror.example")
	hosts := []string{"mirror.example", "a.wild.example", "bad.wild.example", "pypi.org", "nodejs.org"}
	for want, limits := range map[string]*agent.Limits{
		strings.Join(hosts, " "):  nil,
		"mirror.example pypi.org": {DeniedHosts: []string{"bad.wild.example", "nodejs.org"}},
		"nodejs.org":              {Filtered: true, AllowedHosts: []string{"nodejs.org"}},
		"":                        {Filtered: true},
	} {
		needs := agent.Needs{Limits: limits, Servers: agent.ServersAt("settings", "*.wild.example")}
		built, err := Build(m, Options{Agent: &agent.Invocation{Spec: registry.Named("codex"), Needs: needs}})
		must(t, err)
		open := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
			return !built.Policy.Decide(policy.Command, policy.Action{Op: policy.OpConnect, Host: host, Port: policy.HTTPSPort}).Allowed
		})
		if got := strings.Join(open, " "); got != want {
			t.Errorf("with %+v the session reaches %q, want %q", limits, got, want)
		}
	}
}
