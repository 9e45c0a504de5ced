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
	hostAndPort = lazy.Regexp(`^([^:\[]*|\[[^\]]*\])(:(\d+|\$\{\w+\}))?$`)
	proxyLogin  = lazy.Regexp(`^(["']?).*@`)
	scope       = lazy.Regexp(`^@[^:/]+:`)
	// iniFlag is a name with no value, which npm takes as true. A single word might be a password.
	iniFlag  = lazy.Regexp(`^[a-z]+(-[a-z]+)+$`)
	urlQuery = lazy.Regexp(`(://[^\s?]*)\?[^\s"']*`)
	iniLine  = lazy.Regexp(`^\s*([^\s=#;][^=#;]*?)\s*=\s*("[^"]*"|'[^']*'|.*?)(\s+[#;].*)?\s*$`)
	yarnLine = lazy.Regexp(`^("[^"]*"|[^\s"#]+)\s+("[^"]*"|.*?)(\s+#.*)?\s*$`)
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
	if strings.HasSuffix(strings.ToLower(key), "proxy") && !strings.Contains(value, "://") {
		value = proxyLogin().ReplaceAllString(value, "$1")
	}
	value = urlQuery().ReplaceAllString(withoutLogins(value), "$1")
	setting := scope().ReplaceAllString(key, "") // A scope can have any name, such as @design-tokens.
	return value, !secretKey().MatchString(setting) && !r.IsSecret("", strings.Trim(value, `"'`))
}

// withoutLogins removes the user and password of each URL in a text. An @ in the path stays.
func withoutLogins(text string) string {
	parts := strings.Split(text, "://")
	for i, rest := range parts[1:] {
		authority, _, _ := strings.Cut(rest, "/")
		host := strings.LastIndex(authority, "@") + 1
		// What is not a host is the start of a password with a slash in it.
		if !hostAndPort().MatchString(authority[host:]) {
			host = strings.LastIndex(rest, "@") + 1
		}
		parts[i+1] = rest[host:]
	}
	return strings.Join(parts, "://")
}

// Npmrc redacts npm's INI format.
func (r Redactor) Npmrc(data []byte) []byte {
	parse := func(line string) []string {
		if name := strings.TrimSpace(line); iniFlag().MatchString(name) {
			line = name + "=true"
		}
		return iniLine().FindStringSubmatch(line)
	}
	return r.lines(data, parse, "=")
}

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
		if value, kept := r.value(strings.Trim(m[1], `"'`), m[2]); kept && withoutLogins(m[1]) == m[1] {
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
			setting := pair[0].Value
			// The keys of these two mappings are the user's names, which say nothing about secrets.
			if (key == "npmScopes" || key == "npmRegistries") && pair[1].Kind == yaml.MappingNode {
				setting = ""
			}
			if value := r.node(setting, pair[1]); name != nil && value != nil {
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
