package table

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Keys has the values that each key may get, by the key's pattern. Dots divide a
// pattern into the names of nested keys, \. is a dot in a name, and a name can have one *.
type Keys map[string]Values

// Values are all those of a kind, or some literal ones.
type Values struct {
	Kind  Kind
	OneOf []string
}

// Kind names a set of values. A format can have kinds of its own.
type Kind string

// The kinds of JSON value.
const (
	Boolean Kind = "boolean"
	Number  Kind = "number"
	// Short is a boolean, a number, null or a string of up to maxShort bytes.
	Short Kind = "short"
	// Version is a string such as 1.2.3, which a package manager cannot take for a path or a URL.
	Version Kind = "version"
	// Anything includes arrays, and all the keys below the one that is named.
	Anything Kind = "anything"
)

const maxShort = 1 << 10

// UnmarshalYAML takes a list for patterns that may get anything.
func (k *Keys) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return node.Decode((*map[string]Values)(k))
	}
	var patterns []string
	err := node.Decode(&patterns)
	*k = Keys{}
	for _, pattern := range patterns {
		(*k)[pattern] = Values{Kind: Anything}
	}
	return err
}

// UnmarshalYAML takes a word for a kind, and a list for literal values.
func (v *Values) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode {
		return node.Decode(&v.OneOf)
	}
	return node.Decode(&v.Kind)
}

// AllowsJSON reports whether a nested key may get a compact JSON value. A nil value stands for the key's removal.
func (k Keys) AllowsJSON(key []string, value []byte) bool {
	for pattern, values := range k {
		names := splitPattern(pattern)
		fits := len(names) == len(key) || (len(names) < len(key) && values.Kind == Anything)
		if fits && slices.EqualFunc(names, key[:len(names)], matches) && (value == nil || values.includeJSON(value)) {
			return true
		}
	}
	return false
}

// Below reports whether a pattern can match a key that lies below another.
func (k Keys) Below(key []string) bool {
	for pattern := range k {
		if names := splitPattern(pattern); len(names) > len(key) && slices.EqualFunc(names[:len(key)], key, matches) {
			return true
		}
	}
	return false
}

func splitPattern(pattern string) []string {
	const escapedDot = "\x00"
	names := strings.Split(strings.ReplaceAll(pattern, `\.`, escapedDot), ".")
	for i, name := range names {
		names[i] = strings.ReplaceAll(name, escapedDot, ".")
	}
	return names
}

func matches(pattern, name string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	rest, begins := strings.CutPrefix(name, prefix)
	return begins && (rest == "" && !wild || wild && strings.HasSuffix(rest, suffix))
}

func (v Values) includeJSON(value []byte) bool {
	text := string(value)
	_ = json.Unmarshal(value, &text) // Any value but a string stays as it is written.
	switch v.Kind {
	case Anything:
		return true
	case Boolean:
		return string(value) == "true" || string(value) == "false"
	case Number:
		return strings.IndexByte("-0123456789", value[0]) >= 0
	case Short:
		return value[0] != '{' && value[0] != '[' && len(value) <= maxShort
	case Version:
		return strings.Trim(text, "0123456789.") == "" && strings.Trim(text, ".") != ""
	}
	return slices.Contains(v.OneOf, text)
}
