package hostname

import (
	"net/netip"
	"testing"
)

var patterns = map[string]string{
	"GitHub.com.": "github.com", "*.NPMjs.org": "*.npmjs.org", "bücher.example": "xn--bcher-kva.example", "*.XN--bcher-kva.example": "*.xn--bcher-kva.example",
	"https://me:pw@a.com:8443/x?y": "a.com", "a.com/path": "a.com", "a.com:443": "a.com", "_a.b.com": "_a.b.com", "*.github.io": "*.github.io",
	"203.0.113.1": "203.0.113.1", "2001:DB8::1": "2001:db8::1", "https://[2001:db8::1]/": "2001:db8::1",
	// These are refused.
	"": "", "*": "", "*.": "", "*.com": "", "*.co.uk": "", "*.internal": "", "a*.com": "", "a.*.com": "", "*.1.2.3.4": "", "a..com": "", ".a.com": "",
	"a.com\x00.b.com": "", "a\n.com": "", "a b.com": "", "a.com:22": "", "https://": "", "a.com,b.com": "", "fe80::1%lo": "",
}

func TestPattern(t *testing.T) {
	for text, want := range patterns {
		if got, err := Pattern(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("0\x83")
	for text := range patterns {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once, err := Pattern(text); err == nil {
			if twice, err := Pattern(once); twice != once {
				t.Errorf("%q gave %q, and that %q, %v", text, once, twice, err)
			}
		}
	})
}

func TestInternalAddresses(t *testing.T) {
	for text, internal := range map[string]bool{
		"203.0.113.1": false, "2001:db8::1": false, "64:ff9b::cb00:7101": false,
		"127.0.0.2": true, "0.0.0.0": true, "10.0.0.1": true, "169.254.0.1": true, "100.64.0.1": true, "224.0.0.1": true,
		"::1": true, "fe80::1%lo": true, "fd00::1": true, "::ffff:192.168.0.1": true, "64:ff9b::a00:1": true,
	} {
		if Public(netip.MustParseAddr(text)) == internal {
			t.Errorf("%s: want %v", text, !internal)
		}
	}
}
