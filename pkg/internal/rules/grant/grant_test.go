package grant

import (
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestEveryLiveKindCanBeDescribed(t *testing.T) {
	for _, s := range Specs {
		if strings.Count(s.Usage, "`") != 2 || (s.Verb == "") != (s.Reach == StartOnly) {
			t.Errorf("the row of %s is incomplete: %+v", s.Kind, s)
		}
	}
}

func TestAPresetsRulesBecomeOneGrant(t *testing.T) {
	got := FromRules(
		policy.Rule{Kind: policy.Read, Path: "/a", Source: policy.FromPreset("gh")},
		policy.Rule{Kind: policy.Host, Host: "github.com", Source: policy.FromPreset("gh")},
		policy.Rule{Kind: policy.Connect, Port: 80, Source: policy.FromAllow})
	if want := []Grant{{Preset, "gh"}, {Connect, "80"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// What nd7 prints as a target must be what the flag takes.
func FuzzRule(f *testing.F) {
	for _, seed := range []string{"5432", ":80", "[::1]:22", "[2001:db8::1]:22", "Bücher.example.:22", "./socket", "0", "http://a", "0\xbc:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, kind := range []Kind{Connect, Listen} {
			first, err := Grant{kind, value}.Rule()
			if err != nil {
				continue
			}
			second, err := FromRules(first)[0].Rule()
			if err != nil || second != first {
				t.Errorf("--%s %q gave %+v, and that %+v, %v", kind, value, first, second, err)
			}
		}
	})
}
