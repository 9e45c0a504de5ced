package sysfiles

import (
	"slices"
	"strings"
	"testing"
)

func FuzzIncludes(f *testing.F) {
	const config = "# Include no\n  include=a/*.conf \"b c\" # d\nIncluded e\nInclude\tf"
	if got := includes(config); !slices.Equal(got, []string{"a/*.conf", "b c", "f"}) {
		f.Errorf("got %q", got)
	}
	f.Add(config)
	f.Fuzz(func(t *testing.T, config string) {
		for _, pattern := range includes(config) {
			if pattern == "" || !strings.Contains(config, pattern) {
				t.Errorf("%q gave %q", config, pattern)
			}
		}
	})
}

func FuzzResolver(f *testing.F) {
	const kept = "search a.example\nnameserver 2001:db8::53\nnameserver 169.254.1.1\n"
	if got := withoutLinkLocal(kept + "nameserver fe80::53%2"); got != kept+"nameserver 127.0.0.1\n" {
		f.Errorf("got %q", got)
	}
	f.Add(kept + "nameserver\tfe80::53%eth0 # router\n")
	f.Fuzz(func(t *testing.T, config string) {
		if once := withoutLinkLocal(config); withoutLinkLocal(once) != once {
			t.Errorf("%q still has a link-local server", once)
		}
	})
}
