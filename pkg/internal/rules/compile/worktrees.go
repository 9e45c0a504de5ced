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

// GuardsGit reports whether a policy guards repositories.
func GuardsGit(p *policy.Policy) bool { return slices.Contains(p.Presets, gitPreset) }

// LiveGitRules is withWorktrees for a running session, whose policy was before and is to be p. It leaves out each new
// guard of a file that the floor can write, since the floor cannot change, and must not allow what a command is refused.
func LiveGitRules(before *policy.Policy, p policy.Policy) []policy.Rule {
	had := setOf(before.Rules)
	return slices.DeleteFunc(withWorktrees(p), func(r policy.Rule) bool {
		if had[r] || r.Source != fromGit || r.Kind != policy.Protect {
			return false
		}
		path := r.Path
		if isWorktreeState(path) { // A grant lifts its guard for a time, and the floor keeps that with the pointers' guards.
			path = filepath.Join(filepath.Dir(path), "commondir")
		}
		return before.Access(policy.Floor, path) == policy.Writable
	})
}

// withWorktrees returns a policy's Rules, brought in line with the linked work trees that exist now.
func withWorktrees(p policy.Policy) []policy.Rule {
	// Git's own guards do not decide what is writable here, and with many work trees they are slow to search.
	plain := p
	plain.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return r.Source == fromGit && r.Kind != policy.Write })
	var wanted []policy.Rule
	for _, dir := range GitDirs(&p) {
		for _, w := range git.Worktrees(dir) {
			wanted = append(wanted, worktreeRules(&plain, w)...)
		}
	}
	isWanted, had := setOf(wanted), setOf(p.Rules)
	rules := slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return !isWanted[r] && expires(r) })
	return append(rules, slices.DeleteFunc(wanted, func(r policy.Rule) bool { return had[r] || policy.CheckPath(r.Path) != nil })...)
}

func setOf(rules []policy.Rule) map[policy.Rule]bool {
	set := map[policy.Rule]bool{}
	for _, r := range rules {
		set[r] = true
	}
	return set
}

// expires reports whether a rule goes once worktreeRules no longer asks for it. A pointer file that exists stays protected.
func expires(r policy.Rule) bool {
	switch dir := filepath.Dir(r.Path); {
	case r.Source != fromGit || r.Kind == policy.Write:
		return false
	case filepath.Base(r.Path) == git.DotGit:
		return r.Kind == policy.Read || missing(r.Path)
	default:
		return isWorktreeState(r.Path) || (filepath.Base(filepath.Dir(dir)) == "worktrees" && missing(dir))
	}
}

// isWorktreeState reports whether a path is the HEAD or the index of a linked work tree.
func isWorktreeState(path string) bool {
	name := filepath.Base(path)
	return (name == "HEAD" || name == "index") && filepath.Base(filepath.Dir(filepath.Dir(path))) == "worktrees"
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// removable reports whether git worktree remove could delete all of a work tree.
// A protected file would stop it halfway, so such a tree's pointers are compared instead.
func removable(p *policy.Policy, w git.Worktree) bool {
	if w.Root == "" {
		return true
	}
	w.Root = p.Workspace.InCopy(w.Root) // The session's git has written the path that it sees.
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
