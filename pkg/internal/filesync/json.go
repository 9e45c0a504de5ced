package filesync

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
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
	return func(base, private, actual []byte) (Merged, error) {
		// A program that writes in place empties the file first, which must not count as removing every key.
		if private != nil && len(private) == 0 && len(base) > 0 {
			return Merged{}, errors.New("the session's copy is empty")
		}
		var sides [3]object
		for i, data := range [][]byte{base, private, actual} {
			var err error
			sides[i], err = parseFile(data)
			if err != nil {
				return Merged{}, fmt.Errorf("%s is not a JSON object: %w", []string{"the file as it was", "the session's copy", "the file"}[i], err)
			}
		}
		return filterChanges(mergeObjects(sides[0], sides[1], sides[2], 0), sides[1], sides[2], private, actual, filter), nil
	}
}

// AllJSON is the Merge that copies every change to a JSON object back.
var AllJSON = JSON(func(string, json.RawMessage) Verdict { return Accept })

func filterChanges(merged, private, actual object, privateText, actualText []byte, filter func(string, json.RawMessage) Verdict) (result Merged) {
	var newReal, newPrivate object
	for _, key := range keysOf(actual, merged) {
		verdict := Accept
		if !equal(merged.values[key], actual.values[key]) {
			verdict = filter(key, merged.values[key])
		}
		switch verdict {
		case Accept:
			newReal.set(key, merged.values[key])
			newPrivate.set(key, merged.values[key])
		case HoldBack:
			newReal.set(key, actual.values[key])
			newPrivate.set(key, merged.values[key])
		case Undo:
			newReal.set(key, actual.values[key])
			newPrivate.set(key, actual.values[key])
		}
		if verdict != Accept {
			result.HeldBack = append(result.HeldBack, key)
		}
	}
	result.Real = newReal.text(actual, actualText)
	result.Private = newPrivate.text(private, privateText)
	return result
}

// object is a JSON object that keeps the order of its members.
type object struct {
	keys   []string
	values map[string]json.RawMessage
}

// set does nothing for a nil value, which stands for a missing member.
func (o *object) set(key string, value json.RawMessage) {
	if value == nil {
		return
	}
	if o.values == nil {
		o.values = map[string]json.RawMessage{}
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
	var whole json.RawMessage
	if err := json.Unmarshal(data, &whole); err != nil {
		return object{}, err
	}
	return parseObject(whole)
}

func parseObject(data json.RawMessage) (o object, err error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if first, _ := dec.Token(); first != json.Delim('{') {
		return o, errors.New("it does not begin with {")
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return o, err
		}
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return o, err
		}
		o.set(fmt.Sprint(key), value)
	}
	return o, nil
}

func (o object) encode() json.RawMessage {
	var members [][]byte
	for _, key := range o.keys {
		name, _ := json.Marshal(key) // A string always encodes.
		members = append(members, slices.Concat(name, []byte(":"), o.values[key]))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// text returns the object as a file. It keeps the earlier text if that means the same.
func (o object) text(earlier object, earlierText []byte) []byte {
	differs := func(key string) bool { return !equal(o.values[key], earlier.values[key]) }
	if !slices.ContainsFunc(keysOf(o, earlier), differs) {
		return earlierText
	}
	encoded := o.encode()
	if indentedSize(encoded) > MaxSize {
		return encoded
	}
	var out bytes.Buffer
	_ = json.Indent(&out, encoded, "", "  ") // Its parts have all been parsed.
	return append(out.Bytes(), '\n')
}

// indentedSize returns an upper bound on the size of valid JSON once it is
// indented. Deep nesting can make that thousands of times its own size.
func indentedSize(data []byte) int {
	size := len(data) + 1
	depth := 0
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			size += 2 * (1 + 2*depth)
		case c == '}' || c == ']':
			depth--
		case c == ',':
			size += 1 + 2*depth
		case c == ':':
			size++
		}
	}
	return size
}

// keysOf returns the keys of a, then those that only b has.
func keysOf(a, b object) []string {
	return append(slices.Clone(a.keys), slices.DeleteFunc(slices.Clone(b.keys), func(key string) bool { return a.values[key] != nil })...)
}

func compact(value json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Compact(&out, value) // A missing value gives "".
	return out.String()
}

func equal(a, b json.RawMessage) bool { return bytes.Equal(a, b) || compact(a) == compact(b) }

// maxDepth bounds the work that a deeply nested copy can cause.
const maxDepth = 16

func mergeObjects(base, private, actual object, depth int) (merged object) {
	for _, key := range keysOf(actual, private) {
		merged.set(key, mergeValues(base.values[key], private.values[key], actual.values[key], depth))
	}
	return merged
}

func mergeValues(base, private, actual json.RawMessage, depth int) json.RawMessage {
	switch {
	case equal(private, base):
		return actual
	case private == nil && !equal(actual, base): // The user's newer value outweighs the session's removal.
		return actual
	case equal(actual, base) || equal(actual, private) || actual == nil || depth == maxDepth:
		return private
	}
	baseObject, _ := parseObject(base) // A member that both sides added has an empty base.
	privateObject, err1 := parseObject(private)
	actualObject, err2 := parseObject(actual)
	if err1 == nil && err2 == nil {
		return mergeObjects(baseObject, privateObject, actualObject, depth+1).encode()
	}
	if private[0] == '[' && actual[0] == '[' {
		return mergeArrays(base, private, actual)
	}
	return private
}

// mergeArrays applies the session's additions and removals to the user's array.
func mergeArrays(base, private, actual json.RawMessage) json.RawMessage {
	elements := func(array json.RawMessage) (list []json.RawMessage, has map[string]bool) {
		_ = json.Unmarshal(array, &list) // A base of another type has none.
		has = map[string]bool{}
		for _, element := range list {
			has[compact(element)] = true
		}
		return list, has
	}
	_, inBase := elements(base)
	privateList, inPrivate := elements(private)
	actualList, inActual := elements(actual)
	var merged [][]byte
	for _, element := range actualList {
		if inPrivate[compact(element)] || !inBase[compact(element)] {
			merged = append(merged, element)
		}
	}
	for _, element := range privateList {
		if !inBase[compact(element)] && !inActual[compact(element)] {
			merged = append(merged, element)
		}
	}
	return slices.Concat([]byte("["), bytes.Join(merged, []byte(",")), []byte("]"))
}
