package fnmatch

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var examples = []struct{ pattern, matches, others string }{
	{"*.pem", "a.pem .pem .a.pem é.pem", "a.pem~ apem a.PEM"},
	{"id_?sa", "id_rsa id_ésa", "id_sa id_ecdsa"},
	{"{*.env,.env.*}", ".env a.env .env.b", ".envrc env"},
	{"a{,.{b,c}}", "a a.b a.c", "a. a.d"},
	{"k[0-9a_-]", "k1 ka k_ k-", "kb k k12"},
	{`\*.a\[1]`, "*.a[1]", "b.a[1] *.a1"},
	{"a,b}+(|)^$", "a,b}+(|)^$", "a b"},
}

func TestMatch(t *testing.T) {
	for _, c := range examples {
		p := Must(c.pattern)
		re := regexp.MustCompilePOSIX("^" + p.Regexp + "$")
		for want, names := range map[bool]string{true: c.matches, false: c.others} {
			for name := range strings.FieldsSeq(names) {
				if p.Match(name) != want || re.MatchString(name) != want {
					t.Errorf("%s on %s: Match says %v and %s says %v", c.pattern, name, p.Match(name), re, re.MatchString(name))
				}
			}
		}
	}
}

func TestABrokenPatternIsRefused(t *testing.T) {
	for pattern, cause := range map[string]string{
		"[a": "not closed", "[]": "empty", "{a,b": "not closed", `a\`: "ends in", "{a/b,c}": "has a /",
		"[!a]": "other members", "[z-a]": "other members", "[A-z]": "other members", "[é]": "other members",
		strings.Repeat("{a,b}", 40): "more than",
	} {
		if _, err := Parse(pattern); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", pattern, err, cause)
		}
	}
}

func FuzzThePatternAgreesWithItsRegexp(f *testing.F) {
	for _, c := range examples {
		f.Add(c.pattern, strings.Fields(c.matches)[0])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(name) || strings.ContainsAny(pattern+name, "\n\ufffd") || strings.Contains(name, "/") || len(pattern) > 200 {
			return
		}
		if !Must(Quote(name)).Match(name) {
			t.Errorf("%q does not match itself once it is quoted", name)
		}
		p, err := Parse(pattern)
		if err != nil {
			return
		}
		matched := p.Match(name)
		if matched && !p.MayMatchIn("#"+name+"#") {
			t.Errorf("the quick test of %q misses %q", pattern, name)
		}
		// The regular expression lets a ? stand for a run of characters outside ASCII.
		exact := !strings.Contains(pattern, "?") || !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' })
		if byRegexp := regexp.MustCompilePOSIX("^" + p.Regexp + "$").MatchString(name); byRegexp != matched && (exact || matched) {
			t.Errorf("%q on %q: Match says %v, and %q does not", pattern, name, matched, p.Regexp)
		}
	})
}
