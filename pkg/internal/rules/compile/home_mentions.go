package compile

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

var (
	// pathInSettings matches a path with or without quotes, and a relative one under a key that takes a path.
	pathInSettings = lazy.Regexp(`["'](?:file://)?(~?/[^"'\n]+)|(?:[\s=>]|file://)(~?/[^\s"'<,;]+)|\b(?:file|source|directory|cainfo)\s*=[\s\[]*["']([^"'\n]+)`)
	// idleLine matches a comment, and the lists of directories in which mise trusts or ignores a config.
	idleLine = lazy.Regexp(`(?m)^\x{feff}?[ \t]*([#;].*|\w+_config_paths\s*=[^\]]*)`)
)

func withoutComments(text string) string { return idleLine().ReplaceAllString(text, "") }

// toolSettings follows the paths in the build tools' settings. It shows certificates, and only warns of the rest.
func (f *follower) toolSettings() {
	outline := f.outline()
	for _, p := range preset.All() {
		// The settings of git and of the agents are followed by their keys.
		if p.Name == gitPreset || p.Finds == preset.Agent || !slices.Contains(f.Policy.Presets, p.Name) {
			continue
		}
		for _, file := range f.settingsOf(p) {
			if file.Syntax == redact.Shell || !exists(file.Path) || f.hiddenOtherwise(f.Real(file.Path)) {
				continue
			}
			by := origin{file.Path, f.own(file.Path) && (!file.found || f.untouched(file.Path))}
			for _, path := range f.pathsIn(file.Path) {
				switch actual := f.Real(path); {
				case !f.inHome(actual):
				case onlyCertificates(actual):
					f.need(by, path)
				case !isDir(actual) || (len(outline.Entries(actual)) == 0 && !slices.Contains(f.installPrefixes(), path)):
					f.want(by, path) // Of the other directories, the session has what it needs.
				}
			}
		}
	}
}

// pathsIn returns the paths that a file of settings may name. A relative one starts at the file, or above its .cargo or .config.
func (b *builder) pathsIn(file string) (paths []string) {
	base := filepath.Dir(file)
	if name := filepath.Base(base); name == ".cargo" || name == ".config" {
		base = filepath.Dir(base)
	}
	text := strings.NewReplacer("{{env.HOME}}", "~", "{{ env.HOME }}", "~", "${user.home}", "~").Replace(agent.SettingsText(file))
	for _, m := range pathInSettings().FindAllStringSubmatch(b.expand(withoutComments(text)), -1) {
		name := cmp.Or(m[1:]...)
		if isRelative(name) {
			name = filepath.Join(base, name)
		}
		paths = append(paths, filepath.Clean(b.Abs(name)))
	}
	return paths
}

// onlyCertificates reports whether a file has certificates in PEM, and no key or other secret.
func onlyCertificates(path string) bool {
	data, _ := safefile.Read(path, MaxSettingsSize) // A file that cannot be read has none.
	block, _ := pem.Decode(data)
	return block != nil && bytes.Count(data, []byte("-----BEGIN ")) == bytes.Count(data, []byte("-----BEGIN CERTIFICATE-----")) && !HoldsSecret(path)
}
