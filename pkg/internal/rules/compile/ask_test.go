package compile

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// What nd7 prints as a target must be what --connect takes.
func FuzzConnect(f *testing.F) {
	for _, seed := range []string{"5432", ":80", "[::1]:22", "[2001:db8::1]:22", "Bücher.example.:22", "./socket", "0", "http://a", "0\xbc:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		first, err := Parse(policy.Connect, value)
		if err != nil {
			return
		}
		if second, err := Parse(policy.Connect, first.Target()); err != nil || second != first {
			t.Errorf("%q gave %+v, and that %+v, %v", value, first, second, err)
		}
	})
}
