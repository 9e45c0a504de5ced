package policy

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
)

// AnyDepth begins a Pattern that also matches in every directory below the rule's Path.
const AnyDepth = "**/"

// Patterns holds rules that hide files by their names: those with Pattern or Backups.
type Patterns struct {
	System System `json:"system"`
	Rules  []Rule `json:"rules"`
}

// Patterns returns a profile's rules that hide files by their names.
func (p *Policy) Patterns(profile Profile) Patterns {
	ps := Patterns{System: p.System}
	read := p.named(profile, Read)
	for r := range p.stated(profile) {
		if r.hidesByName(p.System, read) {
			ps.Rules = append(ps.Rules, *r)
		}
	}
	return ps
}

// hidesByName takes the paths that Read rules name.
func (r *Rule) hidesByName(s System, read map[string]bool) bool {
	return r.Pattern != "" || (r.Backups && !read[s.fold(r.Path)])
}

// Match returns the outermost path, at or above a path, that the rule's Pattern or Backups matches, or "". For Darwin it is in lower case.
func (r Rule) Match(s System, name string, isDir bool) string {
	name = s.fold(name)
	root := s.fold(r.root())
	if !Linux.Within(name, root) {
		return ""
	}
	for start := len(strings.TrimSuffix(root, "/")) + 1; start < len(name); {
		entry, _, above := strings.Cut(name[start:], "/")
		if r.matches(s, entry, isDir || above) && r.reaches(s, name[:max(start-1, 1)]) {
			return name[:start+len(entry)]
		}
		start += len(entry) + 1
	}
	return ""
}

// root is the outermost directory in which the rule matches names.
func (r *Rule) root() string {
	if r.Pattern == "" {
		return r.Path[:max(strings.LastIndexByte(r.Path, '/'), 1)]
	}
	return r.Path
}

// reaches reports whether the rule matches names in a directory.
func (r *Rule) reaches(s System, dir string) bool {
	root := s.fold(r.root())
	dir = s.fold(dir)
	if !strings.HasPrefix(r.Pattern, AnyDepth) || !Linux.Within(dir, root) {
		return dir == root
	}
	for name := range strings.SplitSeq(dir[len(root):], "/") {
		if name != "" && s.pattern(r.Prune).Match(name) {
			return false
		}
	}
	return true
}

// matches reports whether the rule hides an entry of a directory that it reaches.
func (r *Rule) matches(s System, name string, isDir bool) bool {
	if isDir && r.FilesOnly {
		return false
	}
	name = s.fold(name)
	if r.Pattern == "" {
		own := s.fold(path.Base(r.Path))
		return r.Backups && strings.Contains(name, own) && backupfile.Of(name, func(original string) bool { return original == own })
	}
	pattern := s.pattern(strings.TrimPrefix(r.Pattern, AnyDepth))
	if !pattern.MayMatchIn(name) || s.pattern(r.Except).Match(name) || s.pattern(r.Prune).Match(name) {
		return false
	}
	return pattern.Match(name) || (r.Backups && !isDir && backupfile.Of(name, pattern.Match))
}

// pattern panics on one that [Policy.Validate] refuses.
func (s System) pattern(text string) *fnmatch.Pattern { return fnmatch.Must(s.fold(text)) }

// In returns the rules that match names in a directory.
func (ps Patterns) In(dir string) Patterns {
	in := Patterns{System: ps.System}
	for i := range ps.Rules {
		if ps.Rules[i].reaches(ps.System, dir) {
			in.Rules = append(in.Rules, ps.Rules[i])
		}
	}
	return in
}

// Match returns a rule that matches an entry of the directory that was given to [Patterns.In], or nil.
// It leaves a symlink alone, since the path that it leads to decides.
func (ps Patterns) Match(name string, kind fs.FileMode) *Rule {
	for i := range ps.Rules {
		if kind&fs.ModeSymlink == 0 && ps.Rules[i].matches(ps.System, name, kind.IsDir()) {
			return &ps.Rules[i]
		}
	}
	return nil
}

// Walk calls visit for each directory, at or below top, in which some rules match names.
// visit gets those rules, and returns the names of the directories in it.
func (ps Patterns) Walk(top string, visit func(dir string, in Patterns) (subdirs []string)) {
	seen := map[string]bool{}
	var walk func(dir string)
	walk = func(dir string) {
		if seen[dir] {
			return
		}
		seen[dir] = true
		in := ps.In(dir)
		if len(in.Rules) == 0 {
			return
		}
		subdirs := visit(dir, in)
		if slices.ContainsFunc(in.Rules, func(r Rule) bool { return strings.HasPrefix(r.Pattern, AnyDepth) }) {
			for _, name := range subdirs {
				walk(path.Join(dir, name))
			}
		}
	}
	walk(top)
	for i := range ps.Rules {
		if root := ps.Rules[i].root(); ps.System.Within(root, top) {
			walk(root)
		}
	}
}

func (r Rule) checkPatterns() error {
	texts := r.Pattern + r.Except + r.Prune
	switch {
	case texts == "" && !r.Backups && !r.FilesOnly:
		return nil
	case r.Kind != Hide:
		return fmt.Errorf("the rule %q has a pattern, which only a hide rule can have", r)
	case len(texts) > MaxPathLen:
		return fmt.Errorf("the pattern %.40q... is longer than %d bytes", texts, MaxPathLen)
	case r.Pattern == AnyDepth, r.Pattern == "" && texts != "", r.Except != "" && !r.FilesOnly, r.Pattern != "" && (r.Make || r.Unreadable):
		return fmt.Errorf("the fields of the rule %q do not go together", r)
	}
	err := CheckText(texts)
	for _, text := range []string{strings.TrimPrefix(r.Pattern, AnyDepth), r.Except, r.Prune} {
		_, parseErr := fnmatch.Parse(text)
		err = cmp.Or(err, parseErr)
	}
	return err
}
