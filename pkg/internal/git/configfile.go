package git

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/ascii"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// MaxConfigSize bounds a config file.
const MaxConfigSize = 1 << 20

const byteOrderMark = "\ufeff"

// section is a header. The kind is in lower case, and named tells [a] from [a ""].
type section struct {
	kind, name string
	named      bool
}

// key is a variable. The name is in lower case.
type key struct {
	section
	variable string
}

// keyOf splits a name such as core.bare or remote.origin.url.
func keyOf(name string) key {
	dot := strings.LastIndexByte(name, '.')
	return key{sectionOf(name[:dot]), name[dot+1:]}
}

func sectionOf(name string) (s section) {
	s.kind, s.name, s.named = strings.Cut(name, ".")
	return s
}

func (k key) String() string {
	if k.named {
		return k.kind + "." + k.name + "." + k.variable
	}
	return k.kind + "." + k.variable
}

// value is one of a key's values. A bare key, which has no equals sign, means true.
type value struct {
	text string
	bare bool
}

// isTrue counts as true what git refuses to take for a boolean.
func (v value) isTrue() bool {
	switch text := ascii.Lower(v.text); text {
	case "", "false", "no", "off":
		return v.bare
	default:
		n, err := strconv.ParseInt(strings.TrimRight(strings.TrimSpace(text), "kmg"), 0, 64)
		return err != nil || n != 0
	}
}

// settings holds the values of each key, in the order in which they were read.
type settings map[key][]value

// last returns the value that counts. That of a key which is not set is empty, and false.
func (s settings) last(name string) value {
	values := s[keyOf(name)]
	if len(values) == 0 {
		return value{}
	}
	return values[len(values)-1]
}

// item is a header, if its variable is empty, or else one value. Its bytes are
// those from start up to end, with its indent and any comment that follows it.
type item struct {
	key
	value
	start, end int
}

// configFile is one file, without those that it includes.
type configFile struct {
	text   string
	items  []item
	values settings
	// keys is in the order of first appearance.
	keys []key
}

// readConfig takes a file that is missing, or that gives an error, for an empty one.
func readConfig(path string) (*configFile, error) { return readConfigFrom(path, nil) }

func readConfigFrom(path string, source func(file string) ([]byte, error)) (*configFile, error) {
	if source == nil {
		source = func(file string) ([]byte, error) { return safefile.ReadLinked(file, MaxConfigSize) }
	}
	data, err := source(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return &configFile{}, err
	}
	f, err := parseConfig(data)
	if err != nil {
		return &configFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// parseConfig reads the syntax that git-config(1) describes. It refuses what git refuses,
// and also a NUL in a header, at which git would cut the names of the section's keys short.
func parseConfig(data []byte) (*configFile, error) {
	if len(data) > MaxConfigSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxConfigSize>>20)
	}
	f := &configFile{text: string(data), values: settings{}}
	s := scanner{strings.TrimPrefix(f.text, byteOrderMark)}
	offset := func() int { return len(f.text) - len(s.rest) }
	var current section
	for s.rest != "" {
		if s.skipEmptyLine() {
			continue
		}
		it := item{start: offset()}
		s.take(isBlank)
		ok := false
		if s.skip('[') {
			current, ok = s.header()
			s.skipEmptyLine()
		} else if isLetter(s.rest[0]) {
			it.variable = ascii.Lower(s.take(isKeyByte))
			it.value, ok = s.value()
		}
		if !ok {
			return nil, fmt.Errorf("line %d is not valid in a git config", 1+strings.Count(f.text[:it.start], "\n"))
		}
		it.section = current
		it.end = offset()
		f.add(it)
	}
	return f, nil
}

func (f *configFile) add(it item) {
	f.items = append(f.items, it)
	if it.variable == "" {
		return
	}
	if f.values[it.key] == nil {
		f.keys = append(f.keys, it.key)
	}
	f.values[it.key] = append(f.values[it.key], it.value)
}

// scanner holds the text that has not been read yet.
type scanner struct{ rest string }

// next reads one byte. It gives a newline for CRLF, and for the end of the text.
func (s *scanner) next() byte {
	if strings.HasPrefix(s.rest, "\r\n") {
		s.rest = s.rest[1:]
	}
	if s.rest == "" {
		return '\n'
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

// skip reads a byte only if it is the given one.
func (s *scanner) skip(c byte) bool {
	ahead := *s
	if ahead.next() != c {
		return false
	}
	*s = ahead
	return true
}

func (s *scanner) take(wanted func(byte) bool) string {
	n := 0
	for n < len(s.rest) && wanted(s.rest[n]) {
		n++
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) skipLine() { _, s.rest, _ = strings.Cut(s.rest, "\n") }

// skipEmptyLine reads the rest of the line only if that is blank or a comment.
func (s *scanner) skipEmptyLine() bool {
	ahead := *s
	ahead.take(isBlank)
	if c := ahead.next(); c != '\n' && c != '#' && c != ';' {
		return false
	}
	s.skipLine()
	return true
}

// header reads what follows the opening bracket.
func (s *scanner) header() (section, bool) {
	name := []byte(ascii.Lower(s.take(func(c byte) bool { return isKeyByte(c) || c == '.' })))
	if s.take(isBlank) != "" {
		if !s.skip('"') {
			return section{}, false
		}
		name = append(name, '.')
		for !s.skip('"') {
			s.skip('\\')
			c := s.next()
			if c == '\n' || c == 0 {
				return section{}, false
			}
			name = append(name, c)
		}
	}
	return sectionOf(string(name)), len(name) > 0 && s.skip(']')
}

var unescaped = map[byte]string{'\n': "", 'n': "\n", 't': "\t", 'b': "\b", '\\': `\`, '"': `"`}

// value reads what follows the name of a variable, with the end of the line.
func (s *scanner) value() (value, bool) {
	s.take(func(c byte) bool { return c == ' ' || c == '\t' })
	if !s.skip('=') {
		return value{bare: true}, s.skip('\n')
	}
	var text []byte
	length := 0 // This leaves out the blanks at the end.
	quoted := false
	for c := s.next(); c != '\n'; c = s.next() {
		if !quoted && (c == '#' || c == ';') {
			s.skipLine()
			break
		}
		switch {
		case !quoted && isBlank(c):
			if len(text) > 0 {
				text = append(text, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			meaning, known := unescaped[s.next()]
			if !known {
				return value{}, false
			}
			text = append(text, meaning...)
		default:
			text = append(text, c)
		}
		length = len(text)
	}
	return value{text: beforeNUL(string(text[:length]))}, !quoted
}

func isBlank(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isKeyByte(c byte) bool { return isLetter(c) || c == '-' || ('0' <= c && c <= '9') }

// beforeNUL returns as much of a text as git, which is written in C, sees of it.
func beforeNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}
