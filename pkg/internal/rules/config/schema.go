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

// checker checks the value of a key, and returns it in its canonical form.
type checker func(n *yaml.Node, key string) (*yaml.Node, error)

// keys is the keys of a mapping.
type keys map[string]checker

// scopeKeys are the keys that a project's entry can have too.
var scopeKeys = sync.OnceValue(func() keys {
	k := keys{
		"network":       text(oneOf("https", "filter", "off")),
		"ask":           boolean,
		"undo":          boolean,
		"undo_max_size": text(parses(parseSize)),
		"undo_max_days": text(parses(parseDays)),
		"quiet":         boolean,
		"record":        boolean,
		"reduced":       boolean,
	}
	for _, spec := range grant.Specs {
		k[string(spec.Kind)] = list(text(grantValue(spec.Kind)))
	}
	return k
})

var fileKeys = sync.OnceValue(func() keys {
	k := keys{"require_root_owned": boolean, "projects": list(project), secretCommandsKey: secretCommands}
	for _, a := range registry.All {
		section := keys{}
		for _, s := range a.Settings {
			section[s.Key] = boolean
			if len(s.Values) > 0 {
				section[s.Key] = text(oneOf(s.Values...))
			}
			k[a.Name+"."+s.Key] = section[s.Key]
		}
		k[a.Name] = section.check
	}
	return scopeKeys().with(k)
})

func (k keys) with(more keys) keys {
	maps.Copy(more, k)
	return more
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

func scalar(tag, value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value}
}

// target follows an alias.
func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (k keys) check(n *yaml.Node, within string) (*yaml.Node, error) {
	plain := &yaml.Node{Kind: yaml.MappingNode}
	if n.Kind != yaml.MappingNode && !empty(n) {
		return nil, at(n, "%s takes lines of the form `key: value`", cmp.Or(within, "the file"))
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := strings.ToLower(pair[0].Value), target(pair[1])
		check := k[key]
		if check == nil {
			return nil, at(pair[0], "unknown key %q; did you mean %q?", pair[0].Value, k.nearest(key))
		}
		checked, err := check(value, key)
		if err != nil {
			return nil, err
		}
		names := []string{key}
		for i := 0; checked.Kind == yaml.MappingNode && i < len(checked.Content); i += 2 {
			names = append(names, key+"."+checked.Content[i].Value)
		}
		for _, name := range names {
			if first, twice := seen[name]; twice {
				return nil, at(pair[0], "%s is given twice, first on line %d", name, first)
			}
			seen[name] = pair[0].Line
		}
		plain.Content = append(plain.Content, scalar("!!str", key), checked)
	}
	return plain, nil
}

func (k keys) nearest(key string) string {
	key = key[:min(len(key), 64)]
	return slices.MinFunc(slices.Sorted(maps.Keys(k)), func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
}

func project(n *yaml.Node, key string) (*yaml.Node, error) {
	plain, err := scopeKeys().with(keys{"path": text(path)}).check(n, "each entry of "+key)
	if err == nil && member(plain, "path") == nil {
		return nil, at(n, "this entry of %s has no path", key)
	}
	return plain, err
}

const secretCommandsKey = "secret_commands"

// secretCommands keeps the case of its keys, since they name variables.
func secretCommands(n *yaml.Node, key string) (*yaml.Node, error) {
	plain := &yaml.Node{Kind: yaml.MappingNode}
	if n.Kind != yaml.MappingNode && !empty(n) {
		return nil, at(n, "%s takes lines of the form `NAME: command`", key)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if err := secret.CheckKey(pair[0].Value); err != nil {
			return nil, at(pair[0], "%s: %v", key, err)
		}
		command := target(pair[1])
		if command.Kind != yaml.ScalarNode || command.Tag == "!!null" || strings.TrimSpace(command.Value) == "" {
			return nil, at(command, "%s: %s takes a shell command", key, pair[0].Value)
		}
		plain.Content = append(plain.Content, scalar("!!str", pair[0].Value), scalar("!!str", command.Value))
	}
	return plain, nil
}

// member returns the value of a mapping's key, in any case, or nil.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if strings.EqualFold(pair[0].Value, key) {
			return pair[1]
		}
	}
	return nil
}

// list takes a single value as a list of one.
func list(each checker) checker {
	const maxItems = policy.MaxGrants
	return func(n *yaml.Node, key string) (*yaml.Node, error) {
		plain, items := &yaml.Node{Kind: yaml.SequenceNode}, n.Content
		if n.Kind != yaml.SequenceNode && !empty(n) {
			items = []*yaml.Node{n}
		}
		if len(items) > maxItems {
			return nil, at(n, "%s has more than %d entries", key, maxItems)
		}
		for _, item := range items {
			checked, err := each(target(item), key)
			if err != nil {
				return nil, err
			}
			plain.Content = append(plain.Content, checked)
		}
		return plain, nil
	}
}

func text(valid func(string) error) checker {
	return func(n *yaml.Node, key string) (*yaml.Node, error) {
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
		return scalar("!!str", n.Value), nil
	}
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func boolean(n *yaml.Node, key string) (*yaml.Node, error) {
	var on bool
	if n.Tag == "!!null" || n.Decode(&on) != nil {
		return nil, at(n, "%s takes true or false", key)
	}
	return scalar("!!bool", strconv.FormatBool(on)), nil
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
