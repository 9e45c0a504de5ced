package proxy

import (
	"net/http"
	"strings"
	"testing"
)

func TestAPlaceholderIsSwappedOnlyAsAWholeCredential(t *testing.T) {
	secrets := []Secret{{Source: "token", Placeholder: "P", Value: "T"}, {Source: "login", Placeholder: "Q", Username: "me", Value: "pw"}}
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
	} {
		header := http.Header{c.name: {c.sent}}
		used := swap(header, secrets)
		if got := header.Get(c.name); (c.want == "" && (got != c.sent || len(used) > 0)) || (c.want != "" && (got != c.want || len(used) != 1)) {
			t.Errorf("%s: %s became %s, by %v", c.name, c.sent, got, used)
		}
	}
}

func FuzzSwap(f *testing.F) {
	f.Add("Bearer placeholder")
	f.Add(basic("user", "placeholder"))
	f.Fuzz(func(t *testing.T, text string) {
		header := http.Header{"Authorization": {text}}
		used := swap(header, []Secret{{Placeholder: "placeholder", Value: "value"}})
		basicScheme := len(text) > 6 && strings.EqualFold(text[:6], "Basic ")
		if changed := header.Get("Authorization") != text; changed != (len(used) > 0) || (changed && !basicScheme && !strings.HasSuffix(text, "placeholder")) {
			t.Errorf("%q became %q", text, header)
		}
	})
}
