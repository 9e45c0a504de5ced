package compile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ask is one value of one flag.
type ask struct {
	kind  policy.Kind
	value string
}

// presetFlag stands in for a kind where an ask names a whole preset.
const presetFlag policy.Kind = "preset"

func (a ask) String() string { return shellword.Join("--"+string(a.kind), a.value) }

// List is the values of one flag.
type List struct {
	Flag   string
	Values *[]string
}

func (l *Layer) grants() []List {
	return []List{{"write", &l.Write}, {"read", &l.Read}, {"connect", &l.Connect}, {"listen", &l.Listen}, {"host", &l.Host}, {"exec", &l.Exec}}
}

// Lists returns all of the layer's lists.
func (l *Layer) Lists() []List {
	return append(l.grants(), List{"hide", &l.Hide}, List{"preset", &l.Preset}, List{"without", &l.Without}, List{"env", &l.Env})
}

// Add adds a value as a flag would, and reports whether there is such a flag.
func (l *Layer) Add(flag, value string) bool {
	if flag == "network" {
		l.Network = policy.Network(value)
		return true
	}
	for _, list := range l.Lists() {
		if list.Flag == flag {
			*list.Values = append(*list.Values, value)
			return true
		}
	}
	return false
}

// asks returns the layer's grants. Their flags are named as the kinds of their rules.
func (l *Layer) asks() []ask {
	var asks []ask
	for _, list := range l.grants() {
		for _, v := range *list.Values {
			asks = append(asks, ask{policy.Kind(list.Flag), v})
		}
	}
	return asks
}

// Empty reports whether the layer grants nothing.
func (l *Layer) Empty() bool { return len(l.asks())+len(l.Preset) == 0 }

// notOnePath matches what is more likely a mistake than a path that has yet to appear.
var notOnePath = lazy.Regexp(`[*?{}\[\]]|[,;]$|\s-?~?/|/\$`)

func (b *builder) layer(l Layer) error {
	for _, name := range l.Hide {
		if _, err := b.existing(name); errors.Is(err, fs.ErrNotExist) && notOnePath().MatchString(name) {
			return fmt.Errorf("hide: %w, and looks like a pattern or a list; paths are literal, one to an entry", err)
		} else if err != nil && !b.forgive(l, err, "it will be hidden if it appears") {
			return err
		}
		b.guard(policy.Rule{Kind: policy.Hide, Path: name, Source: l.Source})
	}
	for _, name := range l.Env {
		if err := CheckVariable(name); err != nil {
			return err
		}
	}
	rules, err := b.rules(l)
	b.add(rules...)
	return err
}

// forgive turns a missing path into a warning if the config file named it,
// since one file may serve several machines.
func (b *builder) forgive(l Layer, err error, outcome string) bool {
	if l.Source != policy.FromConfig || !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	b.Warnings = append(b.Warnings, ui.Notef("config: %v; %s", err, outcome))
	return true
}

// rules returns the rules for a layer's grants.
func (b *builder) rules(l Layer) ([]policy.Rule, error) {
	var rules []policy.Rule
	for _, a := range l.asks() {
		r, err := a.parse()
		r.Source = l.Source
		if err == nil && r.Path != "" {
			r, err = b.locate(r)
		}
		if err == nil {
			rules = append(rules, r)
		} else if !b.forgive(l, err, "it is not granted") {
			return nil, err
		}
	}
	return rules, nil
}

// Parse returns the rule that a flag's value asks for, with any path still as written.
func Parse(kind policy.Kind, value string) (policy.Rule, error) { return ask{kind, value}.parse() }

func (a ask) parse() (policy.Rule, error) {
	if a.value == "" {
		return policy.Rule{}, fmt.Errorf("--%s has an empty value", a.kind)
	}
	r := policy.Rule{Kind: a.kind}
	var err error
	switch a.kind {
	case policy.Connect:
		return parseConnect(a.value)
	case policy.Listen:
		r.Port, err = parsePort(a.value)
	case policy.Host:
		r.Host, err = hostname.Pattern(a.value)
	default:
		r.Path = a.value
	}
	return r, err
}

// matcher returns a test for the rules that an ask names. The path may have
// gone, or become a link, since it was granted.
func (m Machine) matcher(a ask) func(policy.Rule) bool {
	if a.kind == presetFlag {
		return func(r policy.Rule) bool { return r.Source == policy.FromPreset(a.value) }
	}
	want, err := a.parse()
	paths := []string{""}
	if want.Kind == policy.Exec {
		want.Path = m.Program(want.Path)
	}
	if want.Path != "" {
		abs := filepath.Clean(m.Abs(want.Path))
		paths = []string{abs, filepath.Join(m.Real(filepath.Dir(abs)), filepath.Base(abs)), m.Real(want.Path)}
	}
	return func(r policy.Rule) bool {
		return err == nil && r.Kind == want.Kind && r.Host == want.Host && r.Port == want.Port && slices.Contains(paths, r.Path)
	}
}

// Use returns the action that a grant is for.
func Use(r policy.Rule) policy.Action {
	if r.Kind == policy.Host {
		return policy.Action{Op: policy.OpConnect, Host: r.Host, Port: policy.HTTPSPort}
	}
	return policy.Action{Op: policy.Op(r.Kind), Path: r.Path, Host: r.Host, Port: r.Port}
}

// CheckVariable refuses what is not the name of a variable, without repeating a value.
func CheckVariable(name string) error {
	if before, _, valued := strings.Cut(name, "="); valued || name == "" {
		return fmt.Errorf("env takes only a variable's name, such as %s", cmp.Or(before, "GH_TOKEN"))
	}
	return nil
}
