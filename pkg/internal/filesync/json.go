package filesync

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonSyntax is strict, since a program may ignore a file with a comment, and so its restrictions.
var jsonSyntax = syntax{
	name:   "a JSON object",
	empty:  "{}\n",
	decode: parseFile,
	encode: func(want, was object, text []byte) ([]byte, error) { return want.text(was, text), nil },
}

var commentedJSONSyntax = syntax{name: jsonSyntax.name, empty: jsonSyntax.empty, decode: parseCommented, encode: patchCommented}

// maxCommented bounds a file with comments, which takes many times its size to parse.
const maxCommented = 4 << 20

func parseCommented(text []byte) (object, error) {
	o, err := parseFile(text)
	if err == nil || len(text) > maxCommented {
		return o, err
	}
	if text, err = hujson.Standardize(forHuJSON(text)); err != nil {
		return object{}, err
	}
	return parseFile(text)
}

// forHuJSON returns a copy of a text that ends in a newline, as a comment must.
func forHuJSON(text []byte) []byte {
	return slices.Concat(bytes.TrimSuffix(bytes.TrimPrefix(text, byteOrderMark), newline), newline)
}

// patchCommented changes only the members that differ, so that the comments stay.
func patchCommented(want, was object, text []byte) ([]byte, error) {
	if _, err := parseFile(text); err == nil || want.equal(was) {
		return want.text(was, text), nil
	}
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value,omitempty"`
	}
	edits, err := editsFrom(was, want, false)
	if err != nil {
		return nil, err
	}
	operations := []operation{}
	for _, e := range edits {
		o := operation{Op: "add", Value: e.value}
		for _, name := range e.key {
			o.Path += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
		}
		if e.value == nil {
			o.Op = "remove"
		}
		operations = append(operations, o)
	}
	patch, _ := json.Marshal(operations) // Its values are valid.
	file, err := hujson.Parse(forHuJSON(text))
	if err == nil {
		err = file.Patch(patch)
	}
	if err != nil {
		return nil, err
	}
	return file.Pack(), verify(parseCommented, file.Pack(), want)
}

// object is a JSON object that keeps the order of its members. Their values are valid and compact, and share the memory of the whole.
type object struct {
	keys   []string
	values map[string][]byte
}

// set does nothing for a nil value, which stands for a missing member.
func (o *object) set(key string, value []byte) {
	if value == nil {
		return
	}
	if o.values == nil {
		o.values = map[string][]byte{}
	}
	if o.values[key] == nil {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

func (o object) equal(other object) bool { return maps.EqualFunc(o.values, other.values, bytes.Equal) }

var byteOrderMark = []byte("\ufeff")

// parseFile takes a missing or blank file for an empty object.
func parseFile(data []byte) (object, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, byteOrderMark))
	if len(data) == 0 {
		return object{}, nil
	}
	if data[0] != '{' {
		return object{}, errors.New("it does not begin with {")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return object{}, err
	}
	return membersOf(compact.Bytes()), nil
}

// punctuation yields the index of each bracket, comma and colon of valid JSON, and the depth of what it opens, divides or closes.
func punctuation(data []byte) iter.Seq2[int, int] {
	return func(yield func(index, depth int) bool) {
		depth, inString, more := 0, false, true
		for i := 0; i < len(data) && more; i++ {
			switch c := data[i]; {
			case c == '\\':
				i++
			case c == '"':
				inString = !inString
			case inString:
			case c == '{' || c == '[':
				depth++
				more = yield(i, depth)
			case c == '}' || c == ']':
				more = yield(i, depth)
				depth--
			case c == ',' || c == ':':
				more = yield(i, depth)
			}
		}
	}
}

// partsOf returns the elements of a compact array, or the keys and values of an object in turn. A value that does not begin with bracket has none.
func partsOf(value []byte, bracket string) (parts [][]byte) {
	if !bytes.HasPrefix(value, []byte(bracket)) {
		return nil
	}
	start := 1
	for i, depth := range punctuation(value) {
		if depth == 1 && i > start {
			parts = append(parts, value[start:i])
			start = i + 1
		}
	}
	return parts
}

func membersOf(value []byte) (o object) {
	for member := range slices.Chunk(partsOf(value, "{"), 2) {
		var key string
		_ = json.Unmarshal(member[0], &key) // The whole is valid.
		o.set(key, member[1])
	}
	return o
}

func (o object) encode() []byte {
	parts := [][]byte{[]byte("{")}
	separator := []byte{}
	for _, key := range o.keys {
		name, _ := json.Marshal(key) // A string always encodes.
		parts = append(parts, separator, name, []byte(":"), o.values[key])
		separator = []byte(",")
	}
	return slices.Concat(append(parts, []byte("}"))...)
}

// text returns the object as a file. It keeps the earlier text if that means the same.
func (o object) text(earlier object, earlierText []byte) []byte {
	if o.equal(earlier) {
		return earlierText
	}
	encoded := o.encode()
	// Deep nesting can make the indented text thousands of times as large.
	size := len(encoded)
	for _, depth := range punctuation(encoded) {
		size += 1 + 2*depth
	}
	if size >= MaxSize {
		return encoded
	}
	var out bytes.Buffer
	_ = json.Indent(&out, encoded, "", "  ") // Its parts are valid.
	return append(out.Bytes(), '\n')
}

// keysOf returns the keys of a, then those that only b has.
func keysOf(a, b object) []string {
	return append(slices.Clone(a.keys), slices.DeleteFunc(slices.Clone(b.keys), func(key string) bool { return a.values[key] != nil })...)
}

// maxDepth bounds the work that a deeply nested copy can cause.
const maxDepth = 16

func mergeObjects(base, private, actual object, depth int) (merged object) {
	for _, key := range keysOf(actual, private) {
		merged.set(key, mergeValues(base.values[key], private.values[key], actual.values[key], depth))
	}
	return merged
}

func mergeValues(base, private, actual []byte, depth int) []byte {
	switch {
	case bytes.Equal(private, base):
		return actual
	case private == nil && !bytes.Equal(actual, base): // The user's newer value outweighs the session's removal.
		return actual
	case bytes.Equal(actual, base) || bytes.Equal(actual, private) || actual == nil || depth == maxDepth:
		return private
	case private[0] == '{' && actual[0] == '{':
		return mergeObjects(membersOf(base), membersOf(private), membersOf(actual), depth+1).encode()
	case private[0] == '[' && actual[0] == '[':
		return mergeArrays(partsOf(base, "["), partsOf(private, "["), partsOf(actual, "["))
	}
	return private
}

// mergeArrays applies the session's additions and removals to the user's array.
func mergeArrays(base, private, actual [][]byte) []byte {
	setOf := func(elements [][]byte) map[string]bool {
		set := map[string]bool{}
		for _, e := range elements {
			set[string(e)] = true
		}
		return set
	}
	inBase, inPrivate, inActual := setOf(base), setOf(private), setOf(actual)
	kept := slices.DeleteFunc(actual, func(e []byte) bool { return inBase[string(e)] && !inPrivate[string(e)] })
	added := slices.DeleteFunc(private, func(e []byte) bool { return inBase[string(e)] || inActual[string(e)] })
	return arrayOf(append(kept, added...))
}

func arrayOf(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}
