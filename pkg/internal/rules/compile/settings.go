package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
)

// settingsFile is a file that a preset lists under settings. It need not exist.
type settingsFile struct {
	// Settings has the name by which the file's tool opens it as its Path. That is absolute, and may be a symlink.
	preset.Settings
	// included is true of a file that git's config includes.
	included bool
	// found is true of a file in a place that nd7 has looked for, such as a parent of the project. It gets no rule while it is missing.
	found bool
}

func (f settingsFile) variable() string { return cmp.Or(f.Variable, f.DirectoryVariable) }

// named returns what the file's variable would name if it led to the file.
func (f settingsFile) named() string {
	if f.DirectoryVariable != "" {
		return filepath.Dir(f.Path)
	}
	return f.Path
}

// settingsOf returns each file that a preset's settings may mean.
func (b *builder) settingsOf(p preset.Preset) (files []settingsFile) {
	for _, file := range b.settingsPatterns(p) {
		for _, file.Path = range matching(file.Path) {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// settingsPatterns returns a preset's settings with one absolute path each, which may end in a * pattern.
func (b *builder) settingsPatterns(p preset.Preset) (files []settingsFile) {
	for _, rules := range p.For(b.System) {
		for _, spec := range rules.Settings {
			for _, choice := range strings.Split(spec.Path, "|") {
				searched := p.Finds == preset.Agent || strings.HasPrefix(choice, "$PARENTS") || strings.HasPrefix(choice, "$PREFIXES") ||
					strings.Contains(filepath.Dir(choice), "*")
				for _, name := range b.expansions(choice) {
					names := []string{b.Abs(name)}
					if searched {
						names = found(names[0])
					}
					for _, spec.Path = range names {
						files = append(files, settingsFile{Settings: spec, found: searched})
					}
				}
			}
		}
	}
	return files
}

// matching returns the files that a * in a path's last name matches, or else the path.
func matching(name string) (paths []string) {
	dir, pattern := filepath.Split(name)
	if !strings.Contains(pattern, "*") {
		return []string{name}
	}
	entries, _ := os.ReadDir(dir) // The tool could not list it either.
	for _, e := range entries {
		if ok, _ := filepath.Match(pattern, e.Name()); ok && !e.IsDir() {
			paths = append(paths, dir+e.Name())
		}
	}
	return paths
}

// found returns the paths that exist and that a pattern matches. Any of its names may have a *.
func found(pattern string) []string {
	paths, _ := filepath.Glob(strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`).Replace(pattern)) // The pattern is valid.
	return paths
}
