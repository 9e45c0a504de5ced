package redact

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// maxValue bounds the search for a value's end.
const maxValue = 16 << 10

const (
	schemePattern = `(?i:(?:[\w-]+: *)?(?:bearer|basic|token) +)`
	restOfKey     = `(?:` + moreLines + `(?: [A-Z ]+-----)?\n?)?`
)

var (
	// scheme matches what an HTTP header has before its credential.
	scheme = lazy.Regexp(`^` + schemePattern)
	// quoted matches a string. Only a key in base64, or a string in three quotes, goes on over several lines.
	quoted = lazy.Regexp(`^(?:"""((?s:.*?))"""|'''((?s:.*?))'''|"((?:[^"\\\n]|\\.)*` + restOfKey + `)"|\$?'((?:[^'\n]|''|'\\''|'"'"')*` + restOfKey + `)')`)
	// restOfLine matches a YAML block, or else a line with those that a backslash adds.
	restOfLine = lazy.Regexp(`^(?:[|>][+-]?` + moreLines + `(?m:\r?$)|(?:\\\r?\n|\\.|[^\r\n])*)`)
	comment    = lazy.Regexp(`[ \t]+[#;]`)
	// word matches a value among others. It ends where a shell, a list or a string around it would end it.
	word     = lazy.Regexp(`^` + schemePattern + `?(?:\$\{[^{}\s"']*\}|\\[^"'\n]|[^\s"'\\;&|<>(),}\]])*(?:[,}\]][\w+/=!@#%^*.-]+)*`)
	anchor   = lazy.Regexp(`^&[\w-]+ +`)
	cdata    = lazy.Regexp(`^\s*<!\[CDATA\[((?s:.*?))\]\]>`)
	dangling = lazy.Regexp(`^\$\{([A-Z_][A-Z0-9_]*)\}$`)
	// reference matches a variable or a template. A password can have a dollar sign, so outside code a variable has one case.
	reference     = lazy.Regexp(`\$\{[^}]*\}?|\{\{.*\}\}|%[A-Z_]{3,}%|\$([A-Z_][A-Z0-9_]*|[a-z_]+|\d)\b`)
	codeReference = lazy.Regexp(`\$\{[^}]*\}?|\$[\w.]+(\[[^\]]*\])?`)
	// aroundReferences matches what a value can have beside its references, and still hold no secret.
	aroundReferences = lazy.Regexp(`^(?:` + schemePattern + `|[\w-]+:|/.*)?\W*$`)
)

func startsWithQuote(text string) bool { return hasAny(text, strings.HasPrefix, `"`, "'") }

func (s *search) rest(at int) string { return s.text[at:min(len(s.text), at+maxValue)] }

// readValue finds the end of a value. It takes the rest of the line only for a setting that has the line to itself.
func (s *search) readValue(a assignment, c context, wholeLine bool) assignment {
	a.start += len(anchor().FindString(s.rest(a.start)))
	rest := s.rest(a.start)
	a.end = a.start
	if c.quote != 0 && strings.HasPrefix(rest, string(c.quote)) { // The string around the name ends here.
		return a
	}
	if c.quote == '"' && strings.HasPrefix(rest, `\"`) {
		a.start += len(`\"`)
		return s.readUpTo(a, "\\\"\n")
	}
	if m := quoted().FindStringSubmatchIndex(rest); m != nil && (c.quote == 0 || strings.IndexByte(rest[:m[1]], c.quote) < 0) {
		m = m[2:]
		for m[0] < 0 { // Each kind of quote has its own group.
			m = m[2:]
		}
		a.quote = rest[m[1]]
		a.start, a.end = a.start+m[0], a.start+m[1]
		return a
	}
	if !wholeLine {
		a.end += len(word().FindString(rest))
		return a
	}
	line := restOfLine().FindString(rest)
	if at := comment().FindStringIndex(line); at != nil {
		line = line[:at[0]]
	}
	if name, isAlias := strings.CutPrefix(line, "*"); !isAlias || !strings.Contains(s.text, "&"+name) {
		a.end += len(strings.TrimRight(line, " \t\r"))
	}
	return a
}

// readElement finds the text of an XML element, without the space around it.
func (s *search) readElement(a assignment) assignment {
	if m := cdata().FindStringSubmatchIndex(s.rest(a.start)); m != nil {
		a.start, a.end = a.start+m[2], a.start+m[3]
		return a
	}
	a.start += len(s.rest(a.start)) - len(strings.TrimLeft(s.rest(a.start), " \t\r\n"))
	a = s.readUpTo(a, "<")
	if !strings.HasPrefix(s.text[a.end:], "</") { // It has other elements in it, or is a word of prose.
		a.end = a.start
	}
	a.end = a.start + len(strings.TrimSpace(s.text[a.start:a.end]))
	a.quote = '>'
	return a
}

func (s *search) readUpTo(a assignment, stops string) assignment {
	a.end = a.start + max(0, strings.IndexAny(s.rest(a.start), stops))
	return a
}

// refers reports whether a value only says where its secret comes from: a command, a variable or a template.
func (s *search) refers(value string) bool {
	if strings.Contains(value, "$(") || strings.HasPrefix(value, "`") || (s.syntax == Shell && strings.HasSuffix(value, "$")) {
		return true
	}
	pattern := reference()
	if s.syntax != Data {
		pattern = codeReference()
	}
	rest := pattern.ReplaceAllString(value, "")
	return rest != value && aroundReferences().MatchString(rest)
}

// dangles reports whether a setting refers to a variable that the session lacks. Yarn would fail on that,
// and pnpm would ignore the whole file.
func (s *search) dangles(value string) bool {
	m := dangling().FindStringSubmatch(value)
	return m != nil && s.syntax == Data && s.lacks(m[1])
}
