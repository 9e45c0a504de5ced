// Package preset holds the presets, which are data: see presets.yaml.
package preset

import (
	"bytes"
	_ "embed" // for the presets
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/policy"
)

//go:embed presets.yaml
var data []byte

// Finder names rules that depend on what is on the machine, and so are found by code.
type Finder string

// The finders.
const (
	Secrets      Finder = "secrets"       // variables to withhold
	Repository   Finder = "repository"    // the project's git directory
	Agent        Finder = "agent"         // the binary of the agent with the preset's name, and the scripts that its settings name
	Logins       Finder = "logins"        // the logins of the agents other than the one that runs
	Temp         Finder = "temp"          // on macOS, the session's own temporary directories
	Home         Finder = "home"          // what stays visible of the closed home directory
	ProjectFiles Finder = "project-files" // the project's files that run later
	Dotenv       Finder = "dotenv"        // the project's .env files
	Hosts        Finder = "hosts"         // the network mode, and the hosts that the user's own settings name
	GnuPG        Finder = "gnupg"         // the restricted socket of gpg-agent, and a home directory that leads to it
)

// Preset is a named group of rules.
type Preset struct {
	Name    string
	Default bool
	Purpose string
	// Gives is what a preset that is not a default gives away. It is empty if the preset only narrows.
	Gives string
	// Offer is true if nd7 may ask the user for it: it reveals no key or token, and is not by itself a way out of the sandbox.
	Offer bool
	// InKeychain is true if a Mac usually keeps the login that the preset is for in the keychain.
	InKeychain    bool `yaml:"in-keychain"`
	Finds         Finder
	Rules         `yaml:",inline"`
	Linux, Darwin Rules
}

// Rules are written as presets.yaml describes.
type Rules struct {
	Hide, Protect, Private []string
	// Logs are private where they exist.
	Logs []string
	// HideFile is hidden unless it is a directory.
	HideFile []string `yaml:"hide-file"`
	// Settings are shown without their secrets.
	Settings []Settings
	// Show stays visible in the closed home directory, and so do the names of Parents in each directory above the project.
	Show, Parents []string
	// Follow names an agent's settings and instructions. What they include or run stays visible too.
	Follow []string
	// Login holds the logins of the agent with the preset's name.
	Login []string
	// ProtectDir is made, on Linux, so that it can be protected.
	ProtectDir                   []string `yaml:"protect-dir"`
	Write, Prefix, Read, Connect []string
	// Open names hidden directories that become readable and writable.
	Open []string
	// Withdraw names Mach services that the core rules lose.
	Withdraw []string
	// Cache holds directories by the program that uses them.
	Cache   map[string][]Cache
	Host    []string
	Service []string
	Feature []policy.FeatureName
	// Mirrors has the patterns of the variables, and the system's files, that name servers in place of its hosts. Its settings do too.
	Mirrors []string
	// Env is variables to keep, and Set variables to add.
	Env, Set []string
	// SetPath holds, by program, a NAME=PATH to add if the program is installed and the variable is unset.
	SetPath map[string]string `yaml:"set-path"`
}

// Settings names files that hold a tool's settings, and may hold secrets too.
type Settings struct {
	Path string
	// Variable tells the tool to read another file in their place, and DirectoryVariable another directory.
	Variable          string
	DirectoryVariable string `yaml:"directory-variable"`
	Syntax            redact.Syntax
}

// Cache is a directory over which a session has its project's layer. All but Path and IfExists are for a session without mounts.
type Cache struct {
	Path string
	// IfExists keeps it from being made.
	IfExists bool `yaml:"if-exists"`
	// Variables lead the tool to the layer, in place of the one in Path. Options is their value, if that is more than a path.
	Variables []string
	Options   string
	// Home moves the whole directory that the variable in Path names. FoundAbove are its files that the tool also finds from the project.
	Home       bool
	FoundAbove []string `yaml:"found-above"`
	// CloneFor names the files of a project whose cache begins as a clone of the user's.
	CloneFor []string `yaml:"clone-for"`
	// Link is true if the entries are installations, which the session uses where they are.
	Link bool
}

