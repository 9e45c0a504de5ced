package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Settings is what is in force in one project.
type Settings struct {
	// Network is "" unless it is given, since the default depends on the presets and on an agent's own limits.
	Network                policy.Network
	Quiet, Record, Reduced bool
	RequireRootOwned       bool `mapstructure:"require_root_owned"`

	// Ask and Undo are nil unless they are given, since their default depends on the program.
	Ask, Undo *bool `mapstructure:"-"`

	// Layers hold the lists, which add up. They are the file's, then each matching project's.
	Layers []compile.Layer `mapstructure:"-"`
	// Values lists every value with its origin, for showing.
	Values []Value `mapstructure:"-"`
	// Warnings are about the file as a whole.
	Warnings []ui.Note `mapstructure:"-"`

	// Files are the project's own, and paths where it could have one.
	Files []*ProjectFile `mapstructure:"-"`
	paths []string
	// untrusted says what of those files is ignored.
	untrusted []ui.Note

	merged *viper.Viper
}

// Value is one value of one key.
type Value struct {
	Key, Text string
	// Default is true if the file does not give it. Project is the entry that does, or "" for the top of the file.
	Default bool
	Project string
	// File is the project's file or the managed policy that gives it, or "". Ignored is true if it lacks the trust that it needs.
	File    string
	Ignored bool
}

// forAgents is the default of a key that is true for an agent and false for any other program.
const forAgents = "agents"

// optional returns the value of such a key, or nil if it is not given.
func (s *Settings) optional(key string) *bool {
	if s.merged.GetString(key) == forAgents {
		return nil
	}
	return new(s.merged.GetBool(key))
}

const (
	networkKey = "network"
	reducedKey = "reduced"
)

// defaults returns each key that has one value, with the value that holds unless it is given.
func defaults() []Value {
	values := []Value{{Key: networkKey, Text: string(policy.NetworkFilter)}}
	for _, a := range registry.All {
		for _, s := range a.Settings {
			values = append(values, Value{Key: a.Name + "." + s.Key, Text: cmp.Or(append(s.Values, "false")...)})
		}
	}
	values = append(values, Value{Key: "ask", Text: forAgents}, Value{Key: "undo", Text: forAgents})
	values = append(values, Value{Key: "undo_max_size", Text: "5GiB"}, Value{Key: "undo_max_days", Text: "14"})
	values = append(values, Value{Key: memoryKey, Text: noLimit}, Value{Key: timeoutKey, Text: noLimit})
	for _, key := range []string{"quiet", "record", reducedKey, "require_root_owned"} {
		values = append(values, Value{Key: key, Text: "false"})
	}
	return values
}

// Resolve layers the defaults, the top of the file, the project's own files, each entry whose
// directory holds the project, and the flags that are named as keys. flags may be nil.
func (c *Config) Resolve(m compile.Machine, project string, flags *pflag.FlagSet, files ...*ProjectFile) (*Settings, error) {
	s := &Settings{merged: viper.New(), Warnings: c.missingProjects(m), Files: files}
	single := defaults()
	for i, v := range single {
		single[i].Default = true
		s.merged.SetDefault(v.Key, v.Text)
	}
	s.merge(c.top, single)
	for _, f := range files {
		values := f.values
		if !f.Trusted {
			var err error
			values, err = s.withoutTrust(m, project, f)
			if err != nil {
				return nil, err
			}
		}
		s.merge(scope{file: f.Path, values: values}, single)
		if len(f.Ignored) > 0 {
			s.Values = append(s.Values, f.Ignored...)
			s.untrusted = append(s.untrusted, f.untrustedNote(m.Home))
		}
	}
	for _, sc := range c.projects {
		if m.System.Within(project, m.Real(sc.project)) {
			s.merge(sc, single)
		}
	}
	// One file may serve a Mac too, where only the flag is an error.
	if m.System != policy.Linux {
		s.merged.SetDefault(reducedKey, false)
	}
	for _, v := range single {
		if v.Key == networkKey && v.Default {
			s.merged.SetDefault(networkKey, "")
		}
		if flag := flagFor(flags, v.Key); flag != nil {
			_ = s.merged.BindPFlag(v.Key, flag) // It fails only for a nil flag.
		}
	}
	if err := s.keepManaged(m, single, flags); err != nil {
		return nil, err
	}
	s.Values = append(s.Values, single...)
	for _, key := range slices.Sorted(maps.Keys(c.SecretCommands)) {
		s.Values = append(s.Values, Value{Key: secretCommandsKey + "." + key, Text: c.SecretCommands[key]})
	}
	s.Ask = s.optional("ask")
	s.Undo = s.optional("undo")
	return s, s.merged.Unmarshal(s)
}

