package gnupg

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestPathsAreUnescaped(t *testing.T) {
	got, err := parsePaths("homedir:/a%3ab\nagent-socket:/full\nagent-extra-socket:/extra\n")
	if want := (Paths{Home: "/a:b", ExtraSocket: "/extra"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzPaths(f *testing.F) {
	f.Add("homedir:/a%3ab\nagent-extra-socket:/extra\n")
	f.Add("homedir:/a\nagent-socket:/full\n")
	f.Fuzz(func(t *testing.T, listing string) {
		if p, err := parsePaths(listing); err == nil && (!filepath.IsAbs(p.Home) || !filepath.IsAbs(p.ExtraSocket)) {
			t.Errorf("%q gave %+v", listing, p)
		}
	})
}

func FuzzOptions(f *testing.F) {
	f.Add("passphrase made-up\n default-key ABC\n# local-user x")
	f.Fuzz(func(t *testing.T, users string) {
		for line := range strings.Lines(strings.TrimPrefix(options(users), readOnlyOptions)) {
			if !slices.Contains(keptOptions, strings.Fields(line)[0]) {
				t.Errorf("%q kept %q", users, line)
			}
		}
	})
}
