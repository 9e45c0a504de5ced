// Package jj finds the repository of a Jujutsu workspace without running jj,
// which would obey the project's config. A session may have written any file in
// the project, so a .jj/repo file is trusted only if the repository that it
// names lists the workspace.
package jj

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Name is the directory in which a workspace keeps its state.
const Name = ".jj"

const maxFileSize = 1 << 20

// Repository is the repository that a second workspace shares with the first.
type Repository struct {
	// Root is the first workspace, and Dir its .jj/repo.
	Root, Dir string
	// Data lists the directories that jj writes, but for GitDir. None of them holds a config.
	Data []string
	// GitDir holds the commits. It is "" if the repository keeps them outside Root.
	GitDir string
}

// IsWorkspace reports whether root is the top of a workspace.
func IsWorkspace(root string) bool { return isOwnDir(filepath.Join(root, Name)) }

// Protected lists a workspace's config and pointer files, which can make jj run a program, whether or not they exist.
func Protected(root string) []string {
	state := filepath.Join(root, Name)
	repo := filepath.Join(state, "repo")
	paths := []string{filepath.Join(state, "workspace-config.toml"), filepath.Join(state, "workspace-config-id")}
	if !isOwnDir(repo) {
		return append(paths, repo)
	}
	return append(paths, filepath.Join(repo, "config.toml"), filepath.Join(repo, "config-id"), filepath.Join(repo, "store", "git_target"))
}

// Configs returns the directories, relative to jj's own in the user's config directory,
// that hold the config of a workspace and of the repository in the first workspace.
func Configs(root, first string) (dirs []string) {
	for dir, file := range map[string]string{"workspaces": filepath.Join(root, Name, "workspace-config-id"), "repos": filepath.Join(first, Name, "repo", "config-id")} {
		id, _ := safefile.Read(file, maxFileSize) // Without one there is no such config.
		if _, err := hex.DecodeString(string(id)); err == nil && len(id) > 0 {
			dirs = append(dirs, filepath.Join(dir, string(id)))
		}
	}
	return dirs
}

// InnerGitDir returns where the first workspace has its git directory if it has no .git.
func InnerGitDir(root string) string { return filepath.Join(root, Name, "repo", "store", "git") }

// Shared returns the repository of the workspace at root, a real path. It is the zero Repository for a first workspace, which holds its own.
func Shared(root string) (Repository, error) {
	pointer := filepath.Join(root, Name, "repo")
	if isOwnDir(pointer) {
		return Repository{}, nil
	}
	dir := readPointer(pointer)
	first := filepath.Dir(filepath.Dir(dir))
	if dir != filepath.Join(first, Name, "repo") || !isOwnDir(dir) {
		return Repository{}, fmt.Errorf("%s does not lead to a repository of yours", pointer)
	}
	index, _ := safefile.Read(filepath.Join(dir, "workspace_store", "index"), maxFileSize) // An older jj keeps none.
	if !slices.ContainsFunc(workspacePaths(index), func(name string) bool { return safefile.Resolve(dir, name) == root }) {
		return Repository{}, fmt.Errorf("%s names a repository that does not point back; if %s is this project's, --write it", pointer, first)
	}
	r := Repository{Root: first, Dir: dir}
	// The working copy's state is listed because it lies outside a project that is a subdirectory.
	data := []string{filepath.Join(root, Name, "working_copy")}
	for _, name := range []string{"index", "op_heads", "op_store", "store/extra", "workspace_store"} {
		data = append(data, filepath.Join(dir, name))
	}
	r.Data = slices.DeleteFunc(data, func(path string) bool { return !isOwnDir(path) })
	// The target only chooses between two fixed places, since a session in the first workspace may have written it.
	target := readPointer(filepath.Join(dir, "store", "git_target"))
	if (target == InnerGitDir(first) || target == filepath.Join(first, ".git")) && isOwnDir(target) {
		r.GitDir = target
	}
	return r, nil
}

// isOwnDir reports whether a path is a directory of the user's, with no symlink on the way.
func isOwnDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && safefile.Owner(info) == os.Getuid() && safefile.Resolve("/", path) == path
}

// readPointer returns the real path that a file names, or "". A relative path is relative to the file's directory.
func readPointer(file string) string {
	data, err := safefile.Read(file, maxFileSize)
	if err != nil {
		return ""
	}
	return safefile.Resolve(filepath.Dir(file), string(data))
}
