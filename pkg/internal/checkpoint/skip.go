package checkpoint

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// A directory that can be rebuilt is held as long as it has no more entries and bytes than these.
const (
	smallEntries = 1000
	smallSize    = 10 << 20
)

var (
	// toolDirs are the names that only tools give to a directory, which they can make again.
	toolDirs = strings.Fields(`node_modules bower_components jspm_packages .pnpm-store .next .nuxt .svelte-kit .angular .turbo .parcel-cache
		.docusaurus .venv __pycache__ __pypackages__ .tox .nox .mypy_cache .pytest_cache .ruff_cache .gradle .dart_tool .stack-work
		dist-newstyle elm-stuff .zig-cache zig-cache DerivedData`)
	// buildDirs are those that people use for their own files too, so they count only where a rule of git's ignores them.
	buildDirs = strings.Fields(`build _build .build dist target out obj vendor deps Pods venv zig-out cmake-build-debug cmake-build-release`)
)

// A directory with this file, which begins with this text, is a cache. See https://bford.info/cachedir/.
const (
	cacheTag       = "CACHEDIR.TAG"
	cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"
)

const (
	dotGit     = git.DotGit
	lockSuffix = ".lock"
)

// tempName is the file that an undo writes before it renames it.
func (s *Store) tempName() string { return ".nd7-undo-" + s.info.Token }

// transient reports whether a name is left out altogether. A restored lock would stop git, and another root is read by itself.
func (s *scanner) transient(name string, p place) bool {
	if p.gitDir != "" && (git.IsTransient(p.path, name) || name == mounts.CopyDirName) {
		return true
	}
	if p.grant && slices.ContainsFunc(s.Scope.Roots, func(r Root) bool { return r.Path != p.top && r.Path == p.path+"/"+name }) {
		return true
	}
	return strings.HasPrefix(name, ".nd7-undo-") && name == s.store.tempName()
}

// skipReason decides whether an entry is held. For a directory it turns p into that directory's own place.
func (s *scanner) skipReason(d safefile.Dir, e, old *Entry, p *place) Reason {
	ordinary := e.Kind != Directory && len(s.Scope.Hidden)+len(s.Scope.Patterns.Rules) == 0
	if ordinary && e.Kind != Special && !e.evicted() {
		return Held
	}
	path := p.path + "/" + e.Name
	switch {
	case s.Scope.hides(path, e.Kind):
		return Hidden
	case e.Kind == Special:
		return NotAFile
	case e.Kind == Directory:
		return s.skipDirectory(d, e, old, p, path)
	case e.evicted() && !p.downloads(path):
		return Evicted
	}
	return Held
}

// Add adds roots, and leaves out what a policy hides in them. It changes nothing about the roots that there are.
func (s *Scope) Add(p *policy.Policy, paths ...string) {
	s.Roots = slices.Clone(s.Roots)
	for _, path := range paths {
		i := slices.IndexFunc(s.Roots, func(r Root) bool { return within(path, r.Path) })
		if i < 0 {
			i = len(s.Roots)
		}
		s.Roots = slices.Insert(s.Roots, i, Root{Path: path})
	}
	inside := func(path string) bool {
		i := slices.IndexFunc(s.Roots, func(root Root) bool { return p.System.Within(path, root.Path) })
		return i >= 0 && slices.Contains(paths, s.Roots[i].Path)
	}
	s.Hidden, s.Opened = slices.Clip(s.Hidden), slices.Clip(s.Opened)
	s.Patterns = policy.Patterns{System: p.System, Rules: slices.Clip(s.Patterns.Rules)}
	for _, r := range p.InForce(policy.Command) {
		switch {
		case r.Pattern != "" || !inside(r.Path):
		case p.Access(policy.Command, r.Path) != policy.Hidden && (r.Kind == policy.Read || slices.Contains(paths, r.Path)):
			s.Opened = append(s.Opened, r.Path)
		case p.Access(policy.Command, r.Path) == policy.Hidden && (r.Kind == policy.Hide || r.Kind == policy.Seal):
			s.Hidden = append(s.Hidden, r.Path)
		}
	}
	for _, r := range p.Patterns(policy.Command).Rules {
		if (r.Pattern != "" || inside(r.Path)) && !slices.Contains(s.Patterns.Rules, r) {
			s.Patterns.Rules = append(s.Patterns.Rules, r)
		}
	}
}

