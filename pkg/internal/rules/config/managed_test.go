package config

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func FuzzParseManaged(f *testing.F) {
	f.Add("hide: [~/a]\nexec: []\nnetwork: https\nallow:\n  host: [a.example]\n  listen: any\n  project: ~/src\n")
	f.Add("allow:\n")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseManaged([]byte(text))
		if err != nil {
			return
		}
		if _, limited := d.Allow[grant.Host]; limited && d.Network == policy.NetworkHTTPS {
			t.Errorf("%q limits the hosts, and opens them all", text)
		}
		for _, g := range d.Layer.Grants {
			if g.Kind.Spec().Op != "" && g.Kind != grant.Exec {
				t.Errorf("%q grants %s", text, g)
			}
		}
	})
}
