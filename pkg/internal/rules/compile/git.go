package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Git returns the user whose git runs on the machine.
func (m Machine) Git() git.User { return git.User{Home: m.Home, Env: m.Env} }

// repository adds the project's git directory, and protects what in it runs later.
func (b *builder) repository(source policy.Source) {
	project := b.Policy.Project
	root := b.RepositoryRoot(project)
	if _, err := os.Lstat(filepath.Join(project, ".git")); err == nil {
		root = project // even the home directory, if --project named it: its hooks need protecting
	} else {
		// git init must work, so a repository that is made here can only be watched.
		b.Watched = append(b.Watched, filepath.Join(project, ".git", "hooks"), filepath.Join(project, ".git", "config"), filepath.Join(project, ".git", "commondir"))
	}
	repo := git.At(project)
	if root != "" && (repo.Root != "" || repo.GitDir == "") {
		b.show(root) // or git would take the rest of the work tree for deleted
		repo = git.At(root)
	}
	switch {
	case !repo.Verified():
	case filepath.Base(repo.CommonDir) == git.DotGit && b.HoldsHome(filepath.Dir(repo.CommonDir)) && !b.HoldsHome(project):
		b.Warnings = append(b.Warnings, ui.Notef("git: %s stays read-only, because its repository holds the home directory", repo.CommonDir))
	default:
		// git's file system monitor listens there.
		b.add(b.presetGrant(policy.Rule{Kind: policy.Write, Path: repo.CommonDir, Sockets: b.backend().Profiles, Source: source})...)
	}
	b.guardRepository(repo, source)
	// `git refs migrate` removes the old refs before it finds that it cannot write the config. This stops it at its first step.
	if b.System == policy.Darwin && repo.Verified() {
		b.guard(policy.Rule{Kind: policy.Hide, Path: repo.CommonDir, Pattern: "ref_migration.*", Source: source})
	}
	b.guardGranted(b.Policy.Rules)
	b.Policy.Rules = withWorktrees(b.Policy)
}

// guardGranted guards the repositories that the user's write grants among rules
// reach. It makes nothing writable.
func (b *builder) guardGranted(rules []policy.Rule) {
	for _, r := range slices.Clone(rules) {
		if _, fromPreset := r.Source.Preset(); r.Kind != policy.Write || fromPreset || r.Source == policy.FromCore {
			continue
		}
		b.guardWorkspace(r.Path)
		roots, complete := git.Below(r.Path)
		if !complete {
			b.Warnings = append(b.Warnings, ui.Notef("git: %s has too many directories to search; a repository in it may be unprotected unless a grant names it", r.Path))
		}
		for _, root := range roots {
			if b.Policy.Access(policy.Command, root) == policy.Writable {
				b.guardRepository(git.At(root), fromGit)
				b.guardWorkspace(root)
			}
		}
	}
}

// guardRepository protects a repository's files, but for the pointers of work trees that the session may remove.
func (b *builder) guardRepository(repo git.Repository, source policy.Source) {
	files, err := repo.Files(b.Home)
	if err = cmp.Or(repo.Problem(), err); err != nil {
		b.Warnings = append(b.Warnings, ui.Notef("git: %v", err))
	}
	for _, name := range files.ConfigPaths {
		b.Watched = append(b.Watched, b.Real(name))
	}
	watched := map[string]bool{}
	if repo.Verified() {
		for _, w := range git.Worktrees(repo.CommonDir) {
			if w.Root == "" || !removable(&b.Policy, w) {
				continue
			}
			for _, name := range pointerFiles(w) {
				watched[name] = true
			}
		}
	}
	b.protectGitFiles(slices.DeleteFunc(files.Protected, func(name string) bool { return watched[name] }), source)
}

func (b *builder) protectGitFiles(names []string, source policy.Source) {
	for _, name := range names {
		if to := b.resolve(name); policy.CheckPath(to.real) == nil {
			b.guardResolved(policy.Rule{Kind: policy.Protect, Source: source}, to)
			b.GitFiles = append(b.GitFiles, to.real)
			b.watchLinks(to.real)
		} else {
			b.Warnings = append(b.Warnings, ui.Notef("git: %s cannot be protected: no rule can hold its name", name))
		}
	}
}

// watchLinks watches what the symlinks in a protected directory lead to. That may be
// a tracked file of the project's, which must stay writable.
func (b *builder) watchLinks(dir string) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type()&os.ModeSymlink != 0 {
			b.Watched = append(b.Watched, b.Real(filepath.Join(dir, e.Name())))
		}
	}
}

// CopiedGitConfigs returns the config files of which a session gets a private copy: those
// that are protected, in a git directory that its commands can write.
func CopiedGitConfigs(p *policy.Policy) (paths []string) {
	if !backend.For(p).Mounts {
		return nil
	}
	for _, rule := range p.Rules {
		if rule.Kind != policy.Protect || rule.Source != fromGit || filepath.Base(rule.Path) != "config" {
			continue
		}
		head := filepath.Join(filepath.Dir(rule.Path), "HEAD")
		protected := p.Access(policy.Command, rule.Path) == policy.ReadOnly && p.Access(policy.Command, head) == policy.Writable
		if protected && isRegular(rule.Path) && isRegular(head) && !slices.Contains(paths, rule.Path) {
			paths = append(paths, rule.Path)
		}
	}
	return paths
}

// CopiedHookDirs returns the directories of hooks of which a session gets a private copy: those that are
// protected, in a directory that its commands can write. One that has another rule below it is only read-only.
func CopiedHookDirs(p *policy.Policy) (dirs []string) {
	if !backend.For(p).Mounts {
		return nil
	}
	for _, rule := range p.Rules {
		if rule.Kind != policy.Protect || rule.Source != fromGit || slices.Contains(dirs, rule.Path) {
			continue
		}
		parent := filepath.Dir(rule.Path)
		info, err := os.Lstat(rule.Path)
		isHooks := (err == nil && info.IsDir()) || (err != nil && filepath.Base(rule.Path) == "hooks" && isRegular(parent+"/HEAD"))
		isBelow := func(other policy.Rule) bool { return other.Path != rule.Path && p.System.Within(other.Path, rule.Path) }
		if isHooks && p.Access(policy.Command, rule.Path) == policy.ReadOnly && p.Access(policy.Command, parent) == policy.Writable && !slices.ContainsFunc(p.Rules, isBelow) {
			dirs = append(dirs, rule.Path)
		}
	}
	return dirs
}
