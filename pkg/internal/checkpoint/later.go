package checkpoint

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// operationFiles record a merge, a rebase or the like that is in progress.
var operationFiles = []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer"}

// has reports whether a checkpoint has anything at a path.
func (p *planner) has(c *Checkpoint, path string) bool {
	e, _ := p.finder.find(c, path) // A damaged store fails the comparison too.
	return e != nil
}

// adminOf returns the directory that has the HEAD of the repository, submodule or linked worktree to which a path in a git directory belongs.
func (p *planner) adminOf(c Change) string {
	for dir := filepath.Dir(c.Path); dir != c.GitDir && within(dir, c.GitDir); dir = filepath.Dir(dir) {
		if p.has(p.Now, dir+"/HEAD") && (p.has(p.Now, dir+"/commondir") || p.has(p.Now, dir+"/objects")) {
			return dir
		}
	}
	return c.GitDir
}

// branchOf returns the files of the branch that the HEAD in a directory now names.
func (p *planner) branchOf(admin string) []string {
	return p.checkedOut(cmp.Or(p.pointer(p.Now, admin+"/commondir"), admin), admin)
}

// packedLater reports whether a ref that has no file of its own has been moved since the session
// ended, and then packed. The restored file would take precedence over packed-refs, and hide that.
func (p *planner) packedLater(c Change) bool {
	if p.end == nil || c.GitDir == "" || c.New != nil || !c.Old.holds(File) || !strings.Contains(c.Path, "/refs/") {
		return false
	}
	admin := p.adminOf(c)
	value := func(at *Checkpoint) string { return p.packedRefs(at, admin)[c.Path[len(admin)+1:]] }
	now := value(p.Now)
	return now != value(p.Target) && !slices.ContainsFunc(p.known, func(known *Checkpoint) bool { return value(known) == now })
}

// packedKey names one version of a packed-refs file.
type packedKey struct {
	at     *Checkpoint
	gitDir string
}

func (p *planner) packedRefs(at *Checkpoint, gitDir string) map[string]string {
	key := packedKey{at, gitDir}
	if p.packed[key] == nil {
		p.packed[key] = p.readPackedRefs(at, gitDir)
	}
	return p.packed[key]
}

// keepGitWhole leaves more of a repository in which the user has worked since the session, because a mixture would be a broken one.
func (p *planner) keepGitWhole() {
	later := slices.DeleteFunc(slices.Clone(p.Left), func(left Left) bool { return left.Why != whyLater })
	p.keepNewWorkTrees(later)
	// frozen stay as they are, and present stay unless they are missing.
	frozen, present := map[string]bool{}, map[string]bool{}
	for _, left := range later {
		if left.GitDir == "" {
			continue
		}
		admins := []string{p.adminOf(left.Change)}
		if own := p.pointer(p.Now, p.Target.Repository+"/"+dotGit); within(own, left.GitDir) {
			admins = append(admins, own)
		}
		if !p.has(p.Target, admins[0]) {
			present[admins[0]] = true
		}
		for _, admin := range admins {
			// The tables of the reftable format are of use only with the list that names them.
			together := append(p.branchOf(admin), admin+"/HEAD", admin+"/logs/HEAD", admin+"/reftable/tables.list")
			if !slices.Contains(together, left.Path) {
				continue
			}
			for _, path := range append(together, admin+"/index") {
				present[path] = true
			}
			for _, name := range append(operationFiles, "reftable") {
				frozen[admin+"/"+name] = true
			}
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool {
		for path := s.Path; s.GitDir != "" && within(path, s.GitDir); path = filepath.Dir(path) {
			if frozen[path] || (present[path] && s.New != nil) {
				if path == s.Path {
					p.Left = append(p.Left, Left{s.Change, "it goes with what you have done in git since the session ended"})
				}
				return true
			}
		}
		return false
	})
}

// keepNewWorkTrees leaves all of each clone, submodule or linked worktree that the session made, and in which the user has worked since.
func (p *planner) keepNewWorkTrees(later []Left) {
	var kept []string
	for _, s := range p.Steps {
		workTree := filepath.Dir(s.Path)
		if filepath.Base(s.Path) != dotGit || s.Old != nil || !within(workTree, p.Target.Project()) || p.has(p.Target, workTree) {
			continue
		}
		admin := cmp.Or(p.pointer(p.Now, s.Path), s.Path)
		own := []string{workTree}
		if !p.has(p.Target, admin) { // The session wrote the pointer, which must not exempt an older directory.
			own = append(own, admin)
		}
		used := slices.ContainsFunc(later, func(left Left) bool { return withinAny(left.Path, own) })
		if used {
			kept = slices.Concat(kept, own, p.branchOf(admin))
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool {
		stays := s.Old == nil && withinAny(s.Path, kept)
		if stays && slices.Contains(kept, s.Path) {
			p.leave(s.Change, "it is part of a work tree that you have used since the session ended")
		}
		return stays
	})
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}
