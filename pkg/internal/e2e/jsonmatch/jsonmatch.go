// Package jsonmatch compares JSON with a pattern, so that a golden file fails
// on a removed or changed key and accepts an added one.
//
// A pattern is JSON. An object matches one that has at least its keys. An array
// matches one with the same elements in the same order. If its last element is
// "...", it matches one that has its other elements anywhere. The strings
// "<number>" and "<time>" match any number and any RFC 3339 time, "<absent>"
// matches a missing key, and <text> inside a string matches any text.
package jsonmatch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Match returns an error that lists where data differs from the pattern. Both
// are sequences of JSON values, as in JSON Lines, and are compared like arrays.
func Match(pattern, data []byte) error {
	want, err := decode(pattern)
	if err != nil {
		return fmt.Errorf("the pattern is not JSON: %w", err)
	}
	if len(want) == 0 {
		return errors.New("the pattern is empty")
	}
	got, err := decode(data)
	if err != nil {
		return fmt.Errorf("the data is not JSON: %w", err)
	}
	return matchArray("", want, got)
}

func decode(data []byte) ([]any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var values []any
	for {
		var value any
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

func match(path string, want, got any) error {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return matchObject(path, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok {
			return matchArray(path, want, got)
		}
	case string:
		if matchString(want, got) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return fmt.Errorf("%s is %s, want %s", path, encode(got), encode(want))
}

func matchObject(path string, want, got map[string]any) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(want)) {
		value, present := got[key]
		if present {
			errs = append(errs, match(path+"."+key, want[key], value))
		} else if want[key] != "<absent>" {
			errs = append(errs, fmt.Errorf("%s.%s is missing", path, key))
		}
	}
	return errors.Join(errs...)
}

func matchArray(path string, want, got []any) error {
	var errs []error
	if last := len(want) - 1; last >= 0 && want[last] == "..." {
		for _, element := range want[:last] {
			if !slices.ContainsFunc(got, func(value any) bool { return match(path, element, value) == nil }) {
				errs = append(errs, fmt.Errorf("%s[] has no element that matches %s", path, encode(element)))
			}
		}
		return errors.Join(errs...)
	}
	if len(got) != len(want) {
		return fmt.Errorf("%s[] has %d elements, want %d", path, len(got), len(want))
	}
	for i := range want {
		errs = append(errs, match(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]))
	}
	return errors.Join(errs...)
}

func matchString(want string, got any) bool {
	text, isString := got.(string)
	switch want {
	case "<number>":
		_, isNumber := got.(json.Number)
		return isNumber
	case "<time>":
		_, err := time.Parse(time.RFC3339, text)
		return err == nil
	}
	expression := strings.ReplaceAll(regexp.QuoteMeta(want), "<text>", ".*")
	return isString && regexp.MustCompile("(?s)^"+expression+"$").MatchString(text)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // A decoded value always encodes.
	return data
}
