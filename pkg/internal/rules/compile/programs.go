package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// withoutPrograms drops, with a warning, each of a preset's grants that would
// let the session change what the user's shell finds on PATH.
func (b *builder) withoutPrograms(rules []policy.Rule) []policy.Rule {
	return slices.DeleteFunc(rules, func(r policy.Rule) bool {
		if r.Kind != policy.Write || r.Prefix {
			return false
		}
		for _, path := range b.programPaths() {
			if b.System.Within(path, r.Path) && !b.protectedBelow(path, r.Path) {
				b.Warnings = append(b.Warnings, ui.Notef("the %s does not grant %s: your PATH leads to %s", r.Source, r.Path, path))
				return true
			}
		}
		return false
	})
}

// protectedBelow reports whether a path would stay protected under a grant of dir.
func (b *builder) protectedBelow(path, dir string) bool {
	rule := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpWrite, Path: path}).Rule
	return rule.Kind == policy.Protect && !b.System.Within(dir, rule.Path)
}

// programPaths returns the real directories on PATH, the targets of the links
// in those that are in the home directory, and each link on the way to either.
func (b *builder) programPaths() []string {
	if b.programs != nil {
		return b.programs
	}
	add := func(name string) string {
		to := b.resolve(name)
		b.programs = append(append(b.programs, to.real), to.links...)
		return to.real
	}
	for _, entry := range filepath.SplitList(b.Machine.Env.Get("PATH")) {
		if isRelative(entry) {
			continue
		}
		dir := add(entry)
		if !b.System.Within(dir, b.Home) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if e.Type() == fs.ModeSymlink {
				add(filepath.Join(dir, e.Name()))
			}
		}
	}
	return b.programs
}

// protectEach protects the directories that are now in dir, but for a program's temporary ones, whose names begin with a dot.
func (b *builder) protectEach(dir string, source policy.Source) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		to := b.resolve(filepath.Join(dir, e.Name()))
		if !e.Type().IsRegular() && e.Name()[0] != '.' && b.canGuard(to.real) {
			b.guardResolved(policy.Rule{Kind: policy.Protect, Source: source}, to)
		}
	}
}
