package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ProjectFileName is the file in which a project shares its settings.
const ProjectFileName = string(policy.FromProjectFile)

// ProjectFile is such a file, checked. Whoever wrote it is not trusted.
type ProjectFile struct {
	Path    string
	Content []byte
	// Trusted is true if the user has pinned this content. Pinned is what they pinned last, or nil.
	Trusted bool
	Pinned  []byte
	// Ignored lists the values that do not apply, because the file is not trusted.
	Ignored []Value
	// shownDotenvs are the files that keep the preset dotenv from applying whole.
	shownDotenvs []string
	// values have every path absolute, or in the home directory.
	values []Value
	// pinnedHides are those values of Pinned that hide something.
	pinnedHides []Value
}

// projectFilePaths returns where a project's files would be: at the top of its repository, and in its own directory.
func projectFilePaths(m compile.Machine, project string) []string {
	paths := []string{filepath.Join(project, ProjectFileName)}
	if root := m.RepositoryRoot(project); root != "" && root != project {
		paths = slices.Insert(paths, 0, filepath.Join(root, ProjectFileName))
	}
	return paths
}

// readProjectFile returns nil if there is none.
func readProjectFile(m compile.Machine, path string) (*ProjectFile, error) {
	other := strings.TrimSuffix(path, "aml") + "ml"
	if _, err := os.Lstat(other); err == nil {
		return nil, fmt.Errorf("%s would be ignored: rename it to %s", other, ProjectFileName)
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file, and nd7 follows no symlink there", path)
	}
	f := &ProjectFile{Path: path}
	f.Content, err = safefile.Read(path, MaxSize)
	if err != nil {
		return nil, err
	}
	f.values, err = parseProjectFile(f.Content, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, f.readTrust(m)
}

func parseProjectFile(data []byte, dir string) ([]Value, error) {
	k := maps.Clone(scopeKeys())
	for _, spec := range grant.Specs {
		k[string(spec.Kind)] = list(projectValue(spec.Kind, dir))
	}
	for key := range new(Config).ownKeys() {
		k[key] = func(n *yaml.Node, key string) ([]Value, error) {
			return nil, at(n, "%s belongs in your own config, and a project's file cannot have it", key)
		}
	}
	return k.parse(data)
}

// projectValue is the config's check for a grant, for a value whose path may be relative to a directory.
func projectValue(kind grant.Kind, dir string) checker {
	absolute := func(value string) string {
		r, err := grant.Grant{Kind: kind, Value: value}.Rule()
		if err != nil || r.Path == "" || strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~") {
			return value
		}
		if (grant.Grant{Kind: kind, Value: value}).Anywhere() {
			value = policy.AnyDepth + strings.TrimPrefix(value, policy.AnyDepth)
		}
		return filepath.Join(dir, value)
	}
	check := text(func(value string) error {
		if spec, err := secret.Parse(value); kind == grant.Secret && err == nil && spec.Profile == "" && strings.Contains(spec.Name, "@") {
			return errors.New("a project's file cannot choose a secret's host; put that in your own config")
		}
		if absolute(value) != value && strings.Contains(value, ", ") {
			return fmt.Errorf("%q looks like several paths: write [a, b], or give each a line that begins with -", value)
		}
		return grantValue(kind)(absolute(value))
	})
	return func(n *yaml.Node, key string) ([]Value, error) {
		checked, err := check(n, key)
		if err == nil {
			checked[0].Text = absolute(checked[0].Text)
		}
		return checked, err
	}
}

// WriteProjectFile makes a project's file, with its own paths relative. It leaves one that exists alone.
func WriteProjectFile(m compile.Machine, project string, a Addition) (path string, err error) {
	a.Grants = slices.Clone(a.Grants)
	for i, g := range a.Grants {
		if inside, err := filepath.Rel(project, g.Value); err == nil && filepath.IsLocal(inside) {
			a.Grants[i].Value = "./" + inside
		}
	}
	entry := &yaml.Node{Kind: yaml.MappingNode, HeadComment: "nd7's settings for this project. They apply after `nd7 trust`."}
	if err := a.apply(entry, m.Home); err != nil {
		return "", err
	}
	text, err := encode(entry)
	if err == nil {
		_, err = parseProjectFile([]byte(text), project)
	}
	if err != nil {
		return "", err
	}
	path = filepath.Join(project, ProjectFileName)
	err = safefile.Create(path, text)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s exists already; add to it what `nd7 learn` prints, or remove it first", path)
	}
	return path, errors.Join(err, os.Chmod(path, 0o644))
}
