// Package config reads ~/.nd7/config.yaml. It is strict, because a line that is
// silently skipped may be a `hide`.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// MaxSize is the largest config file.
const MaxSize = 1 << 20

// Config is the file's content, checked.
type Config struct {
	// top is the keys outside projects.
	top      scope
	projects []scope
	// SecretCommands holds the shell command that prints a secret, by the secret's key.
	SecretCommands map[string]string
}

// scope is the keys that hold for all projects, or for one.
type scope struct {
	// project is the entry's path as written, or "" for the top of the file.
	project string
	// file is the path of the project's own file, if the keys come from that.
	file   string
	values []Value
}

// Path returns where the config file is.
func Path(m compile.Machine) string { return filepath.Join(m.StateDir(), compile.ConfigName) }

// Load reads the config file. Having none is like having an empty one.
func Load(path string) (*Config, error) {
	data, _, err := read(path, install.CheckOwner)
	if err != nil {
		return nil, err
	}
	c, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// read returns a file's content, once check has accepted the owner of that file and of its directory.
func read(path string, check func(name string) error) (data []byte, found bool, err error) {
	for _, extension := range []string{".yml", ".toml", ".json"} {
		other := strings.TrimSuffix(path, filepath.Ext(path)) + extension
		if _, err := os.Lstat(other); err == nil {
			return nil, false, ui.Notef("%s would be ignored: nd7 reads only YAML, from %s", other, path).Hint(shellword.Join("mv", "-i", other, path))
		}
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, false, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if err := cmp.Or(check(target), check(filepath.Dir(target)), check(filepath.Dir(path))); err != nil {
		return nil, false, err
	}
	data, err = safefile.Read(target, MaxSize)
	return data, true, err
}

// Parse decodes a config file's text. It does not leave that to viper, which would
// merge keys that differ in case, guess at types and report no line.
func Parse(data []byte) (c *Config, err error) {
	c = &Config{SecretCommands: map[string]string{}}
	c.top.values, err = scopeKeys().with(c.ownKeys()).parse(data)
	return c, err
}

// missingProjects warns of entries for directories that do not exist. One may be a typo, which would drop its keys.
func (c *Config) missingProjects(m compile.Machine) []ui.Note {
	var warnings []ui.Note
	for _, p := range c.projects {
		if _, err := os.Stat(m.Abs(p.project)); err != nil {
			warnings = append(warnings, ui.Notef("config: the project %s does not exist, so its settings are not used", p.project))
		}
	}
	return warnings
}
