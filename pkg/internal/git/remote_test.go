package git

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:pw@Host.example:8443/a/b.git": "{https://me:pw@Host.example:8443/ host.example a/b.git false} true",
		"git@host:a/b":             "{git@host: host a/b true} true",
		"host:/a":                  "{host:/ host a true} true",
		"git+ssh://git@[::1]:22/a": "{git+ssh://git@[::1]:22/ ::1 a true} true",
		"https://evil/x@host/a":    "{https://evil/ evil x@host/a false} true",
		"file:///a":                "{   false} false",
		"./a:b":                    "{   false} false",
	} {
		if got := fmt.Sprint(ParseURL(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// FuzzOverHTTPS requires that no remote's URL makes a config that does not parse, or one that leads elsewhere.
func FuzzOverHTTPS(f *testing.F) {
	f.Add("ssh://me@host:2/a\"b", "https://host/")
	f.Fuzz(func(t *testing.T, url, prefix string) {
		if u, ok := ParseURL(url); ok && u.Prefix+u.Path != url {
			t.Errorf("%q is %v", url, u)
		}
		if strings.Contains(url+prefix, "\x00") { // No config has that.
			return
		}
		text := Rewrites{{url, insteadOf, prefix}}.OverHTTPS(map[string]string{"host": "site"}, []Remote{{URL: url}})
		config, err := parseConfig([]byte(text))
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		for k := range config.values {
			if k.kind != "url" || k.variable != insteadOf || !strings.HasPrefix(k.name, "https://site/") {
				t.Errorf("the config has %s", k)
			}
		}
	})
}
