package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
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
	b.Policy.Rules = withWorktrees(b.Policy)
}

// maxProtected bounds the repositories that are protected only because they lie below a writable directory.
// Each costs several mounts or lines of a profile, which every start pays for.
const maxProtected = 32

// manyDirectories take about a third of a second to search again.
const manyDirectories = 200_000

// guardBelow protects the repositories at and below the user's write grants among some rules, and those below
// some further directories. It makes nothing writable. What it leaves out is compared after each command.
func (b *builder) guardBelow(rules []policy.Rule, dirs ...string) {
	for _, r := range slices.Clone(rules) {
		if grantedByUser(r) && b.Policy.Access(policy.Command, r.Path) == policy.Writable {
			dirs = append(dirs, r.Path)
			b.guardWorkspace(r.Path)
			b.guardRepository(git.At(r.Path), fromGit)
		}
	}
	reach := Reach{}
	reach.Add(&b.Policy)
	if len(dirs) > 0 && dirs[0] == b.Policy.Project { // A git directory elsewhere is in reach too.
		dirs = append(dirs, reach.Roots()...)
	}
	b.Search = git.NewSearch(b.StateDir(), b.Policy.Project, agentsEntries()...)
	found := reach.Find(b.Search, dirs)
	b.Repositories = found
	b.guardNamed(git.Repository{}, fromGit)
	for _, dir := range found.Unsearched {
		b.Warnings = append(b.Warnings, ui.Notef("git: %.200s cannot be searched, so a repository in it is not guarded", dir))
	}
	if found.Directories > manyDirectories {
		b.Notes = append(b.Notes, ui.Notef("git: %d directories are writable, and the search for new repositories in them slows each command", found.Directories))
	}
	// The outermost come first, with their submodules.
	places := slices.Concat(found.WorkTrees, found.GitDirs)
	slices.SortStableFunc(places, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	count := 0
	for _, place := range places {
		repo := git.At(place)
		if !repo.IsWhole() || slices.Contains(b.GitFiles, repo.GitDir+"/config") || b.disposable(place, dirs) || b.Policy.Access(policy.Command, place) != policy.Writable {
			continue
		}
		if count++; count <= maxProtected {
			b.guardRepository(repo, fromGit)
			b.guardWorkspace(place)
		}
	}
	if count > maxProtected {
		b.Warnings = append(b.Warnings, ui.Notef("git: only the outermost %d of %d repositories in writable directories are protected; the hooks and config of the others are compared after each command", maxProtected, count))
	}
}

// disposable reports whether ordinary work removes or moves a directory above a repository, which a protected file would stop halfway.
// A build removes what git ignores, and `git worktree remove` all of a linked work tree. A checkout or `git mv` acts on what git tracks.
func (b *builder) disposable(place string, tops []string) bool {
	isBelow := func(path string) func(string) bool {
		return func(top string) bool { return top != path && b.System.Within(path, top) }
	}
	for dir := filepath.Dir(place); slices.ContainsFunc(tops, isBelow(dir)); dir = filepath.Dir(dir) {
		repo := git.At(dir)
		isRemovable := repo.GitDir != repo.CommonDir && !slices.Contains(b.GitFiles, filepath.Join(dir, git.DotGit))
		if isRemovable || (repo.Root == "" && b.tracks(dir, place)) {
			return true
		}
	}
	ignores := func(top string) bool {
		return isBelow(place)(top) && git.Ignored(b.Top(top), place+"/")
	}
	return slices.ContainsFunc(tops, ignores) || b.tracks(place, place)
}

// tracks reports whether git tracks a path, or anything below it, other than a gitlink. An index that cannot be read tracks nothing.
func (b *builder) tracks(path, gitlink string) bool {
	root := b.RepositoryRoot(filepath.Dir(path))
	if root == "" && b.HoldsHome(b.Policy.Project) && b.System.Within(path, b.Policy.Project) {
		root = b.Policy.Project
	}
	if root == "" {
		return false
	}
	if b.tracked[root] == nil {
		names := []string{}
		_ = git.At(root).Tracked(func(name string) { names = append(names, name) })
		if b.tracked == nil {
			b.tracked = map[string][]string{}
		}
		b.tracked[root] = names
	}
	inner := strings.TrimPrefix(path, root+"/")
	return slices.ContainsFunc(b.tracked[root], func(name string) bool { return b.System.Within(name, inner) && root+"/"+name != gitlink })
}

// protectedAsNamed reports whether a path in a writable directory is protected only because git's config names it.
// An earlier session may have written it, while git tracked it, so nothing may be granted by it.
func protectedAsNamed(p *policy.Policy, path string) bool {
	return slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		if r.Kind != policy.Protect || r.Source != fromGit || !p.System.Within(path, r.Path) {
			return false
		}
		dir := filepath.Dir(r.Path)
		isOwn := filepath.Base(r.Path) == "config" && slices.Contains(GitDirs(p), dir)
		return !isOwn && p.Shares(policy.Command, dir)
	})
}

