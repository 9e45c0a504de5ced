// Package git finds a repository's git directory without running git, which
// would obey the project's config. A session may have written any file in the
// project, so a .git file is trusted only if the directory that it names refers
// back to it.
package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Repository describes where git writes, and which files can make git run a
// program.
type Repository struct {
	// Dir is the git directory, the common one if the work tree is a linked one.
	Dir string
	// Protected lists the hooks, config and pointer files to protect, whether or not
	// they exist.
	Protected []string
	// ConfigPaths are the hook directories and included files that its config names. They may be tracked.
	ConfigPaths []string
}

const (
	maxFileSize = 1 << 20
	// maxNested bounds the work trees and submodules that are looked at.
	maxNested = 500
)

// Find returns the repository whose work tree is root, a real path.
func Find(root string) (Repository, error) {
	dotGit := filepath.Join(root, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil {
		return Repository{}, err
	}
	r := Repository{Dir: dotGit}
	if !info.IsDir() {
		r.Protected = []string{dotGit}
		r.Dir = verifiedGitDir(root)
		if r.Dir == "" {
			err := r.protectUnverified(root)
			return r, err
		}
	}
	if info, err := os.Lstat(r.Dir); err != nil || safefile.Owner(info) != os.Getuid() {
		return Repository{Protected: r.Protected}, fmt.Errorf("%s is not yours", r.Dir)
	}
	err = r.protect(r.Dir, new(int))
	r.addConfigPaths(root)
	return r, err
}

// Bare returns the repository that dir is itself, if it is one.
func Bare(dir string) (r Repository, err error) {
	if isGitDir(dir) && has(dir, "refs") {
		err = r.protect(dir, new(int))
	}
	return r, err
}

// protectUnverified handles a git directory that does not point back to root. It
// protects that directory's files, and leaves Dir empty so that nothing is
// granted.
func (r *Repository) protectUnverified(root string) error {
	dotGit := filepath.Join(root, ".git")
	target := readPointer(dotGit, "gitdir: ")
	if target == "" || !isGitDir(target) {
		return fmt.Errorf("%s does not lead to a git directory", dotGit)
	}
	if err := r.protect(target, new(int)); err != nil || strings.HasPrefix(target, root+"/") {
		return err
	}
	return fmt.Errorf("%s names %s, which does not point back; if that is this project's git directory, --write it", dotGit, target)
}

var pathSetting = lazy.Regexp(`(?mi)^\s*(hookspath|path)\s*=\s*"?(.*?)"?\s*$`)

func (r *Repository) addConfigPaths(root string) {
	config, _ := safefile.Read(filepath.Join(r.Dir, "config"), maxFileSize)
	for _, m := range pathSetting().FindAllSubmatch(config, maxNested) {
		name, from := string(m[2]), root
		if strings.EqualFold(string(m[1]), "path") {
			from = r.Dir
		}
		if !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") {
			name = filepath.Join(from, name)
		}
		if strings.HasPrefix(name, r.Dir+"/") {
			r.Protected = append(r.Protected, name)
		} else {
			r.ConfigPaths = append(r.ConfigPaths, name)
		}
	}
}

// readPointer reads a file that contains prefix and a path, and returns that
// path resolved, or "". A relative path is relative to the file's directory.
func readPointer(file, prefix string) string {
	data, err := safefile.Read(file, maxFileSize)
	text, found := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if err != nil || !found {
		return ""
	}
	return safefile.Resolve(filepath.Dir(file), text)
}

var worktreeSetting = lazy.Regexp(`(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)

// workTree returns the work tree that a submodule's git directory names, or "".
func workTree(dir string) string {
	for _, name := range []string{"config", "config.worktree"} {
		config, _ := safefile.Read(filepath.Join(dir, name), maxFileSize)
		if m := worktreeSetting().FindSubmatch(config); m != nil {
			return safefile.Resolve(dir, strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(string(m[1])))
		}
	}
	return ""
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func isGitDir(dir string) bool { return has(dir, "HEAD") && has(dir, "objects") }

// verifiedGitDir returns the git directory that root's .git file names, or "" if
// it does not point back. The common directory is derived from that directory's
// location, never from a commondir file.
func verifiedGitDir(root string) string {
	dotGit := filepath.Join(root, ".git")
	target := readPointer(dotGit, "gitdir: ")
	if target == "" {
		return ""
	}
	if list := filepath.Dir(target); filepath.Base(list) == "worktrees" && isGitDir(filepath.Dir(list)) && readPointer(filepath.Join(target, "gitdir"), "") == dotGit {
		return filepath.Dir(list)
	}
	for above := target; above != "/" && isGitDir(target) && workTree(target) == root; above = filepath.Dir(above) {
		if filepath.Base(above) == "modules" && has(filepath.Dir(above), "HEAD") {
			return target
		}
	}
	return ""
}

func (r *Repository) add(dir string, names ...string) {
	for _, name := range names {
		r.Protected = append(r.Protected, filepath.Join(dir, name))
	}
}

// protect adds a git directory's files, and those of its work trees and submodules.
func (r *Repository) protect(dir string, count *int) error {
	r.add(dir, "hooks", "config", "config.worktree", "commondir")
	for _, linked := range directories(filepath.Join(dir, "worktrees")) {
		r.add(linked, "commondir", "gitdir", "config.worktree")
		if dotGit := readPointer(filepath.Join(linked, "gitdir"), ""); filepath.Base(dotGit) == ".git" && readPointer(dotGit, "gitdir: ") == linked {
			r.Protected = append(r.Protected, dotGit)
		}
		if err := r.protectModules(filepath.Join(linked, "modules"), count); err != nil {
			return err
		}
	}
	return r.protectModules(filepath.Join(dir, "modules"), count)
}

// protectModules looks below dir for submodules, whose names may hold slashes.
func (r *Repository) protectModules(dir string, count *int) error {
	*count++
	if *count > maxNested {
		return fmt.Errorf("only the first %d work trees and submodules of %s are protected", maxNested, r.Dir)
	}
	for _, sub := range directories(dir) {
		next := r.protectModules
		if isGitDir(sub) {
			next = r.protect
			if tree := workTree(sub); tree != "" && readPointer(filepath.Join(tree, ".git"), "gitdir: ") == sub {
				r.add(tree, ".git")
			}
		}
		if err := next(sub, count); err != nil {
			return err
		}
	}
	return nil
}

// directories lists the subdirectories of dir, without following symlinks.
func directories(dir string) (found []string) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			found = append(found, filepath.Join(dir, e.Name()))
		}
	}
	return found
}
