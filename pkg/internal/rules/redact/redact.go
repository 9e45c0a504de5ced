// Package redact takes the secrets out of a tool's configuration file and keeps
// its settings. Comments go too, since old tokens are often left in them. What
// cannot be parsed is left out.
package redact

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Redactor decides about each setting.
type Redactor struct {
	// IsSecret recognises secrets beyond those that these files are known to hold.
	IsSecret func(name, value string) bool
	// IsSet reports whether the session has an environment variable.
	IsSet func(variable string) bool
}

var (
	secretKey   = lazy.Regexp(`(?i)auth($|s$|token|ident|orization)|token|passw|passphrase|secret|creds|credhelpers|headers|key(\[\])?$|(^|[:_-])(otp|cert|username)(\[\])?$`)
	reference   = lazy.Regexp(`^\$\{(\w+)\}$`)
	urlUserinfo = lazy.Regexp(`://[^\s]*@([^\s@/]*\.|localhost|\[|[^\s@/]+:\d)`)
	urlQuery    = lazy.Regexp(`(://[^\s?]*)\?[^\s"']*`)
	iniLine     = lazy.Regexp(`^\s*([^\s=#;][^=#;]*?)\s*=\s*(.*?)(\s+[#;].*)?\s*$`)
	yarnLine    = lazy.Regexp(`^("[^"]*"|[^\s"#]+)\s+(.*?)(\s+#.*)?\s*$`)
)

// value returns what a setting keeps of its value, and whether it is kept.
func (r Redactor) value(key, value string) (string, bool) {
	bare := strings.Trim(value, `"'`)
	// Yarn fails on a reference to a variable that is not set.
	if m := reference().FindStringSubmatch(bare); m != nil {
		return value, r.IsSet(m[1])
	}
	if bare == "true" || bare == "false" {
		return value, true
	}
	value = urlQuery().ReplaceAllString(urlUserinfo().ReplaceAllString(value, "://$1"), "$1")
	return value, !secretKey().MatchString(key) && !r.IsSecret("", strings.Trim(value, `"'`))
}

// Npmrc redacts npm's INI format.
func (r Redactor) Npmrc(data []byte) []byte { return r.lines(data, iniLine().FindStringSubmatch, "=") }

// Yarnrc redacts the format of Yarn 1.
func (r Redactor) Yarnrc(data []byte) []byte {
	return r.lines(data, yarnLine().FindStringSubmatch, " ")
}

func (r Redactor) lines(data []byte, parse func(string) []string, separator string) (out []byte) {
	for line := range strings.Lines(string(data)) {
		m := parse(strings.TrimRight(line, "\r\n"))
		if m == nil {
			continue
		}
		if value, kept := r.value(strings.Trim(m[1], `"'`), m[2]); kept && !urlUserinfo().MatchString(m[1]) {
			out = append(out, m[1]+separator+value+"\n"...)
		}
	}
	return out
}

// YAML redacts a YAML document.
func (r Redactor) YAML(data []byte) []byte {
	var doc yaml.Node
	if yaml.Unmarshal(data, &doc) != nil || len(doc.Content) == 0 {
		return nil
	}
	root := r.node("", doc.Content[0])
	if root == nil {
		return nil
	}
	out, _ := yaml.Marshal(root) // Nothing is shown of a document that cannot be written.
	return out
}

// node returns nil for what is left out. An alias is, because its anchor may be a secret.
func (r Redactor) node(key string, n *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Style: n.Style}
	switch {
	case n.Kind == yaml.ScalarNode:
		value, kept := r.value(key, n.Value)
		if !kept {
			return nil
		}
		out.Value = value
	case n.Kind == yaml.AliasNode || secretKey().MatchString(key):
		return nil
	case n.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			name := r.node("", pair[0])
			if value := r.node(pair[0].Value, pair[1]); name != nil && value != nil {
				out.Content = append(out.Content, name, value)
			}
		}
	default:
		for _, item := range n.Content {
			if kept := r.node(key, item); kept != nil {
				out.Content = append(out.Content, kept)
			}
		}
	}
	return out
}

// JSON redacts a JSON object. Of its values it keeps objects, strings and lists of strings.
func (r Redactor) JSON(data []byte) []byte {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(data, &object) // What is not an object becomes an empty one.
	kept := map[string]json.RawMessage{}
	for key, raw := range object {
		var text string
		var list []string
		switch {
		case secretKey().MatchString(key):
		case raw[0] == '{':
			kept[key] = r.JSON(raw)
		case json.Unmarshal(raw, &text) == nil:
			if text, ok := r.value(key, text); ok {
				kept[key], _ = json.Marshal(text) // A string always encodes.
			}
		case json.Unmarshal(raw, &list) == nil:
			changed := func(item string) bool {
				value, ok := r.value(key, item)
				return !ok || value != item
			}
			kept[key], _ = json.Marshal(slices.DeleteFunc(list, changed)) // So does a list of them.
		}
	}
	out, _ := json.Marshal(kept) // Each part is valid.
	return out
}
