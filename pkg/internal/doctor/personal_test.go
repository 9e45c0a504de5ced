package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func TestPersonalNamesAreHiddenInEverySpelling(t *testing.T) {
	const home = "/Users/Zo\u00eb O'Neil"
	hide := personal{
		homes: []string{home}, paths: []string{home, home + "/acme/acme shop", "/Volumes/a/日本", "/opt/homebrew/bin"},
		words: []string{"zoe", "Zoes-Mac.local", "Zoes-Mac", "root", ""},
	}.hider()
	for text, want := range map[string]string{
		"open " + home + "/.nd7: no":                      "open ~/.nd7: no",
		home + " is not root's":                           "/Users/… is not root's",
		shellword.Join("chmod", home+"/.nd7"):             "chmod '~/.nd7'",
		"/System/Volumes/Data/USERS/zoe\u0308 o'neil/a.c": "/System/Volumes/Data/USERS/…/….c",
		"~/acme/acme shop/.claude and /Volumes/a/日本":      "~/…/…/.claude and /Volumes/…/…",
		"file:///Users/Zo%C3%AB%20O%27Neil/x":             "file:///Users/…/x",
		"/private/var/folders/x1/ab_c0000gn/T/f":          "/private/var/folders/…/T/f",
		"zoe zoe zoe@zoes-mac.local, zoe_old":             "… … …@…, …_old",
		"an ACL lets user:bob change /opt/homebrew/bin":   "an ACL lets user:… change /opt/homebrew/bin",
		"a root-owned /absent zoetrope":                   "a root-owned /absent zoetrope",
	} {
		if got := hide(ui.Escape(text)); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func FuzzNoQuotingKeepsAName(f *testing.F) {
	for _, seed := range []string{`'"\`, "\xe9\n\x1b", "e\u0301 \u202e", "$1(?"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, odd string) {
		if len(odd) > 255 {
			return // No name is that long.
		}
		path := "/srv/zq" + strings.ReplaceAll(odd, "/", "") + "zq"
		hide := personal{paths: []string{path}}.hider()
		for _, text := range []string{path, shellword.Join(path), fmt.Sprintf("%q", path), fmt.Sprintf("%q", shellword.Join(path))} {
			if got := hide(ui.Escape(text)); strings.Contains(got, "zq") {
				t.Errorf("%q became %q", text, got)
			}
		}
	})
}
