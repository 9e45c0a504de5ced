package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// expand returns the paths that some patterns match now. It leaves out those that no rule can hold.
func (t *translation) expand(patterns []string) (paths []string, err error) {
	for _, pattern := range patterns {
		matches, err := glob.Expand(pattern)
		if err != nil {
			if err := t.cannot("has a limit on "+pattern, err.Error(), ""); err != nil {
				return nil, err
			}
		}
		for _, path := range matches {
			if err := policy.CheckPath(t.Real(path)); err == nil {
				paths = append(paths, path)
			} else if err := t.cannot("has a limit on "+pattern, err.Error(), ""); err != nil {
				return nil, err
			}
		}
	}
	return paths, nil
}

// holds reports whether a real path lies in one of some paths.
func (t *translation) holds(paths []string, actual string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return t.System.Within(actual, t.Real(path)) })
}

// writes takes away the presets' caches, and protects what is to be read-only.
// Each Protect rule lies at a path that was writable, so a grant of that path restores nd7's default and no more.
func (t *translation) writes() error {
	readOnly, err1 := t.expand(t.limits.ReadOnly)
	dirs, err2 := t.expand(t.limits.ReadOnlyDirs)
	roots, err3 := t.expand(t.limits.Roots)
	writable, err4 := t.expand(t.limits.Writable)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return err
	}
	before := t.Policy
	var caches, protected []string
	t.remove(func(r policy.Rule) bool {
		switch {
		case r.Kind != policy.Write || !t.implicit(r):
			return false
		case isCache(r) && (!t.holds(writable, r.Path) || t.holds(readOnly, r.Path)):
			caches = append(caches, r.Path)
		case (r.Path == t.Policy.Project || r.Source == fromGit) && t.holds(readOnly, r.Path):
			protected = append(protected, r.Path)
		default:
			return false
		}
		return true
	})
	for _, path := range roots {
		if actual := t.Real(path); before.Access(policy.Floor, actual) == policy.Writable && t.holds(readOnly, actual) {
			t.add(policy.Rule{Kind: policy.Write, Path: actual, Source: FromAgentSandbox})
		}
	}
	paths := slices.Concat(protected, readOnly, dirs)
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return before.Access(policy.Floor, t.Real(path)) != policy.Writable || t.writtenTo(t.Real(path))
	})
	if err := t.protect(paths, dirs); err != nil {
		return err
	}
	t.reopen(&before, protected)
	if len(caches) > 0 {
		t.list("read-only", []string{"the presets' caches"}, "--preset NAME")
	}
	return nil
}

// protect protects some paths, of which a directory comes before what is in it. Those among dirs are made if they are missing.
func (t *translation) protect(paths, dirs []string) error {
	var kept, open, missing []string
	for _, path := range paths {
		to := t.resolve(path)
		rule := policy.Rule{Kind: policy.Protect, Source: FromAgentSandbox}
		writable := t.Policy.Access(policy.Floor, to.real) == policy.Writable
		switch absent := to.err != nil && !t.backend().ProtectsMissing; {
		case writable && !t.backend().ProtectsExisting:
			open = append(open, to.real)
			continue
		case !writable && (to.err != nil || !t.backend().ProtectsExisting) && t.holds(kept, to.real):
			continue
		case slices.Contains(dirs, path) && t.backend().Mounts && (absent || isEmptyDir(to.real)): // Another session may have made it.
			t.MountPoints = append(t.MountPoints, to.real)
		case absent:
			t.Compared = append(t.Compared, to.real)
			missing = append(missing, to.real)
			continue
		case writable || !t.holds(kept, to.real):
			kept = append(kept, to.real)
		}
		t.guardResolved(rule, to)
	}
	t.list("read-only", kept, "--write PATH")
	t.list("missing, so Linux cannot protect it", missing, "nd7 holds it if it appears")
	open = slices.DeleteFunc(open, func(path string) bool { return t.resolve(path).err != nil && slices.Contains(dirs, path) })
	if len(open) == 0 {
		return nil
	}
	return t.cannot("keeps "+strings.Join(open, ", ")+" read-only", "--reduced protects nothing inside a writable directory", shellword.Join(grant.Flags(grant.Of(grant.Write, open...)...)...))
}

