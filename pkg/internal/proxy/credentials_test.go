package proxy

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestAPlaceholderIsSwappedOnlyAsAWholeCredential(t *testing.T) {
	secrets := []Secret{{Source: "token", Placeholder: "P", Value: "T"}, {Source: "login", Placeholder: "Q", Username: "me", Value: "pw"},
		{Source: "named", Placeholder: "N", Value: "V", Header: "X-Vendor"}, {Source: "key", Placeholder: "K", Value: "never", Signs: true}}
	for _, c := range []struct{ name, sent, want string }{
		{"Authorization", "Bearer P", "Bearer T"},
		{"Authorization", "token P", "token T"},
		{"Authorization", "P", "T"},
		{"Authorization", basic("user", "P"), basic("user", "T")},
		{"Authorization", basic("P", ""), basic("T", "")},
		{"Authorization", basic("nd7", "Q"), basic("me", "pw")},
		{"Authorization", "Bearer Q", basic("me", "pw")},
		{"X-Api-Key", "P", "T"},
		{"Private-Token", "P", "T"},
		{"Authorization", "Bearer xP", ""},
		{"Authorization", `Digest username="P"`, ""},
		{"Authorization", basic("user", "other"), ""},
		{"X-Api-Key", "name P", ""},
		{"User-Agent", "P", ""},
		{"X-Amz-Meta-Token", "P", ""},
		{"Cookie", "P", ""},
		{"X-Vendor", "N", "V"},
		{"X-Vendor", "Key N", "Key V"},
		{"X-Vendor", "P", ""},
		{"X-Api-Key", "K", ""},
		{"Authorization", "Bearer K", ""},
	} {
		if got := swapped(c.name, c.sent, secrets...); got != c.want {
			t.Errorf("%s: %s became %q", c.name, c.sent, got)
		}
	}
}

// swapped returns what a header becomes, or "" if it has no placeholder.
func swapped(name, text string, secrets ...Secret) string {
	for _, c := range credentialsOf(&http.Request{Header: http.Header{name: {text}}, URL: &url.URL{}}, secrets) {
		if c.secret != nil {
			return c.swapped
		}
	}
	return ""
}

func FuzzSwap(f *testing.F) {
	f.Add("Bearer placeholder")
	f.Add(basic("user", "placeholder"))
	f.Fuzz(func(t *testing.T, text string) {
		got := swapped("Authorization", text, Secret{Placeholder: "placeholder", Value: "value"})
		basicScheme := len(text) > 6 && strings.EqualFold(text[:6], "Basic ")
		if got != "" && !basicScheme && !strings.HasSuffix(text, "placeholder") {
			t.Errorf("%q became %q", text, got)
		}
	})
}
