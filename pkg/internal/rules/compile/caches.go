package compile

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/layers"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// layersDir holds the layers of all projects. Backups leave that directory out.
const layersDir = "$CACHE/nd7/layers"

// fromLayers is the source of the rules on that directory.
const fromLayers policy.Source = "cache layers"

// LayerStore returns the store of the projects' layers.
func (m Machine) LayerStore() layers.Store {
	return layers.In(m.Real((&builder{Machine: m}).firstPath(layersDir)))
}

// cache is one of a preset's caches on this machine.
type cache struct {
	preset.Cache
	// name is the path by which its tool opens it, and rule makes it writable.
	name string
	rule policy.Rule
}

// cacheRules returns a Layered rule for each cache that exists, or whose program is installed.
func (b *builder) cacheRules(rules preset.Rules, source policy.Source) (out []policy.Rule) {
	for _, program := range slices.Sorted(maps.Keys(rules.Cache)) {
		for _, c := range rules.Cache[program] {
			name := b.firstPath(c.Path)
			if name == "" || (!exists(name) && (c.IfExists || !b.installed(program))) {
				continue
			}
			if variables, home := b.variablesOf(cache{Cache: c, name: name}); home == "" && b.planted(b.Real(name)) {
				b.sharedVariables = append(b.sharedVariables, variables...)
			}
			for _, r := range b.presetGrant(policy.Rule{Kind: policy.Write, Path: name, Make: !c.IfExists, Layered: true, Source: source}) {
				b.caches = append(b.caches, cache{c, filepath.Clean(name), r})
				out = append(out, r)
			}
		}
	}
	return out
}

// layersLive reports whether a running session can be given a layer over another cache.
func (b *builder) layersLive() bool { return b.backend().Mounts && b.Policy.Layer != "" }

// withheldCaches returns the rules for those caches of a preset in force that the agent's own sandbox has kept read-only.
func (b *builder) withheldCaches(p preset.Preset) (rules []policy.Rule) {
	if p.Finds != "" || !b.layersLive() {
		return nil
	}
	for _, part := range p.For(b.System) {
		rules = append(rules, b.cacheRules(part, policy.FromPreset(p.Name))...)
	}
	return slices.DeleteFunc(rules, func(r policy.Rule) bool { return b.Policy.Access(policy.Command, r.Path) == policy.Writable })
}

// CanLayer reports whether a live grant of a preset that a session has would give it a layer over some caches.
func (m Machine) CanLayer(p *policy.Policy, candidate preset.Preset) bool {
	b := &builder{Machine: m, Result: Result{Policy: *p}}
	return slices.Contains(p.Presets, candidate.Name) && len(b.withheldCaches(candidate)) > 0
}

// layerCaches hides all layers, and gives the session one of its project's. Without one, the caches are read-only.
func (b *builder) layerCaches() {
	if b.backend().Profiles && len(b.Policy.Presets) == 0 { // The core rules of a Mac stay as they are.
		return
	}
	caches := slices.DeleteFunc(b.caches, func(c cache) bool { return !slices.Contains(b.Policy.Rules, c.rule) })
	store, err := b.hideLayers()
	if err == nil && (b.backend().Mounts || len(caches) > 0) {
		b.Policy.Layer, err = b.takeLayer(store)
	}
	if err != nil && len(caches) > 0 {
		b.Warnings = append(b.Warnings, ui.Notef("the build caches are read-only, since the project can have no layer over them: %v", err))
	}
	if b.layersLive() {
		return
	}
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Layered })
	for _, c := range caches {
		b.reveal(c.name)
	}
	if b.Policy.Layer != "" {
		b.leadToLayer(caches)
	}
}

// hideLayers hides each place in which layers may be. It returns the first that no session can have chosen.
func (b *builder) hideLayers() (store layers.Store, err error) {
	for _, name := range b.everyPath(layersDir) {
		to := b.resolve(name)
		steered := slices.ContainsFunc(to.links, b.planted) || b.System.Within(to.real, b.Policy.Project) && !b.HoldsHome(b.Policy.Project)
		if steered || !b.canGuard(to.real) {
			continue
		}
		hide := policy.Rule{Kind: policy.Hide, Make: true, Source: fromLayers}
		if b.backend().Profiles { // realpath needs the status of each directory on the way to the session's own.
			hide = policy.Rule{Kind: policy.Hide, Pattern: "*", Source: fromLayers}
		}
		b.guardResolved(hide, to)
		if store.Dir == "" {
			store = layers.In(to.real)
		}
	}
	if store.Dir == "" {
		err = ui.Notef("a session can change where %s leads", b.firstPath(layersDir))
	}
	return store, err
}

// HidesLayers reports whether a rule is one that keeps the other projects' layers from a session.
func HidesLayers(r policy.Rule) bool { return r.Kind == policy.Hide && r.Source == fromLayers }

func (b *builder) takeLayer(store layers.Store) (string, error) {
	project := b.Workspace.InOrigin(b.Policy.Project)
	if b.options.TakeLayer == nil {
		return store.Path(project, 1), nil
	}
	return b.options.TakeLayer(store, project)
}

