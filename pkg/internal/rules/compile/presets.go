package compile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// presets adds the presets in force. All narrowing rules come first, so that
// each grant can be checked against them.
func (b *builder) presets() error {
	selected := preset.Defaults()
	selected[registry.Default().Name] = false
	selected[b.stateOwner().Name] = true
	selected[keychain.Preset] = b.agentNeedsKeychain()
	for _, l := range b.options.Layers {
		if err := selected.Apply(l.values(grant.Without), l.values(grant.Preset)); err != nil {
			return err
		}
		b.Kept = append(b.Kept, l.values(grant.Env)...)
	}
	b.keep = slices.Clone(b.Kept)
	presets := selected.Presets()
	for _, p := range presets {
		b.Policy.Presets = append(b.Policy.Presets, p.Name)
		b.narrowAll(p)
		b.withdraw(p)
		if p.Finds == preset.Logins {
			b.hideOtherLogins(policy.FromPreset(p.Name))
		}
		if p.Finds == preset.Hosts {
			b.filterByDefault()
		}
		if p.Finds == preset.Temp {
			b.ownTemp(policy.FromPreset(p.Name))
		}
	}
	b.hideWorkspaces()
	for _, p := range presets {
		grants := b.widen(p)
		if p.Finds == preset.GnuPG {
			signing, err := b.gnupg(policy.FromPreset(p.Name))
			if err != nil {
				return fmt.Errorf("the preset %s: %w", p.Name, err)
			}
			grants = append(grants, signing...)
		}
		b.add(grants...)
		if p.Gives != "" {
			b.announce(p, grants)
		}
		switch p.Finds {
		case preset.Repository:
			b.repository(policy.FromPreset(p.Name))
		case preset.Agent:
			b.agentFiles(registry.Named(p.Name), policy.FromPreset(p.Name))
			b.guardOtherAgents(policy.FromPreset(p.Name))
		case preset.Dotenv:
			b.hideDotenv()
		case preset.Secrets:
			b.withhold()
		}
	}
	if selected[gitPreset] { // By now the caches are known, which it does not search.
		b.guardBelow(b.Policy.Rules, b.Policy.Project)
	}
	b.warnOfOpenKeychain()
	b.warnOfClosedKeychain(b.Policy.Presets)
	if err := b.nameMatches(); err != nil {
		return err
	}
	if selected[gitPreset] {
		b.jujutsu()
	}
	return nil
}

func (b *builder) announce(p preset.Preset, grants []policy.Rule) {
	if len(grants) == 0 {
		b.Warnings = append(b.Warnings, ui.Notef("the preset %s finds nothing to grant on this machine; see `nd7 presets %[1]s`", p.Name))
	} else {
		b.Notes = append(b.Notes, ui.Notef("the preset %s exposes %s", p.Name, p.Gives))
	}
}

// narrowAll adds a preset's narrowing rules, and its changes to the environment.
func (b *builder) narrowAll(p preset.Preset) {
	for _, rules := range p.For(b.System) {
		b.narrow(rules, policy.FromPreset(p.Name))
		b.keep = append(b.keep, rules.Env...)
	}
}

func (b *builder) narrow(rules preset.Rules, source policy.Source) {
	guard := func(patterns []string, r policy.Rule) {
		for _, pattern := range patterns {
			for _, r.Path = range b.everyPath(pattern) {
				to := b.resolve(r.Path)
				if b.canGuard(to.real) && (r.Kind != policy.Hide || !b.ownLogin(r.Path)) {
					b.guardResolved(r, to)
					if r.Kind == policy.Protect && r.Make {
						b.compareLinks(to.real)
					}
				}
			}
		}
	}
	guard(rules.Hide, policy.Rule{Kind: policy.Hide, Source: source})
	for _, pattern := range rules.Hide {
		b.hideRelative(pattern, source)
	}
	for _, pattern := range rules.HideFile {
		for _, name := range b.everyPath(pattern) {
			b.hideFile(name, source)
		}
	}
	guard(rules.Protect, policy.Rule{Kind: policy.Protect, Source: source})
	guard(rules.ProtectDir, policy.Rule{Kind: policy.Protect, Make: true, Source: source})
	logs := b.present(rules.Logs)
	b.logs = append(b.logs, logs...)
	if b.backend().Mounts {
		guard(rules.Private, policy.Rule{Kind: policy.Private, Make: true, Source: source})
		for _, name := range logs {
			b.guard(policy.Rule{Kind: policy.Private, Path: name, Source: source})
		}
	}
	for program, entry := range rules.SetPath {
		if name, pattern, _ := strings.Cut(entry, "="); b.Machine.Env.Get(name) == "" && b.installed(program) {
			b.Result.Env = b.Result.Env.With(name, b.firstPath(pattern))
		}
	}
	for _, entry := range rules.Set {
		name, value, _ := strings.Cut(entry, "=")
		b.Result.Env = b.Result.Env.With(name, value)
	}
}