// hides leaves a symlink to the rules that name it, as the session's mounts do.
func (s *Scope) hides(path string, kind Kind) bool {
	matches := func(r policy.Rule) bool {
		return strings.EqualFold(r.Match(s.Patterns.System, path, kind == Directory), path)
	}
	return slices.Contains(s.Hidden, path) || (kind != Symlink && slices.ContainsFunc(s.Patterns.Rules, matches) && !slices.Contains(s.Opened, path))
}

func (s *scanner) skipDirectory(d safefile.Dir, e, old *Entry, p *place, path string) Reason {
	outer := *p
	p.path = path
	if p.depth++; p.depth == 1 {
		p.top = path
	}
	if p.gitDir == "" && e.Name == dotGit {
		p.gitDir = path
	}
	switch {
	case p.depth > maxDepth:
		return TooLarge
	case p.gitDir != "":
		p.ignored, p.rebuilt = false, false
	case outer.ignored:
		e.Ignored = true
	case old != nil && old.Kind == Directory && !p.rulesChanged:
		e.Ignored = old.Ignored
	default:
		e.Ignored = p.rules.Matches(path, true)
	}
	if e.evicted() && !p.downloads(path) {
		return Evicted
	}
	p.ignored = e.Ignored
	p.rulesChanged = p.rulesChanged || (old != nil && old.Ignored != e.Ignored)
	named := e.namedAsRebuildable() && (slices.Contains(toolDirs, e.Name) || p.rules.Matches(path, true))
	if (named || p.rebuilt) && s.skipRebuildable(d, e, old, p) {
		return Rebuildable
	}
	return Held
}

func (e *Entry) namedAsRebuildable() bool {
	return slices.Contains(toolDirs, e.Name) || (e.Ignored && slices.Contains(buildDirs, e.Name))
}

// skipRebuildable decides about a directory that tools have made. If a repository is in it, each of its subdirectories is judged in its place.
func (s *scanner) skipRebuildable(parent safefile.Dir, e, old *Entry, p *place) bool {
	if p.gitDir != "" || p.depth == 0 {
		return false
	}
	large := (s.unchanged(e, old, *p) && old.Skipped == Rebuildable) || isLarge(parent, e.Name, &budget{smallEntries, smallSize})
	if !large || p.tracked(p.path) {
		return false
	}
	p.rebuilt = holdsRepository(parent, e.Name, 2)
	return !p.rebuilt && !s.inBase(p.path).holds(Directory)
}

func isCache(d safefile.Dir, entries tree) bool {
	if !entries.find(cacheTag).holds(File) {
		return false
	}
	text, _ := d.Read(cacheTag, 64<<10) // A tag that cannot be read marks nothing.
	return strings.HasPrefix(string(text), cacheSignature)
}

// inBase returns nil if there is no Base, or if that lacks the path.
func (s *scanner) inBase(path string) *Entry {
	if s.Base == nil {
		return nil
	}
	e, _ := s.store.finder.find(s.Base, path)
	return e
}

// budget is what a small directory has left.
type budget struct {
	entries int
	bytes   int64
}

// enterLocal opens a directory, unless listing it would download it.
func enterLocal(parent safefile.Dir, name string) (safefile.Dir, error) {
	if e, _ := stat(parent, name); e.evicted() {
		return -1, errEvicted
	}
	return parent.Enter(name)
}

// isLarge stops counting as soon as it knows.
func isLarge(parent safefile.Dir, name string, left *budget) bool {
	d, err := enterLocal(parent, name)
	if err != nil {
		return false
	}
	defer d.Close()
	names, _ := d.Names(left.entries)
	left.entries -= len(names)
	return left.entries < 0 || slices.ContainsFunc(names, func(name string) bool {
		e, _ := stat(d, name)
		if e.Kind == File {
			left.bytes -= e.Size
		}
		return left.bytes < 0 || (e.Kind == Directory && isLarge(d, name, left))
	})
}

// holdsRepository looks for a work tree at a directory or some levels below it. Agents keep their worktrees in ignored directories.
func holdsRepository(parent safefile.Dir, name string, levels int) bool {
	const maxEntries = 50
	d, err := enterLocal(parent, name)
	if err != nil {
		return false
	}
	defer d.Close()
	if _, err := stat(d, dotGit); err == nil || levels == 0 {
		return err == nil
	}
	names, err := d.Names(maxEntries)
	return err == nil && slices.ContainsFunc(names, func(name string) bool { return holdsRepository(d, name, levels-1) })
}
