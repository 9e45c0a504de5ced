package redact

import (
	"strings"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// assignment is a name that is given a value.
type assignment struct {
	name string
	// The value is from start up to end, within any quotes.
	start, end int
	// quote is the value's own, or 0.
	quote byte
	// doubt is what the value must look like, where the text may be prose or code that assigns nothing. It may be nil.
	doubt func(value string) bool
	// variable is true if a shell would set a variable.
	variable bool
	// yaml is true if it is written as in YAML.
	yaml bool
}

// context is what comes before a word on its line.
type context struct {
	before string
	// quote is the one that the word lies within, or 0.
	quote   byte
	comment bool
	// continued is true if the previous line ends with a backslash.
	continued bool
}

// maxContext bounds the work for each word of a long line.
const maxContext = 256

var (
	// separator matches what lies between a name and its value: the name's closing quote, and a sign or a space.
	separator = lazy.Regexp(`^(["']?(?:\[\]|\])?)(?:([ \t]*)(:=|=>|==?|:|>)([ \t]*)|[ \t]+)`)
	// firstOnLine matches what can come before the name of a line's own setting, as npm's registry does.
	firstOnLine = lazy.Regexp(`^\x{feff}?[\s#;!-]*(\[[^\]]*\]\s*)?["']?[^\s=?{,"']*$`)
	// setsVariable matches the commands of fish and csh that take a name and then a value.
	setsVariable = lazy.Regexp(`(^|[\s;(])(set(\s+(-[gxlUf]+|--(export|global|local|universal)))*|setenv|SETUVAR(\s+--\w+)*)\s+$`)
	// property matches a line of Java's properties with only a space after the name. Unlike prose, it has a compound name and one word.
	property        = lazy.Regexp(`^[a-z]\w*[a-z][A-Z._][\w.]*[ \t]+\S+[ \t]*(\r?\n|$)`)
	definesAlias    = lazy.Regexp(`\balias(\s+-\w+)*\s+$`)
	userAndPassword = lazy.Regexp(`^ +["']?[\w@.$-]+:([^\s"'\\]+)`)
	// usersNames matches the header of a section in which the user chooses the names.
	usersNames = lazy.Regexp(`(?i)^\s*\[(alias|tools)\]`)
)

// findWords cuts each token, and each value that has a secret's name.
func (s *search) findWords() {
	// label is the value of the last name or key, which in XML is the name of the next value.
	var label string
	var inUsersNames bool
	var end int
	for at := 0; at < len(s.text); at = max(end, at+1) {
		if s.text[at] == '[' && strings.TrimSpace(s.lineBefore(at)) == "" {
			inUsersNames = usersNames().MatchString(s.text[at:])
		}
		end = at
		for end < len(s.text) && isNameByte(s.text[end]) {
			end++
		}
		word := s.text[at:end]
		if len(word) >= shortestToken {
			for _, m := range token().FindAllStringIndex(word, -1) {
				s.cut(at+m[0], at+m[1], Withheld)
			}
		}
		if word == "-u" || word == "--user" {
			s.findLogin(at, end)
		}
		if s.syntax == Shell && word != "" && (strings.HasPrefix(s.text[end:], "=") || !strings.ContainsFunc(word, unicode.IsLower)) {
			s.variables = append(s.variables, cut{start: at, end: end})
		}
		name := word
		if word == "value" {
			name, label = label, ""
		}
		matters := name == "name" || (len(name) >= len("key") && (namesAProxy(name) || secretName(asVariable(name))))
		if !matters || (inUsersNames && strings.TrimSpace(s.lineBefore(at)) == "") {
			continue
		}
		a, ok := s.assignment(name, at, end)
		if !ok {
			continue
		}
		if word == "name" || word == "key" {
			label = s.text[a.start:a.end]
		}
		s.judge(a)
	}
}

// findLogin cuts the password of curl's option, which ends at a position.
func (s *search) findLogin(at, end int) {
	command := s.lineBefore(at)
	command = command[strings.LastIndexAny(command, ";|&")+1:]
	if m := userAndPassword().FindStringSubmatchIndex(s.rest(end)); m != nil && strings.Contains(command, "curl") && !s.refers(s.text[end+m[2]:end+m[3]]) {
		s.cut(end+m[2], end+m[3], "")
	}
}

func isNameByte(c byte) bool { return isAlphanumeric(c) || c == '_' || c == '-' || c == '.' }

func (s *search) lineBefore(at int) string {
	before := s.text[max(0, at-maxContext):at]
	return before[strings.LastIndexByte(before, '\n')+1:]
}

func (s *search) contextOf(at int) context {
	c := context{before: s.lineBefore(at)}
	c.continued = hasAny(s.text[:at-len(c.before)], strings.HasSuffix, "\\\n", "\\\r\n")
	for i := 0; i < len(c.before); i++ {
		switch b := c.before[i]; {
		case b == '\\' && c.quote != '\'':
			i++
		case b == c.quote:
			c.quote = 0
		case c.quote != 0:
		case b == '"', b == '\'' && (i == 0 || !isAlphanumeric(c.before[i-1])):
			c.quote = b
		case b == '#' && (i == 0 || c.before[i-1] <= ' '):
			c.comment = true
		}
	}
	return c
}

// assignment reads the value that the word from at up to end is given, if it is given one.
func (s *search) assignment(name string, at, end int) (a assignment, ok bool) {
	m := separator().FindStringSubmatch(s.text[end:min(len(s.text), end+maxContext)])
	if m == nil {
		return a, false
	}
	c := s.contextOf(at)
	closing, sign, spaced := m[1], m[3], m[2] != "" || m[4] != ""
	quotedName := startsWithQuote(closing) && (closing[0] == c.quote || strings.HasSuffix(c.before, closing[:1]))
	if quotedName && closing[0] == c.quote {
		c.quote = 0
	}
	a = assignment{name: name, start: end + len(m[0]), yaml: sign == ":" && m[2] == "" && m[4] != "" && c.quote == 0}
	shell := s.syntax == Shell
	switch {
	case sign == "==", strings.HasSuffix(c.before, "$"), shell && definesAlias().MatchString(c.before):
		return a, false
	case strings.HasSuffix(c.before, "${"): // The value is the variable's default.
		isDefault := strings.HasPrefix(s.text[end:], ":-")
		if isDefault {
			a.start = end + len(":-")
		}
		return s.readUpTo(a, "}\n"), isDefault || sign == ":=" || sign == "="
	case sign == ">":
		return s.readElement(a), strings.HasSuffix(c.before, "<")
	case shell && setsVariable().MatchString(c.before):
		a.variable = true
	case shell && sign == "=" && m[2] == "" && closing == "":
		a.start = end + len(sign)
		a.variable = !strings.ContainsAny(name, ".-") && (c.before == "" || strings.ContainsAny(c.before[len(c.before)-1:], " \t;(&|'\""))
	case sign == "" && !shell && startsWithQuote(s.text[a.start:]) && c.quote == 0:
	case sign == "" && s.syntax == Data && strings.TrimSpace(c.before) == "" && property().MatchString(s.rest(at)):
	case sign == "" && name[0] != '-', shell && sign == ":" && !spaced && !quotedName:
		a.doubt = isRandom
	case sign == "", sign != "=" && !quotedName && (shell || c.comment || c.quote != 0), shell && sign == "=":
		a.doubt = func(value string) bool { return scheme().MatchString(value) || unlikeAWord(value) }
	}
	// A script's own variables are in lower case, and hold all sorts of words.
	if shell && a.doubt == nil && !quotedName && name != strings.ToUpper(name) && !strings.Contains(c.before, "export") {
		a.doubt = unlikeAWord
	}
	a.variable = a.variable && !c.comment
	wholeLine := s.syntax == Data && sign != "" && !quotedName && c.quote == 0 && !c.continued && firstOnLine().MatchString(c.before)
	return s.readValue(a, c, wholeLine), true
}

// judge cuts what is secret of an assignment's value.
func (s *search) judge(a assignment) {
	value := s.text[a.start:a.end]
	if namesAProxy(a.name) {
		if m := proxyLogin().FindStringSubmatch(value); m != nil && !s.refers(m[1]) {
			s.cut(a.start, a.start+len(m[0]), "")
		}
		return
	}
	if s.syntax == Data && a.quote == 0 && hasAny(value, strings.HasPrefix, "{", "[") && Holds(a.name, "table") && s.judgeTable(a) {
		return
	}
	isLiteral := a.quote == '\'' && s.syntax != Data
	switch {
	case !Holds(a.name, value), a.doubt != nil && !a.doubt(value):
	case s.syntax == Code && a.quote == 0, !isLiteral && s.refers(value) && !s.dangles(value):
	case s.syntax != Shell && isAddress().MatchString(value) && !strings.Contains(asVariable(a.name), "WEBHOOK"): // A scope or a registry can have any name.
	case a.quote == 0 && s.syntax == Data && isNumber().MatchString(value): // JSON and TOML need a number here.
		s.cut(a.start, a.end, "0")
	case a.quote == 0 && s.syntax == Data && a.yaml: // Nothing at all would be null.
		s.cut(a.start, a.end, `""`)
	default:
		s.cut(a.start, a.end, "")
	}
}

var (
	isNumber  = lazy.Regexp(`^-?\d[\d.]*([eE][+-]?\d+)?$`)
	isAddress = lazy.Regexp(`^(\w+\+)?https?://`)
	// table matches a table or a list of JSON or TOML with none inside it, and tableString each string in one.
	table       = lazy.Regexp(`^[{\[]\s*(?:[\w-]+\s*=\s*)?"(?:[^"\\]|\\.)*"(?:"(?:[^"\\]|\\.)*"|[^"{}\[\]])*[}\]]`)
	tableString = lazy.Regexp(`"((?:[^"\\]|\\.)*)"(\s*[:=])?`)
)

// judgeTable gives each value in a table the table's name. It reports whether the value is a table.
func (s *search) judgeTable(a assignment) bool {
	rest := s.text[a.start:min(len(s.text), a.start+maxValue)]
	found := table().FindString(rest)
	for _, m := range tableString().FindAllStringSubmatchIndex(found, -1) {
		if isName := m[4] >= 0; !isName {
			s.judge(assignment{name: a.name, start: a.start + m[2], end: a.start + m[3], quote: '"'})
		}
	}
	return found != "" || hasAny(strings.TrimSpace(rest[1:]), strings.HasPrefix, `"`, "{", "[")
}
