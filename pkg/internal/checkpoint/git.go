package checkpoint

import (
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

// sameToGit reports whether two versions of a file mean the same to git: indexes that stage
// the same content, or the empty config.worktree that a session has while it runs, and none.
func (s *Store) sameToGit(c Change, a, b *Entry) bool {
	if c.GitDir != "" && filepath.Base(c.Path) == "config.worktree" {
		return a.holds(File) && a.Size == 0 && b == nil
	}
	if c.GitDir == "" || filepath.Base(c.Path) != "index" || !a.holds(File) || !b.holds(File) || a.Mode != b.Mode || max(a.Size, b.Size) > git.MaxIndexSize {
		return false
	}
	first, err1 := s.objects.Read(a.content())
	second, err2 := s.objects.Read(b.content())
	return err1 == nil && err2 == nil && git.SameStaged(first, second)
}

// pointer returns the path to which a file of a checkpoint points, or "".
func (s *Store) pointer(c *Checkpoint, file string) string {
	return git.ParsePointer(file, s.finder.read(c, file))
}

// HoldsWorktree reports whether a checkpoint has all that git needs in a linked work tree's directory.
func (s *Store) HoldsWorktree(c *Checkpoint, dir string) bool {
	for _, name := range []string{"HEAD", "index", "commondir", "gitdir"} {
		if e, _ := s.finder.find(c, dir+"/"+name); !e.holds(File) { // A damaged store restores nothing.
			return false
		}
	}
	return true
}

// worktrees is what the work trees outside the project have in a git directory.
type worktrees struct {
	// shared is true if there is any.
	shared bool
	// paths are their HEADs, indexes and logs, and the branches that they have checked out.
	paths []string
}

// checkedOut returns the files of the branch that the HEAD in a directory now names: its ref and its log.
func (p *planner) checkedOut(gitDir, admin string) []string {
	branch := git.SymbolicRef(p.finder.read(p.Now, admin+"/HEAD"))
	if branch == "" {
		return nil
	}
	return []string{filepath.Join(gitDir, branch), filepath.Join(gitDir, "logs", branch)}
}

func (p *planner) worktreesOf(gitDir string) worktrees {
	w, known := p.worktrees[gitDir]
	if known {
		return w
	}
	add := func(admin string, paths ...string) {
		w.shared = true
		w.paths = append(w.paths, paths...)
		w.paths = append(w.paths, p.checkedOut(gitDir, admin)...)
	}
	own := func(workTree string) bool {
		return workTree == p.Target.Repository || within(workTree, p.Target.Project())
	}
	if main := filepath.Dir(gitDir); filepath.Base(gitDir) == dotGit && !own(main) {
		add(gitDir, gitDir+"/HEAD", gitDir+"/index", gitDir+"/logs/HEAD")
	}
	list, _ := p.finder.find(p.Now, gitDir+"/worktrees")
	entries, _ := p.readTree(list)
	for _, e := range entries {
		admin := gitDir + "/worktrees/" + e.Name
		// A work tree that the session made outside the project, and that has gone, is nobody's.
		if file := p.pointer(p.Now, admin+"/gitdir"); file != "" && !own(filepath.Dir(file)) && git.Pointer(file) == admin {
			add(admin, admin)
		}
	}
	p.worktrees[gitDir] = w
	return w
}

// ofAnotherWorktree reports whether a change is probably the work of someone in another worktree.
// What has been deleted there is restored all the same.
func (p *planner) ofAnotherWorktree(c Change) bool {
	if c.GitDir == "" || c.New == nil {
		return false
	}
	for _, path := range p.worktreesOf(c.GitDir).paths {
		if within(c.Path, path) {
			return true
		}
	}
	return false
}
