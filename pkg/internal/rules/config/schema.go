package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// checker checks what a key holds, and returns a Value for each of its entries.
type checker func(n *yaml.Node, key string) ([]Value, error)

// keys is the keys of a mapping.
type keys map[string]checker

// scopeKeys are the keys that a project's entry can have too.
var scopeKeys = sync.OnceValue(func() keys {
	k := keys{
		networkKey:      text(oneOf("https", "filter", "off")),
		"ask":           boolean,
		"undo":          boolean,
		"undo_max_size": text(parses(parseSize)),
		"undo_max_days": text(parses(parseDays)),
		memoryKey:       text(CheckMemory),
		timeoutKey:      text(CheckTimeout),
		"quiet":         boolean,
		"record":        boolean,
		reducedKey:      boolean,
	}
	for _, spec := range grant.Specs {
		k[string(spec.Kind)] = list(text(grantValue(spec.Kind)))
	}
	return k
})

// ownKeys are the other keys at the top of the file. The projects and the secrets' commands go straight into c.
func (c *Config) ownKeys() keys {
	k := keys{"require_root_owned": boolean, "projects": list(c.addProject), secretCommandsKey: c.addSecretCommands}
	for _, a := range registry.All {
		section := keys{}
		for _, s := range a.Settings {
			section[s.Key] = boolean
			if len(s.Values) > 0 {
				section[s.Key] = text(oneOf(s.Values...))
			}
			k[a.Name+"."+s.Key] = section[s.Key]
		}
		k[a.Name] = func(n *yaml.Node, key string) ([]Value, error) { return section.check(n, key, key+".") }
	}
	return k
}

func (k keys) with(more keys) keys {
	maps.Copy(more, k)
	return more
}

// parse returns the values in a file.
func (k keys) parse(data []byte) ([]Value, error) {
	root, err := document(data)
	if err != nil || root == nil {
		return nil, err
	}
	return k.check(root.Content[0], "the file", "")
}

// document returns a file's one YAML document, or nil if it has none.
func document(data []byte) (*yaml.Node, error) {
	var found *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return found, checkAliases(found)
		case err != nil:
			return nil, syntaxError(data, err)
		case empty(doc.Content[0]):
		case found != nil:
			return nil, at(&doc, "a second document begins here: remove the ---")
		default:
			found = &doc
		}
	}
}

// checkAliases refuses a document that would be much larger than MaxSize with its aliases written out.
// It stops counting there, so it also ends for an alias that leads back to itself.
func checkAliases(doc *yaml.Node) error {
	size := 0
	var alias *yaml.Node
	for pending := []*yaml.Node{doc}; doc != nil && len(pending) > 0; pending = pending[1:] {
		if pending[0].Kind == yaml.AliasNode {
			alias = pending[0]
		}
		n := target(pending[0])
		size += len(n.Value) + len(n.Content)
		if size > 2*MaxSize && alias != nil {
			return at(alias, "aliases such as *%s repeat so much that the file would be larger than %d bytes without them", alias.Value, MaxSize)
		}
		pending = append(pending, n.Content...)
	}
	return nil
}

// unquotedStar matches a value that begins with *, as a host's wildcard does. YAML reads it as an alias.
var unquotedStar = lazy.Regexp(`^[^#]*?(?:[:-]\s+|[\[,]\s*|^\s*)(\*(?:[^\w\s,\]][^\s,\]]*)?)(?:[\s,\]]|$)`)

func syntaxError(data []byte, err error) error {
	for i, line := range strings.Split(string(data), "\n") {
		if strings.Contains(line, ":\u00a0") {
			return fmt.Errorf("line %d: a no-break space follows the colon: replace it with a plain space", i+1)
		}
		if m := unquotedStar().FindStringSubmatch(line); m != nil {
			return fmt.Errorf("line %d: in YAML a value that begins with * needs quotes: write %q", i+1, m[1])
		}
	}
	return errors.New(strings.Replace(strings.TrimPrefix(err.Error(), "yaml: "), "start any token", "start any token, such as a tab in the indentation or a backtick", 1))
}