// canGuard reports whether a preset may narrow a real path. A variable may
// name anything, /dev/null or the home directory among them.
func (b *builder) canGuard(path string) bool {
	return policy.CheckPath(path) == nil && !b.HoldsHome(path) && !b.System.Within(path, "/dev") && path != b.Temp
}

// hideRelative hides what a pattern means by way of variables with relative values.
func (b *builder) hideRelative(pattern string, source policy.Source) {
	for _, name := range b.relativePaths(pattern) {
		switch to := b.resolve(name); {
		case !b.canGuard(to.real), b.ownLogin(name):
		case b.System.Within(b.Dir, to.real) || b.Policy.HoldsProject(to.real):
			b.Warnings = append(b.Warnings, ui.Notef("the %s does not hide %s, which %s names: the session works there", source, to.real, reference().FindString(pattern)))
		default:
			b.guardResolved(policy.Rule{Kind: policy.Hide, Source: source}, to)
		}
	}
}

// hideFile hides a path unless it is a directory.
func (b *builder) hideFile(name string, source policy.Source) {
	to := b.resolve(name)
	if !isDir(to.real) && b.canGuard(to.real) {
		b.guardResolved(policy.Rule{Kind: policy.Hide, Source: source}, to)
	}
}

// widen returns a preset's other rules.
func (b *builder) widen(p preset.Preset) (out []policy.Rule) {
	source := policy.FromPreset(p.Name)
	for _, rules := range p.For(b.System) {
		for _, list := range []struct {
			kind     policy.Kind
			patterns []string
		}{{policy.Write, rules.Write}, {policy.Read, rules.Read}, {policy.Connect, rules.Connect}} {
			for _, pattern := range list.patterns {
				for _, name := range b.existingPaths(pattern) {
					out = append(out, b.presetGrant(policy.Rule{Kind: list.kind, Path: name, Source: source})...)
				}
			}
		}
		for _, pattern := range rules.Open {
			out = append(out, b.open(pattern, source)...)
		}
		out = append(out, b.cacheRules(rules, source)...)
		for _, pattern := range rules.Prefix {
			out = append(out, policy.Rule{Kind: policy.Write, Path: b.Real(b.firstPath(pattern)), Prefix: true, Source: source})
		}
		for _, host := range rules.Host {
			if b.Policy.Network == policy.NetworkFilter {
				out = append(out, policy.Rule{Kind: policy.Host, Host: host, Source: source})
			}
		}
		for _, service := range rules.Service {
			out = append(out, policy.Rule{Kind: policy.Service, Service: service, Source: source})
		}
		for _, feature := range rules.Feature {
			out = append(out, policy.Rule{Kind: policy.Feature, Feature: feature, Source: source})
		}
	}
	return out
}

// open returns the grants that make a hidden directory readable and writable.
func (b *builder) open(pattern string, source policy.Source) (grants []policy.Rule) {
	for _, name := range b.existingPaths(pattern) {
		for _, read := range b.presetGrant(policy.Rule{Kind: policy.Read, Path: name, Source: source}) {
			grants = append(grants, read, policy.Rule{Kind: policy.Write, Path: read.Path, Source: source})
		}
	}
	return grants
}

func (b *builder) installed(program string) bool {
	return b.runs(program) || b.Program(program) != program
}