// flagFor returns a key's flag, or nil. The flag for an agent's key lacks the agent's name.
func flagFor(flags *pflag.FlagSet, key string) *pflag.Flag {
	if flags == nil {
		return nil
	}
	return flags.Lookup(key[strings.LastIndexByte(key, '.')+1:])
}

// merge adds a scope's lists, and lets its other keys override the earlier ones. To viper all are defaults, so that a flag beats them.
func (s *Settings) merge(sc scope, single []Value) {
	layer := compile.Layer{Source: policy.FromConfig}
	if sc.file != "" {
		layer.Source = policy.FromProjectFile
	}
	given := map[string][]Value{}
	for _, v := range sc.values {
		given[v.Key] = append(given[v.Key], Value{Key: v.Key, Text: v.Text, Project: sc.project, File: sc.file})
	}
	layer.LimitExec = given[string(grant.Exec)] != nil
	for _, spec := range grant.Specs {
		for _, v := range given[string(spec.Kind)] {
			s.Values = append(s.Values, v)
			if spec.Kind != grant.Exec || v.Text != EmptyList {
				layer.Grants = append(layer.Grants, grant.Grant{Kind: spec.Kind, Value: v.Text})
			}
		}
	}
	s.Layers = append(s.Layers, layer)
	for i := range single {
		for _, v := range given[single[i].Key] {
			single[i] = v
			s.merged.SetDefault(v.Key, v.Text)
		}
	}
}

// Options describes the session to build a policy for, with the flags' own grants last.
func (s *Settings) Options(project string, flags []grant.Grant) compile.Options {
	layers := append(slices.Clone(s.Layers), compile.Layer{Source: policy.FromFlag, Grants: flags})
	return compile.Options{Project: project, Layers: layers, Network: s.Network, Record: s.Record, Reduced: s.Reduced, ProjectFiles: s.paths, Warnings: s.untrusted}
}

// Agent returns the values of an agent's section.
func (s *Settings) Agent(a *agent.Spec) agent.Settings {
	values := agent.Settings{}
	for _, setting := range a.Settings {
		values[setting.Key] = s.merged.GetString(a.Name + "." + setting.Key)
	}
	return values
}

// For loads the config file and the project's own, and resolves them for a project, which is "" for the working directory.
func For(m compile.Machine, project string, flags *pflag.FlagSet) (*Settings, error) {
	return forProject(m, project, flags, "")
}

// IfTrusted returns a project's settings as they will be once one of its files is trusted.
func IfTrusted(m compile.Machine, project string, file *ProjectFile) (*Settings, error) {
	return forProject(m, project, nil, file.Path)
}

// forProject takes the project's file at the path trusted, if there is one, for trusted.
func forProject(m compile.Machine, project string, flags *pflag.FlagSet, trusted string) (*Settings, error) {
	c, err := Load(Path(m))
	if err != nil {
		return nil, err
	}
	project = m.Real(cmp.Or(project, m.Dir))
	paths := projectFilePaths(m, project)
	var files []*ProjectFile
	byPath := map[string]*ProjectFile{}
	for _, path := range paths {
		f, err := readProjectFile(m, path)
		if err != nil {
			return nil, err
		}
		if f != nil {
			f.Trusted = f.Trusted || path == trusted
			files = append(files, f)
			byPath[path] = f
		}
	}
	s, err := c.Resolve(m, project, flags, files...)
	if err != nil {
		return nil, err
	}
	s.paths = paths
	for _, path := range paths {
		err = errors.Join(err, s.keepHides(m, project, path, byPath[path]))
	}
	return s, err
}

// ForUndo is For, but does without a project's file that is broken, since a session can have made it.
// A managed policy that is broken does not keep the user from their checkpoints either.
func ForUndo(m compile.Machine, project string) (*Settings, error) {
	if s, err := For(m, project, nil); err == nil {
		return s, nil
	}
	c, err := Load(Path(m))
	if err != nil {
		return nil, err
	}
	m.ReadManaged = nil
	return c.Resolve(m, project, nil)
}