func at(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

func empty(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value == "" }

// target follows an alias.
func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// check returns the values in a mapping, with a prefix before each key.
func (k keys) check(n *yaml.Node, within, prefix string) (values []Value, err error) {
	if n.Kind != yaml.MappingNode && !empty(n) {
		return nil, at(n, "%s takes lines of the form `key: value`", within)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := strings.ToLower(pair[0].Value)
		if k[key] == nil {
			return nil, at(pair[0], "unknown key %q; did you mean %q?", pair[0].Value, k.nearest(key))
		}
		checked, err := k[key](target(pair[1]), prefix+key)
		if err != nil {
			return nil, err
		}
		// A key of a section can also be written with a dot.
		names := []string{prefix + key}
		for _, v := range checked {
			names = append(names, v.Key)
		}
		for _, name := range slices.Compact(names) {
			if first, twice := seen[name]; twice {
				return nil, at(pair[0], "%s is given twice, first on line %d", name, first)
			}
			seen[name] = pair[0].Line
		}
		values = append(values, checked...)
	}
	return values, nil
}

func (k keys) nearest(key string) string {
	key = key[:min(len(key), 64)]
	return slices.MinFunc(slices.Sorted(maps.Keys(k)), func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
}

func (c *Config) addProject(n *yaml.Node, key string) ([]Value, error) {
	values, err := scopeKeys().with(keys{"path": text(path)}).check(n, "each entry of "+key, "")
	i := slices.IndexFunc(values, func(v Value) bool { return v.Key == "path" })
	if err != nil || i < 0 {
		return nil, cmp.Or(err, at(n, "this entry of %s has no path", key))
	}
	project := values[i].Text
	c.projects = append(c.projects, scope{project: project, values: slices.Delete(values, i, i+1)})
	return nil, nil
}

const secretCommandsKey = "secret_commands"

// addSecretCommands keeps the case of its keys, since they name variables.
func (c *Config) addSecretCommands(n *yaml.Node, key string) ([]Value, error) {
	if n.Kind != yaml.MappingNode && !empty(n) {
		return nil, at(n, "%s takes lines of the form `NAME: command`", key)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		name, command := pair[0].Value, target(pair[1])
		switch err := secret.CheckKey(name); {
		case err != nil:
			return nil, at(pair[0], "%s: %v", key, err)
		case c.SecretCommands[name] != "":
			return nil, at(pair[0], "%s: %s is given twice", key, name)
		case command.Kind != yaml.ScalarNode || command.Tag == "!!null" || strings.TrimSpace(command.Value) == "":
			return nil, at(command, "%s: %s takes a shell command", key, name)
		}
		c.SecretCommands[name] = command.Value
	}
	return nil, nil
}

// EmptyList is the one value of an exec list without entries, which still begins an allowlist.
const EmptyList = "[]"

// list takes a single value as a list of one.
func list(each checker) checker {
	return func(n *yaml.Node, key string) (values []Value, err error) {
		items := n.Content
		if n.Kind != yaml.SequenceNode && !empty(n) {
			items = []*yaml.Node{n}
		}
		switch {
		case len(items) > policy.MaxGrants:
			return nil, at(n, "%s has more than %d entries", key, policy.MaxGrants)
		case len(items) == 0 && key == string(grant.Exec):
			return []Value{{Key: key, Text: EmptyList}}, nil
		}
		for _, item := range items {
			checked, err := each(target(item), key)
			if err != nil {
				return nil, err
			}
			values = append(values, checked...)
		}
		return values, nil
	}
}

func text(valid func(string) error) checker {
	return func(n *yaml.Node, key string) ([]Value, error) {
		switch {
		case n.Kind != yaml.ScalarNode:
			return nil, at(n, "%s takes a plain value here, not a list or keys", key)
		case n.Tag == "!!null" && n.Value == "~":
			return nil, at(n, `%s: in YAML a bare ~ means nothing; for the home directory write "~"`, key)
		case n.Tag == "!!null" || n.Value == "":
			return nil, at(n, "%s has an empty value", key)
		case strings.TrimFunc(n.Value, invisible) != n.Value && n.Style == 0:
			return nil, at(n, "%s: %+q begins or ends with an invisible character, such as a no-break space: remove it, or put the value in quotes", key, n.Value)
		}
		if err := errors.Join(policy.CheckText(n.Value), valid(n.Value)); err != nil {
			return nil, at(n, "%s: %v", key, err)
		}
		return []Value{{Key: key, Text: n.Value}}, nil
	}
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func boolean(n *yaml.Node, key string) ([]Value, error) {
	var on bool
	if n.Tag == "!!null" || n.Decode(&on) != nil {
		return nil, at(n, "%s takes true or false", key)
	}
	return []Value{{Key: key, Text: strconv.FormatBool(on)}}, nil
}

// severalPaths matches a list that YAML has read as one text.
var severalPaths = lazy.Regexp(`(,\s*|\s-\s+)(~/|/)|\s~/`)

func path(value string) error {
	if value != "~" && !strings.HasPrefix(value, "~/") && !strings.HasPrefix(value, "/") {
		return fmt.Errorf("%q is a relative path: begin it with / or ~/", value)
	}
	if severalPaths().MatchString(value) {
		return fmt.Errorf("%q looks like several paths: write [a, b], or give each a line that begins with -", value)
	}
	return nil
}

// CheckPath refuses a path that the file cannot hold.
func CheckPath(value string) error { return cmp.Or(policy.CheckPath(value), path(value)) }

// grantValue returns the check for the values of one kind of grant.
func grantValue(kind grant.Kind) func(string) error {
	return func(value string) error {
		r, err := grant.Grant{Kind: kind, Value: value}.Rule()
		switch {
		case err != nil:
			return err
		case grant.Grant{Kind: kind, Value: value}.Anywhere():
			return nil
		case r.Path != "":
			return path(r.Path)
		case kind == grant.Secret:
			_, err := secret.Parse(value)
			return err
		case kind == grant.Preset:
			return preset.Selection{}.Apply(nil, []string{value})
		case kind == grant.Without:
			return preset.Selection{}.Apply([]string{value}, nil)
		}
		return nil
	}
}

func oneOf(values ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(values, value) {
			return fmt.Errorf("%q is not one of %s", value, strings.Join(values, ", "))
		}
		return nil
	}
}
