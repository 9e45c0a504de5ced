// Package git reads git's files without running git, which would obey the
// project's config. It has nd7's only parsers of config, pointer files, the index
// and ignore rules. It also decides which of a session's changes to a config are harmless.
//
// A session may have written any file in the project, so a .git file is trusted
// only if the directory that it names refers back to it.
package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	maxFileSize = 1 << 20
	// maxNested bounds the work trees and submodules that are looked at.
	maxNested = 500
)

// Repository is where git keeps the state of one work tree.
type Repository struct {
	// Root is the work tree, or "" if the repository is bare.
	Root string
	// GitDir has the HEAD and the index, and CommonDir the config, the refs and the objects. They
	// differ only for a linked work tree. Both are "" if Root's .git leads to no git directory.
	GitDir, CommonDir string
}

// At returns the repository whose work tree is a real path, or which that path is itself, or else the zero Repository.
// It follows a .git file wherever that leads, so nothing may be granted by it unless it is [Repository.Verified].
func At(dir string) Repository {
	dotGit := filepath.Join(dir, DotGit)
	info, err := os.Lstat(dotGit)
	switch {
	case err != nil && isGitDir(dir) && has(dir, "refs"):
		return Repository{GitDir: dir, CommonDir: dir}
	case err != nil:
		return Repository{}
	case info.IsDir():
		return Repository{dir, dotGit, dotGit}
	}
	target := cmp.Or(follow(dotGit), safefile.Resolve("/", dotGit))
	if target == "" || !isGitDir(commonDir(target)) {
		return Repository{Root: dir}
	}
	return Repository{dir, target, commonDir(target)}
}

// commonDir goes by a git directory's location, and never by its commondir file.
func commonDir(gitDir string) string {
	if IsLinked(gitDir) {
		return filepath.Dir(filepath.Dir(gitDir))
	}
	return gitDir
}

func (r Repository) dotGit() string { return filepath.Join(r.Root, DotGit) }

// Verified reports whether the git directory is the user's, and is known to be that of the work tree.
func (r Repository) Verified() bool { return r.pointsBack() && r.owned() }

// IsWhole reports whether the repository is the user's, and lies in one directory: it is bare, or its work tree holds its git directory.
func (r Repository) IsWhole() bool {
	return r.GitDir != "" && r.GitDir == r.CommonDir && r.owned() && (r.Root == "" || strings.HasPrefix(r.GitDir, r.Root+"/"))
}

func (r Repository) owned() bool {
	info, err := os.Lstat(r.CommonDir)
	return err == nil && safefile.Owner(info) == os.Getuid()
}

func (r Repository) pointsBack() bool {
	switch {
	case r.Root == "" || r.GitDir == "":
		return false
	case r.GitDir == r.dotGit():
		return true
	case r.GitDir != r.CommonDir:
		return follow(filepath.Join(r.GitDir, "gitdir")) == r.dotGit()
	}
	for above := r.GitDir; above != "/"; above = filepath.Dir(above) {
		if filepath.Base(above) == "modules" && has(filepath.Dir(above), "HEAD") {
			return workTree(r.GitDir) == r.Root
		}
	}
	return false
}

// Problem says why a work tree's git directory cannot be granted. It is nil for one that needs no grant.
func (r Repository) Problem() error {
	switch {
	case r.Root == "" || r.Verified():
		return nil
	case r.GitDir == "":
		return fmt.Errorf("%s does not lead to a git directory", r.dotGit())
	case r.pointsBack():
		return fmt.Errorf("%s is not yours", r.CommonDir)
	case strings.HasPrefix(r.CommonDir, r.Root+"/"):
		return nil
	}
	return fmt.Errorf("%s names %s, which does not point back; if that is this project's git directory, --write it", r.dotGit(), r.CommonDir)
}

// format returns the settings that say how a repository is laid out. Git follows no include for these.
func (r Repository) format() settings {
	f, _ := readConfig(filepath.Join(r.CommonDir, "config")) // Files reports a broken one.
	return f.values
}

// workTree returns the work tree that a submodule's git directory names, or "".
func workTree(dir string) string {
	for _, name := range []string{"config", worktreeConfig} {
		f, _ := readConfig(filepath.Join(dir, name)) // A broken file names none.
		if path := f.values.last("core.worktree").text; path != "" {
			return safefile.Resolve(dir, path)
		}
	}
	return ""
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func hasHead(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil && !info.IsDir()
}

func isGitDir(dir string) bool { return hasHead(dir) && has(dir, "objects") }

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
