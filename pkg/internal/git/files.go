package git

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// Files are those of a repository that can make git run a program.
type Files struct {
	// Protected lists the hooks, config and pointer files, whether or not they exist.
	Protected []string
	// ConfigPaths are the hook directories and included files outside the git directory that a config names. They may be tracked.
	ConfigPaths []string
}

// fileSearch collects the Files of a repository, its work trees and its submodules.
type fileSearch struct {
	Files
	home, top string
	// visited counts the directories in which submodules were looked for.
	visited int
	err     error
}

// Files finds them. With an error the lists may lack some.
func (r Repository) Files(home string) (Files, error) {
	s := fileSearch{home: home, top: r.CommonDir}
	if r.Root != "" && r.GitDir != r.dotGit() {
		s.add(r.Root, DotGit)
	}
	if r.CommonDir != "" {
		s.addGitDir(r.CommonDir, cmp.Or(r.Root, r.CommonDir))
	}
	return s.Files, s.err
}

func (s *fileSearch) add(dir string, names ...string) {
	for _, name := range names {
		s.Protected = append(s.Protected, filepath.Join(dir, name))
	}
}

// addGitDir takes a relative core.hooksPath to be in root.
func (s *fileSearch) addGitDir(dir, root string) {
	s.add(dir, "hooks", "config", worktreeConfig, "commondir")
	s.addConfigPaths(dir, root)
	for _, linked := range directories(filepath.Join(dir, "worktrees")) {
		s.add(linked, "commondir", "gitdir", worktreeConfig)
		if dotGit := follow(filepath.Join(linked, "gitdir")); filepath.Base(dotGit) == DotGit && follow(dotGit) == linked {
			s.Protected = append(s.Protected, dotGit)
		}
		s.addModules(filepath.Join(linked, "modules"))
	}
	s.addModules(filepath.Join(dir, "modules"))
}

// addConfigPaths follows every includeIf, because a session can change the branch or the remotes on which one depends.
func (s *fileSearch) addConfigPaths(dir, root string) {
	c := load(s.home, []string{dir + "/config"}, func(string, string) bool { return true })
	s.err = cmp.Or(s.err, c.err)
	paths := c.includes
	hooks := c.values[keyOf("core.hookspath")]
	for _, v := range hooks[max(0, len(hooks)-maxNested):] {
		paths = append(paths, c.expand(v.text, root))
	}
	for _, path := range paths {
		if strings.HasPrefix(path, s.top+"/") {
			s.Protected = append(s.Protected, path)
		} else if path != "" {
			s.ConfigPaths = append(s.ConfigPaths, path)
		}
	}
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
		s.addGitDir(sub, cmp.Or(root, sub))
	}
}
