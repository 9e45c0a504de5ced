package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Locate returns the installation of this process, under the machine's managed policy.
// That is read for each use, so a new one binds the grants to a running session too.
func Locate() (install.Installation, error) {
	in, err := install.Locate()
	in.ReadManaged = func() (*compile.Managed, error) { return LoadManaged(install.ManagedPath()) }
	return in, err
}

// LoadManaged reads a managed policy. It returns nil if there is none.
func LoadManaged(path string) (*compile.Managed, error) {
	data, found, err := read(path, install.CheckRoots)
	if err != nil || !found {
		return nil, err
	}
	d, err := ParseManaged(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d.Path = path
	return d, nil
}

const (
	allowKey = "allow"
	// projectKey is the one key under allowKey that is no kind of grant.
	projectKey = "project"
	// anyValue, in place of a list under allowKey, lifts the limit on that kind.
	anyValue = "any"
)

// inForce are the kinds of which the top of a managed policy has lists.
var inForce = []grant.Kind{grant.Hide, grant.Exec, grant.Preset, grant.Without}

// ParseManaged decodes a managed policy's text.
func ParseManaged(data []byte) (*compile.Managed, error) {
	d := &compile.Managed{Layer: compile.Layer{Source: policy.FromManaged}, Values: map[string]string{reducedKey: "false"}, Allow: map[grant.Kind][]string{}}
	// open has the kinds that the file says are not limited.
	open := map[grant.Kind]bool{}
	values, err := managedKeys(d, open).parse(data)
	// A file is empty while it is rewritten in place, and after a copy that failed. That must not lift the policy.
	if err == nil && len(values) == 0 && len(d.Allow) == 0 && len(open) == 0 {
		return nil, errors.New("the file has no rules: write them again, or remove the file to have no managed policy")
	}
	for _, v := range values {
		kind := grant.Kind(v.Key)
		d.Layer.LimitExec = d.Layer.LimitExec || kind == grant.Exec
		if !slices.Contains(inForce, kind) {
			d.Values[v.Key] = v.Text
		} else if v.Text != EmptyList {
			d.Layer.Grants = append(d.Layer.Grants, grant.Grant{Kind: kind, Value: v.Text})
		}
	}
	d.Network = cmp.Or(policy.Network(d.Values[networkKey]), policy.NetworkHTTPS)
	d.Reduced = d.Values[reducedKey] == "true"
	// A grant must not undo the mode off, or add to a list of programs, unless the file says that it may.
	if d.Network == policy.NetworkOff && !open[grant.Host] {
		d.Allow[grant.Host] = append([]string{}, d.Allow[grant.Host]...)
	}
	if d.Layer.LimitExec && !open[grant.Exec] {
		d.Allow[grant.Exec] = append([]string{}, d.Allow[grant.Exec]...)
	} else {
		delete(d.Allow, grant.Exec) // Without a list in force, the user's own only narrows a session.
	}
	if _, limited := d.Allow[grant.Host]; limited && d.Network == policy.NetworkHTTPS {
		d.Network = policy.NetworkFilter
		d.Values[networkKey] = string(d.Network)
	}
	return d, err
}

func managedKeys(d *compile.Managed, open map[grant.Kind]bool) keys {
	k := scopeKeys().with(new(Config).ownKeys())
	delete(k, "projects")
	delete(k, secretCommandsKey)
	limits := keys{projectKey: func(n *yaml.Node, key string) ([]Value, error) {
		if isAny(n) {
			return nil, nil
		}
		values, err := list(text(path))(n, key)
		d.Projects = texts(values)
		return nil, err
	}}
	for _, spec := range grant.Specs {
		check := k[string(spec.Kind)]
		if spec.Kind != grant.Hide {
			limits[string(spec.Kind)] = func(n *yaml.Node, key string) (values []Value, err error) {
				open[spec.Kind] = isAny(n)
				if slices.ContainsFunc(n.Content, isAny) {
					return nil, at(n, "%s: write %s in place of the list, and not in it", key, anyValue)
				}
				if !open[spec.Kind] {
					values, err = check(n, key)
					d.Allow[spec.Kind] = texts(values)
				}
				return nil, err
			}
		}
		if !slices.Contains(inForce, spec.Kind) {
			k[string(spec.Kind)] = func(n *yaml.Node, key string) ([]Value, error) {
				return nil, at(n, "users grant this themselves; to limit what they can grant, put %s under %s", key, allowKey)
			}
		}
	}
	k[string(grant.Without)] = list(text(func(name string) error {
		_, err := preset.Get(name) // It does not take "all", which would rule out the presets that narrow too.
		return err
	}))
	k[allowKey] = func(n *yaml.Node, key string) ([]Value, error) {
		_, err := limits.check(n, key, key+".")
		for _, spec := range grant.Specs {
			if spec.Kind != grant.Hide && !open[spec.Kind] {
				d.Allow[spec.Kind] = append([]string{}, d.Allow[spec.Kind]...)
			}
		}
		return nil, err
	}
	return k
}

func isAny(n *yaml.Node) bool { return strings.EqualFold(n.Value, anyValue) }

// texts does not return nil, since an empty list is a limit too.
func texts(values []Value) []string {
	all := []string{}
	for _, v := range values {
		all = append(all, v.Text)
	}
	return all
}

// keepManaged puts the managed policy's values in the place of those that go beyond them. For a flag that is an error.
func (s *Settings) keepManaged(m compile.Machine, single []Value, flags *pflag.FlagSet) error {
	d, err := m.ManagedPolicy()
	if d == nil {
		return err
	}
	for i, v := range single {
		bound, given := d.Values[v.Key]
		flag := flagFor(flags, v.Key)
		typed, value := flag != nil && flag.Changed, s.merged.GetString(v.Key)
		switch {
		case !given, v.Key == reducedKey && m.System != policy.Linux, (typed || !v.Default) && within(v.Key, value, bound):
			continue
		case typed:
			return compile.Forbidden{What: "--" + flag.Name + "=" + value + ": it has " + v.Key + ": " + bound}
		case !v.Default:
			s.Warnings = append(s.Warnings, ui.Notef("%s: %v, so it is %s", cmp.Or(v.File, "config"), compile.Forbidden{What: v.Key + ": " + value}, bound))
		case v.Key == networkKey && bound != string(policy.NetworkOff): // The default depends on the presets, and stays within the bound.
			continue
		}
		s.merged.Set(v.Key, bound)
		single[i] = Value{Key: v.Key, Text: bound, File: d.Path}
	}
	s.Values = append(s.Values, lists(d)...)
	return nil
}

// within reports whether a key's value is no wider than the managed policy's. Most keys must have that very value.
func within(key, value, bound string) bool {
	switch key {
	case networkKey:
		return !compile.Wider(policy.Network(value), policy.Network(bound))
	case memoryKey:
		return atMost(parseMemory, value, bound)
	case timeoutKey:
		return atMost(parseTimeout, value, bound)
	}
	return value == bound
}

// atMost compares two limits, of which 0 is none. Both have been checked.
func atMost[T quantity](parse func(string) (T, error), value, bound string) bool {
	v, _ := parse(value)
	b, _ := parse(bound)
	return b == 0 || (v != 0 && v <= b)
}

// Bounds returns all that a managed policy says, for showing.
func Bounds(d *compile.Managed) (values []Value) {
	for _, key := range slices.Sorted(maps.Keys(d.Values)) {
		values = append(values, Value{Key: key, Text: d.Values[key], File: d.Path})
	}
	return append(values, lists(d)...)
}

// lists returns the entries that are in force, and for each kind that is limited all that may be granted.
func lists(d *compile.Managed) (values []Value) {
	for _, g := range d.Layer.Grants {
		values = append(values, Value{Key: string(g.Kind), Text: g.Value, File: d.Path})
	}
	add := func(key string, list []string) {
		values = append(values, Value{Key: allowKey + "." + key, Text: cmp.Or(strings.Join(list, ", "), "none"), File: d.Path})
	}
	for _, kind := range slices.Sorted(maps.Keys(d.Allow)) {
		add(string(kind), d.Allow[kind])
	}
	if d.Projects != nil {
		add(projectKey, d.Projects)
	}
	return values
}
