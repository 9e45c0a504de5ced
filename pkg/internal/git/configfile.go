package git

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/gcfg/v2"
)

// MaxConfigSize bounds a config file.
const MaxConfigSize = 1 << 20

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

// settings holds the values of each key, in the file's order.
type settings map[key][]value

// item is a header, if its variable is empty, or else one value. It fills the lines from first up to end.
type item struct {
	key
	value
	first, end int
}

// file is a parsed config file.
type file struct {
	lines  []string
	items  []item
	values settings
	// keys is in the order of first appearance.
	keys []key
}

func parse(data []byte) (*file, error) {
	if len(data) > MaxConfigSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxConfigSize>>20)
	}
	f := &file{lines: slices.Collect(strings.Lines(string(data))), values: settings{}}
	if err := gcfg.ReadWithOptions(bytes.NewReader(data), gcfg.WithCallback(f.add)); err != nil {
		return nil, fmt.Errorf("nd7 cannot read it as a git config: %w", err)
	}
	for i := range f.items {
		limit := len(f.lines)
		if i+1 < len(f.items) {
			limit = f.items[i+1].first
		}
		it := &f.items[i]
		for it.variable != "" && it.end < limit && continues(f.lines[it.end-1]) {
			it.end++
		}
	}
	return f, nil
}

func (f *file) add(e gcfg.Event) error {
	line := e.Position.Line
	if line < 1 || line > len(f.lines) || (len(f.items) > 0 && line <= f.items[len(f.items)-1].end) {
		return fmt.Errorf("line %d holds more than one item", line)
	}
	k := key{section{strings.ToLower(e.Section), e.Subsection, e.HasSubsection}, strings.ToLower(e.Key)}
	v := value{e.Value, e.BlankValue}
	f.items = append(f.items, item{k, v, line - 1, line})
	if k.variable == "" {
		return nil
	}
	if f.values[k] == nil {
		f.keys = append(f.keys, k)
	}
	f.values[k] = append(f.values[k], v)
	return nil
}

// continues reports whether a line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	line = strings.TrimRight(line, "\r\n")
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// Value returns the last value of a key that has no subsection, or "". The names are in lower case.
func Value(data []byte, kind, variable string) string {
	f, err := parse(data)
	if err != nil {
		return ""
	}
	values := f.values[key{section{kind: kind}, variable}]
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1].text
}

// edit returns the file with other settings. Lines that need no change stay as
// they are, comments included. New keys are written in the given order.
func (f *file) edit(want settings, order []key) ([]byte, error) {
	lines := slices.Clone(f.lines)
	// after holds the text that follows a line, and the ends hold the last line of each key and section.
	after := make([]string, len(lines))
	keyEnd := map[key]int{}
	sectionEnd := map[section]int{}
	written := map[key]int{}
	had, has := f.values.sections(), want.sections()
	for _, it := range f.items {
		sectionEnd[it.section] = it.end - 1
		keyEnd[it.key] = it.end - 1
		n := written[it.key]
		switch {
		case it.variable == "":
			if had[it.section] != nil && has[it.section] == nil {
				lines[it.first] = ""
			}
		case n >= len(want[it.key]):
			clear(lines[it.first:it.end])
		default:
			written[it.key]++
			if v := want[it.key][n]; v != it.value {
				clear(lines[it.first:it.end])
				lines[it.first] = formatValue(it.variable, v)
			}
		}
	}
	for _, k := range order {
		for _, v := range want[k][written[k]:] {
			at, found := keyEnd[k]
			if !found {
				at, found = sectionEnd[k.section]
			}
			if !found {
				at = len(lines)
				sectionEnd[k.section] = at
				lines = append(lines, formatHeader(k.section))
				after = append(after, "")
			}
			after[at] += formatValue(k.variable, v)
			written[k]++
		}
	}
	return checked(join(lines, after), want)
}

// join puts the lines together. It ends an unfinished last line only if something follows it.
func join(lines, after []string) []byte {
	out := []byte{}
	for i := range lines {
		for _, text := range []string{lines[i], after[i]} {
			if text != "" && len(out) > 0 && out[len(out)-1] != '\n' {
				out = append(out, '\n')
			}
			out = append(out, text...)
		}
	}
	return out
}

// checked returns data only if it reads back as the settings that were meant.
func checked(data []byte, want settings) ([]byte, error) {
	f, err := parse(data)
	if err != nil {
		return nil, err
	}
	if !maps.EqualFunc(f.values, want, slices.Equal) {
		return nil, errors.New("nd7 cannot edit a git config that is laid out as this one is")
	}
	return data, nil
}

// set gives a key its values, or removes it if there are none.
func (s settings) set(k key, values []value) {
	if len(values) == 0 {
		delete(s, k)
		return
	}
	s[k] = values
}

// sections groups the settings by their section.
func (s settings) sections() map[section]map[string][]value {
	groups := map[section]map[string][]value{}
	for k, values := range s {
		if groups[k.section] == nil {
			groups[k.section] = map[string][]value{}
		}
		groups[k.section][k.variable] = values
	}
	return groups
}

var (
	nameEscapes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	valueEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`)
)

func formatHeader(s section) string {
	if !s.named {
		return "[" + s.kind + "]\n"
	}
	return "[" + s.kind + ` "` + nameEscapes.Replace(s.name) + "\"]\n"
}

func formatValue(variable string, v value) string {
	if v.bare {
		return "\t" + variable + "\n"
	}
	text := valueEscapes.Replace(v.text)
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r == '#' || r == ';' }) {
		text = `"` + text + `"`
	}
	return "\t" + variable + " = " + text + "\n"
}
