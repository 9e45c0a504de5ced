package compile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// gitPreset is the preset that guards repositories.
const gitPreset = "git"

var fromGit = policy.FromPreset(gitPreset)

// GitDirs returns the git directories that a policy guards, without those of linked work trees.
func GitDirs(p *policy.Policy) (dirs []string) {
	for _, r := range p.Rules {
		if dir := filepath.Dir(r.Path); r.Source == fromGit && filepath.Base(r.Path) == "commondir" && !git.IsLinked(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// WorktreeRules returns a policy's Rules, brought in line with the linked work trees that exist now.
func WorktreeRules(p policy.Policy) []policy.Rule {
	stale := outdated(&p)
	base := p
	base.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return stale[r] })
	// Git's own guards do not decide what is writable here, and with many work trees they are slow to search.
	plain := p
	plain.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Source == fromGit && r.Kind != policy.Write })
	held := map[policy.Rule]bool{}
	for _, r := range base.Rules {
		held[r] = true
	}
	for _, dir := range GitDirs(&p) {
		for _, w := range git.Worktrees(dir) {
			for _, r := range worktreeRules(&plain, w) {
				if !held[r] && policy.CheckPath(r.Path) == nil {
					held[r] = true
					base.Rules = append(base.Rules, r)
				}
			}
		}
	}
	if len(held) == len(p.Rules) && !slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return !held[r] }) {
		return p.Rules
	}
	return base.Rules
}

// outdated returns the rules that hold only while worktreeRules asks for them,
// and those of work trees that are gone. A pointer file that exists stays protected.
func outdated(p *policy.Policy) map[policy.Rule]bool {
	stale := map[policy.Rule]bool{}
	for _, r := range p.Rules {
		dir, name := filepath.Dir(r.Path), filepath.Base(r.Path)
		switch {
		case r.Source != fromGit || r.Kind == policy.Write:
		case name == ".git":
			stale[r] = r.Kind == policy.Read || missing(r.Path)
		case filepath.Base(filepath.Dir(dir)) == "worktrees":
			stale[r] = name == "HEAD" || name == "index" || missing(dir)
		}
	}
	return stale
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// removable reports whether git worktree remove could delete all of a work tree.
// A protected file would stop it halfway, so such a tree's pointers are watched instead.
func removable(p *policy.Policy, w git.Worktree) bool {
	if w.Root == "" {
		return true
	}
	switch p.Access(policy.Command, w.Root) {
	case policy.Own:
		return !w.Verified
	case policy.Writable:
		holdsRule := func(r policy.Rule) bool {
			return r.Path != "" && r.Source != fromGit && p.System.Within(r.Path, w.Root)
		}
		return !slices.ContainsFunc(p.Rules, holdsRule) && !slices.ContainsFunc(p.Grants, holdsRule)
	default:
		return false
	}
}

func pointerFiles(w git.Worktree) []string {
	files := []string{filepath.Join(w.Dir, "commondir"), filepath.Join(w.Dir, "gitdir"), filepath.Join(w.Dir, "config.worktree")}
	if w.Verified {
		files = append(files, w.DotGit())
	}
	return files
}

func worktreeRules(p *policy.Policy, w git.Worktree) (rules []policy.Rule) {
	if removable(p, w) {
		return nil
	}
	files := pointerFiles(w)
	access := p.Access(policy.Command, w.Root)
	if w.Verified && access != policy.Writable && !p.System.Within(p.Project, w.Root) {
		// Git deletes these even after it has failed to delete the work tree.
		files = append(files, filepath.Join(w.Dir, "HEAD"), filepath.Join(w.Dir, "index"))
	}
	for _, name := range files {
		rules = append(rules, policy.Rule{Kind: policy.Protect, Path: name, Source: fromGit})
	}
	// Git prunes a work tree whose .git file it cannot see. That file holds only the path of w.Dir.
	if w.Verified && (access == policy.Own || access == policy.Hidden) && backend.For(p).ProtectsExisting {
		rules = append(rules, policy.Rule{Kind: policy.Read, Path: w.DotGit(), Source: fromGit})
	}
	return rules
}
