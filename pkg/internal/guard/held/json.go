package held

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// Limits on the work that a file can cause. Below maxDepth an object counts as one value.
const (
	maxJSON  = 4 << 20
	maxDepth = 8
)

// member is a nested key of a JSON object with its compact value. An object with members is none itself.
type member struct {
	key   []string
	value hujson.Value
}

func (m member) name() string {
	names := slices.Clone(m.key)
	for i, name := range names {
		if name == "" || strings.ContainsAny(name, `.:" `) {
			names[i] = strconv.Quote(name)
		}
	}
	return strings.Join(names, ".")
}

// parseJSON takes a missing or blank file for an empty object.
func parseJSON(text []byte) (hujson.Value, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	switch {
	case len(text) > maxJSON:
		return hujson.Value{}, errors.New("it is too large")
	case len(text) == 0:
		text = []byte("{}")
	}
	// The newline ends a comment on the last line.
	v, err := hujson.Parse(append(bytes.Clone(text), '\n'))
	if err == nil && v.Value.Kind() != '{' {
		err = errors.New("it is no JSON object")
	}
	if err == nil {
		v.Minimize()
	}
	return v, err
}

// members flattens a file. Programs disagree about a repeated key, so that is an error.
func members(text []byte) (all []member, err error) {
	var add func(key []string, v hujson.Value)
	add = func(key []string, v hujson.Value) {
		object, isObject := v.Value.(*hujson.Object)
		if len(key) > 0 && (!isObject || len(object.Members) == 0 || len(key) == maxDepth) {
			all = append(all, member{key, v})
			return
		}
		seen := map[string]bool{}
		for _, m := range object.Members {
			name := m.Name.Value.(hujson.Literal).String()
			if seen[name] {
				err = fmt.Errorf("it repeats the key %q", name)
			}
			seen[name] = true
			add(append(slices.Clip(key), name), m.Value)
		}
	}
	top, err := parseJSON(text)
	if err == nil {
		add(nil, top)
	}
	return all, err
}

// changedMembers returns those that only one of two files has.
func changedMembers(before, after []byte) (removed, added []member, err error) {
	removed, errBefore := members(before)
	added, errAfter := members(after)
	identity := func(m member) string { return m.name() + m.value.String() }
	return without(removed, added, identity), without(added, removed, identity), errors.Join(errBefore, errAfter)
}

func without[T any](all, others []T, identity func(T) string) []T {
	known := map[string]bool{}
	for _, other := range others {
		known[identity(other)] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return known[identity(one)] })
}

func jsonLines(before, after []byte) (lines []string, err error) {
	removed, added, err := changedMembers(before, after)
	old := map[string]member{}
	for _, m := range removed {
		old[m.name()] = m
	}
	for _, m := range without(removed, added, member.name) {
		if m.value.String() != "{}" || len(added) == 0 { // An object that has got members has not gone.
			lines = append(lines, fmt.Sprintf("- %s: %s", m.name(), m.value))
		}
	}
	for _, m := range added {
		was, existed := old[m.name()]
		if more := appended(was.value, m.value); more != nil {
			lines = append(lines, fmt.Sprintf("+ %s: [..., %s]", m.name(), strings.Join(more, ",")))
			continue
		}
		if existed {
			lines = append(lines, fmt.Sprintf("- %s: %s", m.name(), was.value))
		}
		lines = append(lines, fmt.Sprintf("+ %s: %s", m.name(), m.value))
	}
	return lines, err
}

// appended returns the elements that an array has got at its end, or nil if it has changed in another way.
func appended(before, after hujson.Value) []string {
	was, now := elements(before), elements(after)
	if len(was) == 0 || len(now) <= len(was) || !slices.Equal(was, now[:len(was)]) {
		return nil
	}
	return now[len(was):]
}

func elements(v hujson.Value) (texts []string) {
	if array, isArray := v.Value.(*hujson.Array); isArray {
		for _, e := range array.Elements {
			texts = append(texts, e.String())
		}
	}
	return texts
}
