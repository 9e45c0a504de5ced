package compile

import (
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// RedactedFile is a hidden file that holds settings as well as secrets.
type RedactedFile struct {
	Path string
	// Target is the file to read while Path is a symlink, or "".
	Target string
	// Redact returns the content without the secrets.
	Redact func([]byte) []byte
	// Variable tells the file's tool to read another file in its place, or is "".
	Variable string
	// Dir is the directory that Variable names, or "" if it names the file. Name is the file's name for its tool.
	Dir, Name string
}

// findRedacted lists the files that a session gets a copy of.
func (b *builder) findRedacted() {
	for _, p := range preset.All() {
		if !slices.Contains(b.Policy.Presets, p.Name) {
			continue
		}
		for _, rules := range p.For(b.System) {
			for _, file := range rules.Redact {
				b.addRedacted(file, policy.FromPreset(p.Name))
			}
		}
	}
}

// addRedacted leaves out a file that the user hides by name, which stays empty.
func (b *builder) addRedacted(spec preset.Redacted, source policy.Source) {
	r := Redactor(b.Result.Env)
	link := b.ownName(b.firstPath(spec.Path))
	file := RedactedFile{Path: b.Real(link), Redact: r.For(spec.Format), Variable: spec.Variable, Name: filepath.Base(link)}
	if spec.NamesDirectory {
		file.Dir = filepath.Dir(link)
	}
	byUser := func(rule policy.Rule) bool {
		return rule.Kind == policy.Hide && rule.Pattern == "" && b.System.Within(file.Path, rule.Path) && rule.Source != source
	}
	if b.Policy.Access(policy.Floor, file.Path) != policy.Hidden || slices.ContainsFunc(b.Policy.Rules, byUser) {
		return
	}
	b.Redacted = append(b.Redacted, file)
	if link != file.Path && b.listed(link) {
		b.Redacted = append(b.Redacted, RedactedFile{Path: link, Target: file.Path, Redact: file.Redact})
	}
}

// revealSettings shows some files of settings in the closed home directory.
func (b *builder) revealSettings(source policy.Source, paths ...string) {
	b.reveal(source, paths...)
}