// guardRepository protects a repository's files, but for the pointers of work trees that the session may remove.
func (b *builder) guardRepository(repo git.Repository, source policy.Source) {
	files, err := repo.Files()
	if err = cmp.Or(repo.Problem(), err); err != nil {
		b.Warnings = append(b.Warnings, ui.Notef("git: %v", err))
	}
	compared := map[string]bool{}
	if repo.Verified() {
		for _, w := range git.Worktrees(repo.CommonDir) {
			if w.Root == "" || !removable(&b.Policy, w) {
				continue
			}
			for _, name := range pointerFiles(w) {
				compared[name] = true
			}
		}
	}
	b.protectGitFiles(slices.DeleteFunc(files.Protected, func(name string) bool { return compared[name] }), source)
	for _, each := range files.Repositories {
		if !compared[filepath.Join(each.Root, git.DotGit)] {
			b.guardNamed(each, source)
		}
	}
}

// guardNamed guards the hooks and the further config files that git's config names for a repository.
func (b *builder) guardNamed(repo git.Repository, source policy.Source) {
	named, err := b.Git().Named(repo, nil)
	if err != nil {
		b.Warnings = append(b.Warnings, ui.Notef("git: %v", err))
	}
	for _, name := range slices.Concat(named.Configs, named.HookDirs) {
		to := b.resolve(name)
		for _, path := range append(to.links, to.real) {
			b.protectUntracked(path, source)
		}
	}
}

// protectUntracked protects a path that the session could write. What git tracks must stay writable for a pull, so it is compared.
// What is missing, or lies in an ignored directory such as node_modules, is compared after each command.
func (b *builder) protectUntracked(path string, source policy.Source) {
	if !exists(path) || b.Policy.Access(policy.Command, path) != policy.Writable || slices.Contains(b.GitFiles, path) {
		return
	}
	root := b.RepositoryRoot(filepath.Dir(path))
	ignored := func(name string) bool { return root != "" && name != root && git.Ignored(root, name+"/") }
	switch {
	case b.tracks(path, ""):
		b.Compared = append(b.Compared, path)
		b.compareLinks(path)
		entries, _ := safefile.ReadDir(path) // A file has none.
		for _, e := range entries {
			if entry := filepath.Join(path, e.Name()); e.IsDir() && ignored(entry) { // as husky 8's .husky/_
				b.protectUntracked(entry, source)
			}
		}
	case ignored(filepath.Dir(path)) && !strings.Contains(path, "/"+git.DotGit+"/"):
	case policy.CheckPath(path) == nil && !b.Policy.HoldsProject(path):
		b.add(policy.Rule{Kind: policy.Protect, Path: path, Source: source})
		b.GitFiles = append(b.GitFiles, path)
		b.compareLinks(path)
	}
}

func (b *builder) protectGitFiles(names []string, source policy.Source) {
	for _, name := range names {
		if to := b.resolve(name); policy.CheckPath(to.real) == nil {
			b.guardResolved(policy.Rule{Kind: policy.Protect, Source: source}, to)
			b.GitFiles = append(b.GitFiles, to.real)
			b.compareLinks(to.real)
		} else {
			b.Warnings = append(b.Warnings, ui.Notef("git: %s cannot be protected: no rule can hold its name", name))
		}
	}
}

// compareLinks has compared what the symlinks in a protected directory lead to. That may be
// a tracked file of the project's, which must stay writable.
func (b *builder) compareLinks(dir string) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type()&os.ModeSymlink != 0 {
			b.Compared = append(b.Compared, b.Real(filepath.Join(dir, e.Name())))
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