// UnmarshalYAML also takes a path alone.
func (c *Cache) UnmarshalYAML(decode func(any) error) error {
	type fields Cache
	if decode(&c.Path) == nil {
		return nil
	}
	return decode((*fields)(c))
}

// CachePaths returns the pattern of each cache.
func (r Rules) CachePaths() (paths []string) {
	for _, program := range slices.Sorted(maps.Keys(r.Cache)) {
		for _, c := range r.Cache[program] {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// For returns the preset's rules for a system.
func (p Preset) For(system policy.System) []Rules {
	if system == policy.Darwin {
		return []Rules{p.Rules, p.Darwin}
	}
	return []Rules{p.Rules, p.Linux}
}

// Line is one of a preset's rules, for showing.
type Line struct{ Kind, Value string }

// Lines lists the rules.
func (r Rules) Lines() []Line {
	var lines []Line
	add := func(kind string, values ...string) {
		for _, v := range values {
			lines = append(lines, Line{kind, v})
		}
	}
	add("hide", r.Hide...)
	add("hide", r.HideFile...)
	for _, file := range r.Settings {
		add("settings", file.Path)
	}
	add("login", r.Login...)
	add("protect", slices.Concat(r.Protect, r.ProtectDir)...)
	add("private", slices.Concat(r.Private, r.Logs)...)
	add("withdraw service", r.Withdraw...)
	add("write", slices.Concat(r.Write, r.Open)...)
	for _, p := range r.Prefix {
		add("write", p+"*")
	}
	for _, program := range slices.Sorted(maps.Keys(r.Cache)) {
		for _, c := range r.Cache[program] {
			add("cache of "+program, c.Path)
		}
	}
	add("read", slices.Concat(r.Read, r.Open)...)
	add("show", r.Show...)
	add("show in the project's parents", r.Parents...)
	add("show what is named in", r.Follow...)
	add("connect", r.Connect...)
	add("host", r.Host...)
	add("mirrors in", r.Mirrors...)
	add("service", r.Service...)
	for _, f := range r.Feature {
		add("feature", string(f))
	}
	add("keep", r.Env...)
	add("set", r.Set...)
	add("set", slices.Sorted(maps.Values(r.SetPath))...)
	return lines
}

// All returns every preset.
var All = sync.OnceValue(func() (presets []Preset) {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	if err := dec.Decode(&presets); err != nil {
		panic("presets.yaml: " + err.Error())
	}
	for i := range presets {
		presets[i].protectAgentFiles()
	}
	return presets
})

// protectAgentFiles adds the files that run later in the directory of the agent with the preset's name.
func (p *Preset) protectAgentFiles() {
	for _, file := range table.Of(p.Name, table.InAgent) {
		if file.State {
			continue
		}
		list := &p.Protect
		if file.Made {
			list = &p.ProtectDir
		}
		for _, name := range file.Paths {
			if !strings.Contains(name, "*") {
				*list = append(*list, "$"+strings.ToUpper(p.Name)+"/"+name)
			}
		}
	}
}

// Get returns a preset by name.
func Get(name string) (Preset, error) {
	var names []string
	for _, p := range All() {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Preset{}, fmt.Errorf("there is no preset %q: there are %s", name, strings.Join(names, ", "))
}

// Everything stands for all presets in --without.
const Everything = "all"

// Selection is the presets in force, by name.
type Selection map[string]bool

// Defaults returns the presets that are on by default.
func Defaults() Selection {
	s := Selection{}
	for _, p := range All() {
		s[p.Name] = p.Default
	}
	return s
}

// Apply takes some presets out and then puts some in.
func (s Selection) Apply(without, with []string) error {
	if slices.Contains(without, Everything) {
		clear(s)
	}
	for i, name := range slices.Concat(without, with) {
		on := i >= len(without)
		if _, err := Get(name); err != nil && (on || name != Everything) {
			return err
		}
		s[name] = on
	}
	return nil
}

// Presets returns those in force.
func (s Selection) Presets() []Preset {
	return slices.DeleteFunc(slices.Clone(All()), func(p Preset) bool { return !s[p.Name] })
}
