// Package redact takes the secrets out of a tool's configuration file and keeps
// its settings. Comments go too, since old tokens are often left in them. What
// cannot be parsed is left out.
package redact

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Redactor decides about each setting.
type Redactor struct {
	// IsSecret recognises secrets beyond those that these files are known to hold.
	IsSecret func(name, value string) bool
	// IsSet reports whether the session has an environment variable.
	IsSet func(variable string) bool
}

// Format names the syntax of a file.
type Format string

// For returns the function that redacts a format, or nil if there is none.
func (r Redactor) For(format Format) func([]byte) []byte {
	return map[Format]func([]byte) []byte{"npmrc": r.Npmrc, "yarnrc": r.Yarnrc, "yaml": r.YAML, "json": r.JSON}[format]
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
	value = URLs(value)
	setting := scope().ReplaceAllString(key, "") // A scope can have any name, such as @design-tokens.
	return value, !secretKey().MatchString(setting) && !r.IsSecret("", strings.Trim(value, `"'`))
}

// URLs removes the user, password and query of each URL in a text.
func URLs(text string) string { return urlQuery().ReplaceAllString(withoutLogins(text), "$1") }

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

// JSON redacts a JSON object.
func (r Redactor) JSON(data []byte) []byte {
	object := map[string]any{}
	if json.Valid(data) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		_ = decoder.Decode(&object)
	}
	if object == nil { // What is not an object becomes an empty one.
		return []byte("{}")
	}
	kept, _ := r.jsonValue("", object)
	out, _ := json.Marshal(kept) // What was decoded can be encoded.
	return out
}

// jsonValue returns what a setting keeps of its value, and whether it is kept.
func (r Redactor) jsonValue(key string, value any) (any, bool) {
	if secretKey().MatchString(key) {
		_, isFlag := value.(bool)
		return value, isFlag
	}
	switch value := value.(type) {
	case string:
		return r.value(key, value)
	case map[string]any:
		kept := map[string]any{}
		for name, item := range value {
			if item, ok := r.jsonValue(name, item); ok {
				kept[name] = item
			}
		}
		return kept, true
	case []any:
		kept := []any{}
		for _, item := range value {
			if item, ok := r.jsonValue(key, item); ok {
				kept = append(kept, item)
			}
		}
		return kept, true
	default:
		return value, true
	}
}
