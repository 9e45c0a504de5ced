package git

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Files are those of a repository that can make git run a program.
type Files struct {
	// Protected lists the hooks, config and pointer files, whether or not they exist.
	Protected []string
	// Repositories are the repository itself, its linked work trees and its submodules. Each can name further files.
	Repositories []Repository
}

// fileSearch collects the Files of a repository, its work trees and its submodules.
type fileSearch struct {
	Files
	top string
	// visited counts the directories in which submodules were looked for.
	visited int
	err     error
}

// Files finds them. With an error the lists may lack some.
func (r Repository) Files() (Files, error) {
	s := fileSearch{top: r.CommonDir}
	if r.Root != "" && r.GitDir != r.dotGit() {
		s.add(r.Root, DotGit)
	}
	if r.CommonDir != "" {
		s.Repositories = []Repository{r}
		s.addGitDir(r.CommonDir)
	}
	return s.Files, s.err
}

func (s *fileSearch) add(dir string, names ...string) {
	for _, name := range names {
		s.Protected = append(s.Protected, filepath.Join(dir, name))
	}
}

func (s *fileSearch) addGitDir(dir string) {
	s.add(dir, "hooks", "config", worktreeConfig, CommonDirFile)
	for _, linked := range directories(filepath.Join(dir, "worktrees")) {
		s.add(linked, CommonDirFile, "gitdir", worktreeConfig)
		if dotGit := follow(filepath.Join(linked, "gitdir")); filepath.Base(dotGit) == DotGit && follow(dotGit) == linked {
			s.Protected = append(s.Protected, dotGit)
			s.Repositories = append(s.Repositories, Repository{filepath.Dir(dotGit), linked, dir})
		}
		s.addModules(filepath.Join(linked, "modules"))
	}
	s.addModules(filepath.Join(dir, "modules"))
}

// addModules looks below dir for submodules, whose names may hold slashes.
func (s *fileSearch) addModules(dir string) {
	s.visited++
	for _, sub := range directories(dir) {
		if s.visited > maxNested {
			s.err = fmt.Errorf("only the first %d work trees and submodules of %s are protected", maxNested, s.top)
			return
		}
		if !isGitDir(sub) {
			s.addModules(sub)
			continue
		}
		root := workTree(sub)
		if root != "" && follow(filepath.Join(root, DotGit)) == sub {
			s.add(root, DotGit)
		}
		s.Repositories = append(s.Repositories, Repository{root, sub, sub})
		s.addGitDir(sub)
	}
}

// Named are the files on which git acts because of a repository's config, at any level, whether or not they exist.
type Named struct {
	// Configs are the system's and the user's own config, and each file that is included.
	// HookDirs are what core.hooksPath names, and the templates from which new repositories get their hooks.
	Configs, HookDirs []string
}

// Named follows every includeIf, because a session can change the branch or the remotes on which one depends.
// It takes each config file from read, unless that is nil. With an error the lists may lack some.
func (u User) Named(r Repository, read func(file string) ([]byte, error)) (Named, error) {
	c := Config{home: u.Home, values: settings{}, source: read}
	own := u.configFiles(Repository{})
	files := own
	if r.CommonDir != "" {
		files = slices.Concat(own, []string{r.CommonDir + "/config", filepath.Join(r.GitDir, worktreeConfig)})
	}
	for _, file := range files {
		c.read(file, func(string, string) bool { return true }, 0)
	}
	named := Named{Configs: slices.Concat(own, c.includes), HookDirs: u.templates(c)}
	hooks := c.values[keyOf("core.hookspath")]
	for _, v := range hooks[max(0, len(hooks)-maxNested):] {
		// Git runs the hooks for a push that it receives in the git directory, and the others in the work tree.
		for _, dir := range []string{r.Root, r.GitDir} {
			if path := c.expand(v.text, dir); !filepath.IsAbs(path) || (path != "/" && !strings.HasPrefix(dir+"/", path+"/")) {
				named.HookDirs = append(named.HookDirs, path)
			} else {
				c.err = cmp.Or(c.err, fmt.Errorf("the hooks in %s are not guarded, because that directory holds the repository", path))
			}
		}
	}
	for _, list := range []*[]string{&named.Configs, &named.HookDirs} {
		*list = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(*list))), func(path string) bool { return !filepath.IsAbs(path) })
	}
	return named, c.err
}

// Templates returns the directories from which git init and git clone copy files, if the user has chosen any.
func (u User) Templates() []string { return u.templates(u.Config(Repository{})) }

func (u User) templates(c Config) []string {
	dirs := []string{u.Env.Get("GIT_TEMPLATE_DIR"), c.Path("init.templatedir", "")}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}