// leadToLayer sets the tools' own variables, for a session without mounts. A cache that none leads away from stays read-only.
func (b *builder) leadToLayer(caches []cache) {
	led := b.sharedVariables
	var rest []cache
	for _, c := range caches {
		variables, home := b.variablesOf(c)
		switch {
		case len(variables) == 0:
			rest = append(rest, c)
			continue
		case slices.Contains(led, variables[0]):
			rest = append(rest, c)
		case home != "":
			b.Layered.Homes = append(b.Layered.Homes, layers.Home{Variable: variables[0], Path: home, Omit: b.foundAnyway(c, variables[0], home)})
			rest = append(rest, c)
		default:
			b.planCache(c, variables[0])
			b.setCacheVariables(c, variables, filepath.Join(layers.CachesDir(b.Policy.Layer), variables[0]))
		}
		led = append(led, variables[0])
	}
	for _, c := range rest {
		for _, home := range b.Layered.Homes {
			if below, inside := strings.CutPrefix(c.name, home.Path+"/"); inside {
				b.planCache(c, filepath.Join(home.Variable, below))
			}
		}
	}
}

// variableChoice matches a choice that begins with a variable. Its groups are the name and what follows.
var variableChoice = lazy.Regexp(`^\$(\w+)(/.*)?$`)

// variablesOf returns the variables that lead a cache's tool elsewhere. If they name a directory above the cache, home is the user's.
func (b *builder) variablesOf(c cache) (variables []string, home string) {
	var whole []string
	for choice := range strings.SplitSeq(c.Path, "|") {
		m := variableChoice().FindStringSubmatch(choice)
		switch {
		case m == nil:
		case m[2] == "" && len(b.variable(m[1])) > 0: // The tool prefers the one that the user has set.
			return []string{m[1]}, ""
		case m[2] == "":
			whole = append(whole, m[1])
		case c.Home:
			return []string{m[1]}, strings.TrimSuffix(c.name, m[2])
		}
	}
	if c.Variables != nil {
		return c.Variables, ""
	}
	return whole[:min(len(whole), 1)], ""
}

func (b *builder) setCacheVariables(c cache, variables []string, own string) {
	for _, name := range variables {
		value := own
		if c.Options != "" {
			if strings.ContainsAny(own+c.name, " \t*?[") { // A shell splits and expands the options.
				return
			}
			value = strings.TrimSpace(strings.NewReplacer("{own}", own, "{yours}", c.name).Replace(c.Options) + " " + b.Result.Env.Get(name))
		}
		b.Result.Env = b.Result.Env.With(name, value)
	}
}

// foundAnyway returns the settings that a tool would read twice, since it also looks for its home above the project.
func (b *builder) foundAnyway(c cache, variable, home string) []string {
	copied := slices.ContainsFunc(b.Redacted, func(f RedactedFile) bool { return f.Variable == variable })
	if copied || !b.System.Within(b.Policy.Project, filepath.Dir(home)) || b.Machine.Env.Get(variable) != "" && !b.HoldsHome(filepath.Dir(home)) {
		return nil
	}
	return c.FoundAbove
}

// planCache gives a cache a place in the layer, and says how it begins.
func (b *builder) planCache(c cache, name string) {
	path := c.rule.Path
	b.add(policy.Rule{Kind: policy.Read, Path: b.Policy.Layer, Source: fromLayers},
		policy.Rule{Kind: policy.Write, Path: layers.CachesDir(b.Policy.Layer), Make: true, Source: c.rule.Source})
	planned := layers.Cache{Name: name, Path: path, Link: c.Link}
	planned.Clone = slices.ContainsFunc(c.CloneFor, b.projectHas) && !slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool {
		// No rule would cover the clone of a hidden file, and the project is no part of the cache.
		reaches := b.System.Within(r.Path, path) || (strings.HasPrefix(r.Pattern, policy.AnyDepth) && b.System.Within(path, r.Path))
		return reaches && (r.Kind == policy.Hide || r.Kind == policy.Seal || r.Path == b.Policy.Project)
	})
	for _, log := range b.logs {
		if below, inside := strings.CutPrefix(b.Real(log), path+"/"); inside {
			planned.Omit = append(planned.Omit, below)
		}
	}
	b.Layered.Caches = append(b.Layered.Caches, planned)
}

// projectHas reports whether the project, or a directory in it, has a file whose name matches a pattern.
func (b *builder) projectHas(pattern string) bool {
	if b.projectFiles == nil {
		b.projectFiles = slices.Concat(found(b.Policy.Project+"/*"), found(b.Policy.Project+"/*/*"))
	}
	return slices.ContainsFunc(b.projectFiles, func(path string) bool {
		matches, _ := filepath.Match(pattern, filepath.Base(path)) // The presets' patterns are valid.
		return matches
	})
}

// CacheFor returns the directory that holds a path and that is some preset's cache, or "", and that preset.
func (m Machine) CacheFor(p *policy.Policy, path string) (dir string, of preset.Preset) {
	b := &builder{Machine: m, Result: Result{Policy: *p}}
	for _, candidate := range preset.All() {
		for _, rules := range candidate.For(m.System) {
			for _, pattern := range rules.CachePaths() {
				if name := b.firstPath(pattern); name != "" && m.System.Within(path, m.Seen(p, name)) {
					return m.Seen(p, name), candidate
				}
			}
		}
	}
	return "", preset.Preset{}
}
