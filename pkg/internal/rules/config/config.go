// Package config reads ~/.nd7/config.yaml. It is strict, because a line that is
// silently skipped may be a `hide`.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// MaxSize is the largest config file.
const MaxSize = 1 << 20

// Config is the file's content. A nil pointer is a key that is not there.
type Config struct {
	Scope            `mapstructure:",squash"`
	RequireRootOwned *bool `mapstructure:"require_root_owned"`
	Claude           struct {
		Rewrite hook.Form
		Prompts *bool
	}
	Projects []Project
}

// Scope is the keys that hold for all projects or for one.
type Scope struct {
	compile.Layer          `mapstructure:",squash"`
	Quiet, Record, Reduced *bool
}

// Project is the keys for one directory and all below it.
type Project struct {
	Path  string
	Scope `mapstructure:",squash"`
}

// Path returns where the config file is.
func Path(m compile.Machine) string { return filepath.Join(m.StateDir(), compile.ConfigName) }

// Load reads the config file. Having none is like having an empty one.
func Load(path string) (*Config, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	c, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func read(path string) ([]byte, error) {
	for _, name := range []string{"config.yml", "config.toml", "config.json"} {
		other := filepath.Join(filepath.Dir(path), name)
		if _, err := os.Lstat(other); err == nil {
			return nil, ui.Notef("%s would be ignored: nd7 reads only YAML, from %s", other, path).Hint(shellword.Join("mv", "-i", other, path))
		}
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if err := cmp.Or(install.CheckOwner(target), install.CheckOwner(filepath.Dir(target)), install.CheckOwner(filepath.Dir(path))); err != nil {
		return nil, err
	}
	return safefile.Read(target, MaxSize)
}

// Parse decodes a config file's text.
func Parse(data []byte) (*Config, error) {
	c := new(Config)
	root, err := document(data)
	if err != nil || root == nil {
		return c, err
	}
	// viper would merge keys that differ in case, guess at types and report no
	// line, so it gets the file only once it is checked and in one form.
	plain, err := fileKeys.check(root.Content[0], "")
	if err != nil {
		return nil, err
	}
	data, err = yaml.Marshal(plain)
	if err != nil {
		return nil, err
	}
	v := viper.New()
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	return c, v.UnmarshalExact(c)
}

// Origin is a Scope that applies, and where in the file it stands.
type Origin struct {
	Scope
	// Project is the entry's path as written, or "" for the top of the file.
	Project string
}

// For returns the scopes that apply to a project: the file's own, then each
// entry whose directory holds the project, in the file's order.
func (c *Config) For(m compile.Machine, project string) []Origin {
	origins := []Origin{{Scope: c.Scope}}
	for _, p := range c.Projects {
		if m.System.Within(project, m.Real(p.Path)) {
			origins = append(origins, Origin{p.Scope, p.Path})
		}
	}
	for i := range origins {
		origins[i].Source = policy.FromConfig
	}
	return origins
}

// Strays warns of entries for directories that do not exist. One may be a typo, which would drop its keys.
func (c *Config) Strays(m compile.Machine) []ui.Note {
	var warnings []ui.Note
	for _, p := range c.Projects {
		if _, err := os.Stat(m.Abs(p.Path)); err != nil {
			warnings = append(warnings, ui.Notef("config: the project %s does not exist, so its keys hold nowhere", p.Path))
		}
	}
	return warnings
}

// Layers returns the origins' grants.
func Layers(origins []Origin) []compile.Layer {
	var layers []compile.Layer
	for _, o := range origins {
		layers = append(layers, o.Layer)
	}
	return layers
}

// Switch returns the last value that any of the origins gives a switch.
func Switch(origins []Origin, of func(Scope) *bool) bool {
	on := false
	for _, o := range origins {
		if v := of(o.Scope); v != nil {
			on = *v
		}
	}
	return on
}

// On reports whether a switch is given, and true.
func On(v *bool) bool { return v != nil && *v }

// Rewrite returns the hook's form.
func (c *Config) Rewrite() hook.Form { return cmp.Or(c.Claude.Rewrite, hook.Line) }
