package checkpoint

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
)

const keptSuffix = ".before-undo"

// steps turns what each path is to become into steps that fit together: each has its directories, and none removes one in which something stays.
func (p *planner) steps() (steps []Step) {
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		if s := p.want[path]; s.Old != nil && !p.provideParent(path) {
			p.leave(Change{Path: path, Old: s.Old, New: p.at(p.Now, path), GitDir: p.gitDirOf(path)}, "", "a file is in the place of its directory")
			delete(p.want, path)
		}
	}
	p.keepRenamed()
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(p.want))) {
		s := p.want[path]
		s.Path, s.New, s.GitDir = path, p.at(p.Now, path), p.gitDirOf(path)
		if h := p.files[path]; h != nil {
			s.Rebuildable = h.rebuildable
		}
		keeps := s.New.holds(Directory) && !s.Old.is(Directory) && p.keepsEntries(s)
		if same(s.Old, s.New) || (keeps && s.Old == nil) {
			s.Old = s.New
			continue
		}
		if keeps || (s.New.skipped() && s.New.Kind != Special) {
			s.KeepAs = path + keptSuffix
		}
		steps = append(steps, *s)
	}
	slices.Reverse(steps)
	return steps
}

// keepRenamed keeps a new file that has the content of one which cannot go back to its place.
func (p *planner) keepRenamed() {
	homeless := map[objects.ID]string{}
	for _, left := range p.left {
		if left.Why != "" && left.Old.holds(File) && left.Old.Size > 0 && left.database == "" {
			homeless[left.Old.ID] = strings.TrimPrefix(left.Path, p.Now.Project()+"/")
		}
	}
	for path, s := range p.want {
		if len(homeless) == 0 || s.Old != nil || s.unit != "" || withinAny(path, p.going) {
			continue
		}
		if now := p.at(p.Now, path); now.holds(File) && homeless[now.ID] != "" {
			p.leave(Change{Path: path, New: now}, "", "it has the earlier content of "+homeless[now.ID]+", which stays")
			delete(p.want, path)
		}
	}
}

func (p *planner) gitDirOf(path string) string {
	if s := p.want[path]; s != nil && s.GitDir != "" {
		return s.GitDir
	}
	if h := p.files[path]; h != nil {
		return h.gitDir
	}
	return ""
}

// result returns what a path has after the undo.
func (p *planner) result(path string) *Entry {
	if s := p.want[path]; s != nil {
		return s.Old
	}
	return p.at(p.Now, path)
}

// provideParent sees to it that the directory of a path exists after the undo, and reports whether it can.
func (p *planner) provideParent(path string) bool {
	dir := filepath.Dir(path)
	if p.Now.HasRoot(path) {
		return true
	}
	if e := p.result(dir); e != nil {
		return e.Kind == Directory
	}
	if !p.provideParent(dir) {
		return false
	}
	like := p.result(filepath.Dir(dir))
	if h := p.files[dir]; h != nil {
		for _, e := range h.edits {
			if e.before.holds(Directory) {
				like = e.before
			}
		}
	}
	if now := p.at(p.Now, dir); now.holds(Directory) {
		like = now
	}
	if like == nil {
		return false
	}
	p.want[dir] = &Step{Change: Change{Old: like, GitDir: p.gitDirOf(path)}}
	return true
}

// keepsEntries reports whether anything stays in a directory.
func (p *planner) keepsEntries(s *Step) bool {
	entries, _ := p.readTree(s.New) // The comparison has read it already.
	return slices.ContainsFunc(entries, func(e Entry) bool {
		inner := p.want[s.Path+"/"+e.Name]
		return (inner == nil && !Change{New: &e}.onlyFinder()) || (inner != nil && inner.Old != nil)
	})
}
