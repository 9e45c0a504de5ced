package replica

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/sys/treecopy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// workTree plans a directory of the project. It sees to it that a .git leads to a git directory in the copy.
func (p *pass) workTree(from, to string, names []string) (treecopy.Plan, error) {
	if _, named := p.named.Load(from); named || (from != p.top && filepath.Base(from) == git.DotGit) {
		return p.gitDir(from, nil)(from, to, names)
	}
	plan := treecopy.Plan{Inner: p.workTree}
	if !slices.Contains(names, git.DotGit) {
		return plan, nil
	}
	plan.Turn, plan.LastTurn = func(name string) int { return git.Turn(name, false) }, 1
	dotGit, copied := filepath.Join(from, git.DotGit), filepath.Join(to, git.DotGit)
	r := git.At(from)
	switch {
	case r.GitDir == dotGit:
		if filepath.IsAbs(git.NamesWorkTree(dotGit)) {
			plan.Last = func() error { return forgetWorkTree(copied) }
		}
	case r.GitDir == "" && from != p.top: // It leads nowhere, and is a file like any other.
	case r.GitDir != r.CommonDir && from != p.top:
		p.leftOut(&p.worktrees, from)
		return plan, fs.SkipDir
	case r.GitDir == r.CommonDir && p.staysInside(dotGit, git.PointerText(dotGit)) && !filepath.IsAbs(git.NamesWorkTree(r.GitDir)):
		p.named.Store(r.GitDir, true)
	case !r.Verified():
		return plan, ui.Notef("%s leads to no git directory that is yours and points back to it", dotGit).
			Hint("if the worktree was moved: " + shellword.Join("git", "-C", from, "worktree", "repair")).
			Hint("otherwise move its git directory there, or remove it")
	default:
		plan.Omit = func(name string) bool { return name == git.DotGit }
		plan.First = func() error { return p.adopt(r, copied) }
	}
	return plan, nil
}

// staysInside reports whether a path, as it is written in a file or a symlink, leads to the same place in the copy.
func (p *pass) staysInside(file, path string) bool {
	dir := filepath.Dir(file)
	below, err := filepath.Rel(p.top, dir)
	return err == nil && path != "" && !filepath.IsAbs(path) && filepath.IsLocal(filepath.Join(below, path)) && safefile.Resolve(dir, path) == filepath.Join(dir, path)
}

// adopt makes a .git directory from a work tree's own state and what that shares with others. Its submodules get theirs in the same way.
func (p *pass) adopt(r git.Repository, to string) error {
	putTables := func() error { return nil }
	wanted := func(name string) bool { return name != "modules" }
	if r.GitDir != r.CommonDir {
		own := func(name string) bool {
			holdsOwn := slices.Contains([]string{"info", "logs", "logs/refs", "refs"}, name) || strings.HasPrefix(name, "reftable")
			return holdsOwn || (!git.IsShared(name) && !slices.Contains([]string{"modules", "gitdir", "locked"}, name))
		}
		err := p.copier.Tree(p.ctx, r.GitDir, to, p.gitDir(r.GitDir, own))
		if err == nil && p.copier.Method != treecopy.Measure {
			putTables, err = git.TakeTables(to)
		}
		if err != nil {
			return err
		}
		wanted = git.IsShared
	}
	if err := p.copier.Tree(p.ctx, r.CommonDir, to, p.gitDir(r.CommonDir, wanted)); err != nil || p.copier.Method == treecopy.Measure {
		return err
	}
	return cmp.Or(putTables(), forgetWorkTree(to))
}

// forgetWorkTree follows no symlink that has taken the place of the directory meanwhile.
func forgetWorkTree(gitDir string) error {
	d, err := safefile.OpenRealDir(gitDir)
	if err != nil {
		return err
	}
	d.Close()
	return git.ForgetWorkTree(gitDir)
}

// gitDir plans a git directory and those in it. Unless wanted is nil, it copies only the relative paths which that accepts.
func (p *pass) gitDir(top string, wanted func(name string) bool) (planner treecopy.Planner) {
	return func(from, to string, names []string) (treecopy.Plan, error) {
		has := func(name string) bool { return slices.Contains(names, name) }
		below := strings.TrimPrefix(from+"/", top+"/")
		isTop := below == "" || (strings.HasPrefix(below, "modules/") && git.At(from).GitDir == from)
		plan := treecopy.Plan{Inner: p.gitDir(top, wanted), Whole: git.IsUnit(from, has)}
		plan.Omit = func(name string) bool {
			return git.IsTransient(from, name) || (wanted != nil && !wanted(below+name)) ||
				(isTop && slices.Contains([]string{"worktrees", git.CommonDirFile, "gc.pid", mounts.CopyDirName}, name))
		}
		if isTop || filepath.Base(from) == "objects" {
			plan.Turn, plan.LastTurn = func(name string) int { return git.Turn(name, true) }, git.LastTurn
		}
		for _, name := range []string{"objects", "pack", "refs", "reftable", "packed-refs"} {
			path := filepath.Join(from, name)
			if !has(name) || plan.Turn == nil {
				continue
			}
			if target, err := os.Readlink(path); err == nil && !p.staysInside(path, target) {
				return plan, ui.Notef("%s is a symlink, so a copy would share it", path).Hint("replace it with a copy of what it leads to")
			}
		}
		if strings.HasSuffix(from, "/objects/info") && has(alternates) {
			return p.borrower(plan, from, to)
		}
		return plan, nil
	}
}

const alternates = "alternates"

// borrower plans the objects/info of a repository that borrows objects. From a lender in the project, it borrows the copy's.
// It refuses any other, since a session can write the file, and would get a repository that it may not read.
func (p *pass) borrower(plan treecopy.Plan, from, to string) (treecopy.Plan, error) {
	const maxSize = 1 << 20
	data, err := safefile.Read(filepath.Join(from, alternates), maxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return plan, nil
	} else if err != nil {
		return plan, err
	}
	objects := filepath.Dir(from)
	var relative []byte
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimRight(line, "\r\n"); line == "" || line[0] == '#' {
			continue
		}
		lender := safefile.Resolve(objects, line)
		path, err := filepath.Rel(filepath.Dir(to), filepath.Join(p.copy, strings.TrimPrefix(lender, p.top)))
		if err != nil || !strings.HasPrefix(lender, p.top+"/") || safefile.Exists(filepath.Join(lender, "info", alternates)) {
			return plan, ui.Notef("%s borrows objects from %s, and a workspace borrows nothing; this gives it its own:", filepath.Dir(objects), line).
				Hint(shellword.Join("git", "--git-dir", filepath.Dir(objects), "repack", "-a", "-d") + " && " + shellword.Join("rm", filepath.Join(from, alternates)))
		}
		relative = append(relative, path+"\n"...)
	}
	plan.Last = func() error { return safefile.Write(filepath.Join(to, alternates), relative, 0o600) }
	return plan, nil
}
