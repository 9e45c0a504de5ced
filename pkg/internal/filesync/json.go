package filesync

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Verdict says what becomes of the session's change to one top-level key.
type Verdict int

// The verdicts. The zero value keeps the change out of the real file.
const (
	// HoldBack leaves the change in the copy alone.
	HoldBack Verdict = iota
	// Undo also takes it out of the copy again.
	Undo
	// Accept copies it back.
	Accept
)

// JSON returns the Merge for a JSON object. Objects are merged member by member
// and arrays element by element; for any other conflict the session's value wins.
// filter gets each changed top-level key with its new value, which is nil if it was removed.
func JSON(filter func(key string, value json.RawMessage) Verdict) Merge {
	return func(base, private, actual []byte) (result Merged, err error) {
		// A program that writes in place empties the file first, which must not count as removing every key.
		if same(private, []byte{}) && len(base) > 0 {
			return Merged{}, errors.New("the session's copy is empty")
		}
		var sides [3]object
		for i, data := range [][]byte{private, actual, base} {
			sides[i], err = parseFile(data)
			if err != nil {
				return Merged{}, fmt.Errorf("%s is not a JSON object: %w", []string{"the session's copy", "the file", "the file as it was"}[i], err)
			}
		}
		ofSession, ofUser := sides[0], sides[1]
		merged := mergeObjects(sides[2], ofSession, ofUser, 0)
		var newReal, newPrivate object
		for _, key := range keysOf(ofUser, merged) {
			saved, kept := merged.values[key], merged.values[key]
			if !bytes.Equal(saved, ofUser.values[key]) {
				verdict := filter(key, saved)
				if verdict != Accept {
					saved = ofUser.values[key]
					result.HeldBack = append(result.HeldBack, key)
				}
				if verdict == Undo {
					kept = saved
				}
			}
			newReal.set(key, saved)
			newPrivate.set(key, kept)
		}
		result.Real = newReal.text(ofUser, actual)
		result.Private = newPrivate.text(ofSession, private)
		return result, nil
	}
}

// AllJSON is the Merge that copies every change to a JSON object back.
func AllJSON(base, private, actual []byte) (Merged, error) {
	if same(base, actual) && bytes.HasPrefix(private, []byte("{")) && json.Valid(private) {
		return Merged{Real: private, Private: private}, nil
	}
	return JSON(func(string, json.RawMessage) Verdict { return Accept })(base, private, actual)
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

// parseFile takes a missing or blank file for an empty object.
func parseFile(data []byte) (object, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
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
	if maps.EqualFunc(o.values, earlier.values, bytes.Equal) {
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
