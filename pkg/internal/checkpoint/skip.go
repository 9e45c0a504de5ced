package checkpoint

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Limits on what a checkpoint holds. None applies to a tracked file or in a git directory.
const (
	// MaxIgnoredSize bounds an ignored file, and all the files in an ignored directory. MaxIgnoredEntries bounds their number.
	MaxIgnoredSize    = 10 << 20
	MaxIgnoredEntries = 1000
	// MaxFileSize bounds any other file.
	MaxFileSize = 256 << 20
)

const (
	dotGit     = git.DotGit
	lockSuffix = ".lock"
)

// tempName is the file that an undo writes before it renames it.
func (s *Store) tempName() string { return ".nd7-undo-" + s.info.Token }

// transient reports whether a name is left out altogether. A restored lock would stop git.
func (s *scanner) transient(name string, p place) bool {
	if p.gitDir != "" && (strings.HasSuffix(name, lockSuffix) || name == mounts.CopyDirName) {
		return true
	}
	return strings.HasPrefix(name, ".nd7-undo-") && name == s.store.tempName()
}

// skipReason decides whether an entry is held. For a directory it turns p into that directory's own place.
func (s *scanner) skipReason(d safefile.Dir, e, old *Entry, p *place) Reason {
	ordinary := e.Kind != Directory && e.Size <= MaxIgnoredSize && !p.large && len(s.Scope.Hidden)+len(s.Scope.Patterns.Rules) == 0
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
	case p.gitDir != "", e.Size <= MaxIgnoredSize && !p.large, p.tracked(path):
		return Held
	case e.Size > MaxFileSize:
		return TooLarge
	case (p.ignored || p.rules.Matches(path, false)) && !s.inBase(path):
		return LargeAndIgnored
	}
	return Held
}

// Hide sets what the scope leaves out to what a policy hides in its roots.
func (s *Scope) Hide(p *policy.Policy) {
	inside := func(path string) bool {
		return slices.ContainsFunc(s.Roots, func(root Root) bool { return p.System.Within(path, root.Path) })
	}
	s.Hidden, s.Opened, s.Patterns = nil, nil, policy.Patterns{System: p.System}
	for _, r := range p.InForce(policy.Floor) {
		switch {
		case r.Pattern != "" || !inside(r.Path):
		case p.Access(policy.Floor, r.Path) != policy.Hidden && r.Kind == policy.Read:
			s.Opened = append(s.Opened, r.Path)
		case p.Access(policy.Floor, r.Path) == policy.Hidden && (r.Kind == policy.Hide || r.Kind == policy.Seal):
			s.Hidden = append(s.Hidden, r.Path)
		}
	}
	for _, r := range p.Patterns(policy.Floor).Rules {
		if r.Pattern != "" || inside(r.Path) {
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
	p.depth++
	if p.gitDir == "" && e.Name == dotGit {
		p.gitDir = path
	}
	switch {
	case p.depth > maxDepth:
		return TooLarge
	case p.gitDir != "":
		p.ignored, p.large = false, false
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
	if e.Ignored && !outer.ignored {
		p.large = (s.unchanged(e, old) && old.Skipped == LargeAndIgnored) || isLarge(d, e.Name, &budget{MaxIgnoredEntries, MaxIgnoredSize})
	}
	if p.large && !p.tracked(path) && !s.inBase(path) && !holdsRepository(d, e.Name, 2) {
		return LargeAndIgnored
	}
	return Held
}

func (s *scanner) inBase(path string) bool {
	if s.Base == nil {
		return false
	}
	e, _ := s.store.finder.find(s.Base, path)
	return e != nil && !e.skipped()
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
