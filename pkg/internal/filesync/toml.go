package filesync

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

var tomlSyntax = syntax{name: "TOML", empty: "\n", decode: parseTOML, encode: patchTOML}

const maxTOML = 1 << 20

// TOMLAsJSON returns the keys of a TOML file as a JSON object, in which a date is a string.
func TOMLAsJSON(text []byte) ([]byte, error) {
	if len(text) > maxTOML {
		return nil, fmt.Errorf("it is larger than %d MiB", maxTOML>>20)
	}
	keys := map[string]any{}
	if err := toml.Unmarshal(bytes.TrimPrefix(text, byteOrderMark), &keys); err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(keys)
	return encoded.Bytes(), err
}

func parseTOML(text []byte) (object, error) {
	text, err := TOMLAsJSON(text)
	if err != nil {
		return object{}, err
	}
	return parseFile(text)
}

// patchTOML changes only the statements that differ, so that the comments and the layout stay.
func patchTOML(want, was object, text []byte) ([]byte, error) {
	edits, err := editsFrom(was, want, true)
	if err != nil || len(edits) == 0 {
		return text, err
	}
	text = bytes.TrimPrefix(text, byteOrderMark)
	for _, e := range edits {
		text = editTOML(text, e, want)
	}
	return text, verify(parseTOML, text, want)
}

// statement is a table's header, or a key with its value.
type statement struct {
	// key is the whole key, of which the first header names are those of the table.
	key    []string
	header int
	// start and end bound it, without a comment. next is where the next line begins.
	start, end, next int
}

// statements returns those before the first error.
func statements(text []byte) (all []statement) {
	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	for parser.NextExpression() {
		node := parser.Expression()
		s := statement{start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
		var last unstable.Range
		for names := node.Key(); names.Next(); {
			s.key, last = append(s.key, string(names.Node().Data)), names.Node().Raw
		}
		if node.Kind == unstable.KeyValue {
			s.key = slices.Concat(table, s.key)
		} else {
			table = s.key
			s.start = bytes.LastIndexByte(text[:last.Offset], '\n') + 1
			s.end = len(text) - len(bytes.TrimLeft(text[last.Offset+last.Length:], " \t]"))
		}
		line, _, ended := bytes.Cut(text[s.end:], newline)
		s.header, s.next = len(table), len(text)
		if ended {
			s.next = s.end + len(line) + 1
		}
		all = append(all, s)
	}
	return all
}

func (s statement) isHeader() bool { return s.header == len(s.key) }

// common returns the number of names with which two keys begin alike.
func common(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// editTOML makes one edit. want has the other members of an inline table in which that lies.
func editTOML(text []byte, e edit, want object) []byte {
	for _, s := range slices.Backward(statements(text)) {
		switch n := common(s.key, e.key); {
		case n == len(s.key) && !s.isHeader() && want.at(s.key) != nil:
			return slices.Concat(text[:s.start], assignment(s.key[s.header:], want.at(s.key)), text[s.end:])
		case n == len(e.key) && len(bytes.TrimSpace(text[s.end:s.next])) == 0:
			text = slices.Concat(bytes.TrimRight(text[:s.start], " \t"), text[s.next:])
		case n == len(e.key):
			text = slices.Concat(text[:s.start], text[s.end:])
		}
	}
	if e.value == nil {
		return text
	}
	eol := []byte("\n")
	if bytes.Contains(text, []byte("\r\n")) {
		eol = []byte("\r\n")
	}
	if len(text) > 0 && !bytes.HasSuffix(text, newline) {
		text = slices.Concat(text, eol)
	}
	// It goes after the last statement of its table, or of a table above whose dotted keys lead towards it.
	parent, at, header := e.key[:len(e.key)-1], 0, -1
	for _, s := range statements(text) {
		if n := common(s.key, parent); n >= s.header && s.header >= header && (s.header == len(parent) || n == len(parent)) {
			at, header = s.next, s.header
		}
	}
	if header < 0 && len(parent) > 0 {
		return slices.Concat(text, eol, []byte("["+tomlKey(parent)+"]"), eol, assignment(e.key[len(parent):], e.value), eol)
	}
	return slices.Concat(text[:at], assignment(e.key[max(header, 0):], e.value), eol, text[at:])
}

func assignment(key []string, value []byte) []byte {
	return slices.Concat([]byte(tomlKey(key)+" = "), tomlValue(value, 0))
}

func tomlKey(key []string) string {
	names := slices.Clone(key)
	for i, name := range names {
		if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			quoted, _ := json.Marshal(name) // A string always encodes.
			names[i] = string(quoted)
		}
	}
	return strings.Join(names, ".")
}

// tomlValue returns a value on one line. TOML reads JSON's strings, numbers and booleans as they are.
func tomlValue(value []byte, depth int) []byte {
	var parts [][]byte
	switch {
	case depth == maxDepth:
	case isObject(value):
		members := membersOf(value)
		for _, name := range members.keys {
			parts = append(parts, slices.Concat([]byte(tomlKey([]string{name})+" = "), tomlValue(members.values[name], depth+1)))
		}
		return slices.Concat([]byte("{ "), bytes.Join(parts, []byte(", ")), []byte(" }"))
	case value[0] == '[':
		for _, element := range partsOf(value, "[") {
			parts = append(parts, tomlValue(element, depth+1))
		}
		return slices.Concat([]byte("["), bytes.Join(parts, []byte(", ")), []byte("]"))
	}
	return value
}