// presetGrant resolves a grant that the user has not named, and so must not be
// redirected by a variable or a symlink. It warns and returns nothing if it is.
func (b *builder) presetGrant(r policy.Rule) []policy.Rule {
	to := b.resolve(r.Path)
	// A symlink inside a hidden directory is shown, and opens nothing that it points at.
	if dir := b.Real(filepath.Dir(r.Path)); r.Kind == policy.Read && b.Policy.Access(policy.Floor, dir) == policy.Hidden {
		to = resolved{real: filepath.Join(dir, filepath.Base(r.Path))}
	}
	refuse := func(why string) []policy.Rule {
		b.Warnings = append(b.Warnings, ui.Notef("the %s does not grant %s: %s", r.Source, to.real, why))
		return nil
	}
	if err := policy.CheckPath(to.real); err != nil {
		return refuse(err.Error())
	}
	if info, err := os.Stat(to.real); r.Kind == policy.Connect && (err != nil || info.Mode().Type() != fs.ModeSocket) {
		return refuse("it is not a socket")
	}
	if b.HoldsHome(to.real) {
		return refuse("it holds the whole home directory")
	}
	if r.Kind == policy.Write {
		d := b.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpWrite, Path: to.real})
		// A preset can open a protected path only if the same preset protects it.
		if err := b.checkWritable(to.real); err != nil {
			return refuse(err.Error())
		} else if !d.Allowed && d.Rule.Kind != "" && (d.Rule.Source != r.Source || len(to.links) > 0) {
			return refuse(d.Reason)
		} else if d.Allowed && !d.Rule.Layered && (d.Rule.Kind == policy.Write || d.Rule.Path == to.real) {
			return nil // it is writable already
		}
	}
	for _, link := range to.links {
		if b.Policy.Shares(policy.Floor, filepath.Dir(link)) && r.Kind != policy.Connect {
			return refuse(link + " is a symlink in a writable directory")
		}
	}
	b.revealLinks(to)
	r.Path = to.real
	return []policy.Rule{r}
}

// livePreset returns the grants of a preset for a running session.
// The running floor cannot be narrowed, so a preset that would take anything from it is refused.
func (b *builder) livePreset(name string) ([]policy.Rule, error) {
	p, err := preset.Get(name)
	if err != nil {
		return nil, err
	}
	if slices.Contains(b.Policy.Presets, name) {
		if caches := b.withheldCaches(p); len(caches) > 0 {
			return caches, nil
		}
		return nil, fmt.Errorf("the session has had the preset %s from its start", name)
	}
	before := len(b.Policy.Rules)
	b.narrowAll(p)
	narrows := p.Finds != "" || len(b.Policy.Rules) > before
	rules := b.widen(p)
	unlayered := len(b.caches) > 0 && !b.layersLive()
	if unlayered {
		rules = slices.DeleteFunc(rules, func(r policy.Rule) bool { return r.Layered })
		b.Warnings = append(b.Warnings, ui.Notef("its caches stay read-only, since a running program cannot be led to the project's layer; start with the preset, or share one with --write"))
	}
	switch {
	case narrows:
		return nil, fmt.Errorf("the preset %s also narrows the boundary, so it can be chosen only at the start", name)
	case len(rules) == 0 && unlayered:
		return nil, fmt.Errorf("the preset %s leads its tools to the project's layer by variables, so it can be chosen only at the start; --write shares one of its caches", name)
	case len(rules) == 0 && !slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Source == policy.FromPreset(name) }):
		return nil, fmt.Errorf("the preset %s finds nothing to grant on this machine; see `nd7 presets %[1]s`", name)
	case !p.Default:
		b.Notes = append(b.Notes, ui.Notef("it exposes %s", p.Gives))
	}
	if len(p.Env) > 0 {
		b.Notes = append(b.Notes, ui.Notef("it keeps variables, such as %s, only when chosen at the start or with --restart", p.Env[0]))
	}
	return rules, nil
}

// MakeDirectories makes the writable directories that the rules ask to have made.
func MakeDirectories(rules []policy.Rule) (warnings []ui.Note) {
	for _, r := range rules {
		if r.Kind == policy.Write && r.Make {
			if err := os.MkdirAll(r.Path, 0o700); err != nil {
				warnings = append(warnings, ui.Notef("cannot make %s, so the session cannot use it: %v", r.Path, err))
			}
		}
	}
	return warnings
}

// PresetFor returns the preset, of those on request, that is meant for a path.
// It goes by names alone, so it tells nothing of what is in a hidden directory.
func (m Machine) PresetFor(p *policy.Policy, path string) (preset.Preset, bool) {
	b := &builder{Machine: m, Result: Result{Policy: *p}}
	if path != "" && m.System.Within(path, m.Seen(p, "~/.ssh")) {
		ssh, err := preset.Get("git-ssh")
		return ssh, err == nil
	}
	for _, candidate := range preset.All() {
		for _, rules := range candidate.For(m.System) {
			for _, pattern := range slices.Concat(rules.Read, rules.Open, rules.Connect) {
				if name := b.firstPath(pattern); name != "" && path != "" && m.System.Within(path, m.Seen(p, name)) {
					return candidate, true
				}
			}
		}
	}
	return preset.Preset{}, false
}