func isEmptyDir(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

// isCache reports whether a rule is a grant of a toolchain's preset.
func isCache(r policy.Rule) bool {
	name, _ := r.Source.Preset()
	p, err := preset.Get(name)
	return err == nil && p.Finds == "" && r.Layered
}

// writtenTo reports whether a rule makes that very path writable: a grant of the user's, or the agent's own state.
func (t *translation) writtenTo(actual string) bool {
	return slices.ContainsFunc(t.Policy.Rules, func(r policy.Rule) bool { return r.Kind == policy.Write && r.Path == actual })
}

// hidePatterns adds a rule for each pattern that one can hold, so that it covers later files too, and returns the others.
// A rule has Linux watch every directory below its own, so none begins at the home directory.
func (t *translation) hidePatterns() (others []string, err error) {
	for _, pattern := range t.limits.Hidden {
		dir, names := glob.Split(pattern)
		name, deep := strings.CutPrefix(names, policy.AnyDepth)
		_, err := fnmatch.Parse(name)
		to := t.resolve(dir)
		if names == "" || cmp.Or(err, policy.CheckText(name), policy.CheckPath(to.real)) != nil || t.Policy.Reduced || (deep && t.HoldsHome(to.real)) {
			others = append(others, pattern)
		} else {
			t.addPattern(patternRule(names, FromAgentSandbox), to)
		}
	}
	if err := t.nameMatches(); err != nil {
		return others, t.cannot("hides by a pattern", err.Error(), "")
	}
	return others, nil
}

// reads hides paths, and shows again what lies inside them and is excepted, granted or needed to start.
func (t *translation) reads() error {
	before := t.Policy
	others, err := t.hidePatterns()
	if err != nil {
		return err
	}
	hidden, err := t.expand(others)
	if err != nil {
		return err
	}
	readable, err := t.expand(t.limits.Readable)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	var patterns []string
	for _, r := range t.Policy.Rules[len(before.Rules):] {
		if r.Pattern != "" {
			patterns = append(patterns, r.Target())
		} else if r.Kind == policy.Hide {
			named[r.Path] = true
		}
	}
	if len(hidden)+len(patterns) == 0 {
		return nil
	}
	for _, path := range hidden {
		to := t.resolve(path)
		named[to.real] = true
		if before.Access(policy.Floor, to.real) != policy.Own {
			t.guardResolved(policy.Rule{Kind: policy.Hide, Path: path, Source: FromAgentSandbox}, to)
		}
	}
	settings, hookFiles := t.agentSettings(), t.followSettings().hookFiles
	// A path that is hidden by its own name stays hidden, whoever needs it.
	needed := slices.DeleteFunc(slices.Concat(t.needed(hookFiles), t.ownLogins(), settings), func(path string) bool { return named[t.Real(path)] })
	t.reopen(&before, slices.Concat(readable, needed))
	// A rule for the beginning of a name does not reach into a hidden directory.
	for _, r := range before.Rules {
		if r.Prefix && before.Access(policy.Floor, r.Path) == policy.Writable && t.Policy.Access(policy.Floor, r.Path) == policy.ReadOnly {
			t.add(policy.Rule{Kind: policy.Write, Path: r.Path, Source: r.Source})
		}
	}
	files := t.stateOwner().Files(t.AgentHost())
	for _, own := range slices.Concat([]string{files.Dir}, t.ownLogins(), settings, hookFiles) {
		to := t.resolve(own)
		if to.err == nil && t.Policy.Access(policy.Floor, to.real) == policy.Hidden && before.Access(policy.Floor, to.real) != policy.Hidden {
			return t.cannot("hides "+ui.Tilde(own, t.Home), "the agent itself or a hook of yours needs it", shellword.Join("--read", to.real))
		}
	}
	if len(hookFiles) > 0 {
		t.Warnings = append(t.Warnings, ui.Notef("your hooks cannot read what %s hides either; if one needs such a path, add --read PATH", t.name()))
	}
	hidden = slices.DeleteFunc(hidden, func(path string) bool {
		return t.Policy.Access(policy.Floor, t.Real(path)) != policy.Hidden || before.Access(policy.Floor, t.Real(path)) == policy.Hidden
	})
	t.list("hidden", append(hidden, patterns...), "--read PATH")
	return nil
}

// needed returns the paths without which the session could not start, or a write grant would have no effect.
func (t *translation) needed(hookFiles []string) []string {
	paths := []string{t.Policy.Project, t.Dir, t.Self, t.Exit, t.Shell()}
	programs := []string{t.options.Program}
	for _, file := range hookFiles {
		if info, err := os.Stat(file); err == nil && agent.IsScript(file, info.Mode()) {
			programs = append(programs, file)
		}
	}
	for _, program := range programs {
		programs = append(programs, t.Helpers(t.Real(program))...)
	}
	for _, program := range programs {
		paths = append(paths, program)
		// A program from npm loads the packages beside it.
		if above, _, found := strings.Cut(t.Real(program), "/node_modules/"); found {
			paths = append(paths, filepath.Join(above, "node_modules"))
		}
	}
	for _, r := range t.Policy.Rules {
		if r.Kind == policy.Write && !r.Prefix {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// agentSettings returns what the agent's preset protects, and the entries of that. Any of them may be a symlink that leads elsewhere.
func (t *translation) agentSettings() (paths []string) {
	for _, r := range t.Policy.Rules {
		if r.Kind != policy.Protect || r.Source != policy.FromPreset(t.stateOwner().Name) || t.resolve(r.Path).err != nil {
			continue
		}
		paths = append(paths, r.Path)
		entries, _ := os.ReadDir(r.Path) // It may be a file.
		for _, e := range entries {
			paths = append(paths, filepath.Join(r.Path, e.Name()))
		}
	}
	return paths
}

// reopen shows those of some paths that were visible before and no longer are, with the symlinks that lead to them.
// It therefore opens nothing that nd7 itself hides.
func (t *translation) reopen(before *policy.Policy, paths []string) {
	visible := func(p *policy.Policy, path string) bool {
		access := p.Access(policy.Floor, path)
		return access != policy.Hidden && access != policy.Own
	}
	var actual []string
	for _, path := range paths {
		if to := t.resolve(path); filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
			actual = append(append(actual, to.real), to.links...)
		}
	}
	slices.Sort(actual) // A directory comes before what is in it.
	for _, path := range actual {
		if policy.CheckPath(path) == nil && visible(before, path) && !visible(&t.Policy, path) {
			t.add(policy.Rule{Kind: policy.Read, Path: path, Source: FromAgentSandbox})
		}
	}
}

// readsFor returns the read grants that some write grants imply, because only the agent's own sandbox hides a directory above their paths.
func (b *builder) readsFor(grants []policy.Rule) (reads []policy.Rule) {
	without := b.Policy
	without.Rules = slices.DeleteFunc(slices.Clone(without.Rules), func(r policy.Rule) bool { return r.Source == FromAgentSandbox })
	for _, g := range grants {
		if g.Kind != policy.Write || g.Prefix {
			continue
		}
		d := b.Policy.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: g.Path})
		if !d.Allowed && d.Rule.Path != g.Path && without.Access(policy.Command, g.Path) != policy.Hidden {
			reads = append(reads, policy.Rule{Kind: policy.Read, Path: g.Path, Source: g.Source})
		}
	}
	return reads
}

// Restores reports whether a write grant of a path would only lift a limit of the agent's own sandbox.
func Restores(p *policy.Policy, path string) bool {
	return slices.Contains(p.Rules, policy.Rule{Kind: policy.Protect, Path: path, Source: FromAgentSandbox})
}
