package git

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// MaxWorktrees bounds what [Worktrees] returns.
const MaxWorktrees = maxNested

// Worktree is a linked work tree.
type Worktree struct {
	// Dir is its directory in the repository, which holds its HEAD and index.
	Dir string
	// Root is the work tree that Dir names, or "".
	Root string
	// Verified is true if Root is a real path whose .git file points back to Dir.
	Verified bool
}

// DotGit returns the path of the work tree's .git file.
func (w Worktree) DotGit() string { return filepath.Join(w.Root, DotGit) }

// Worktrees lists the linked work trees of a git directory.
func Worktrees(dir string) []Worktree {
	linked := directories(filepath.Join(dir, "worktrees"))
	var found []Worktree
	for _, admin := range linked[:min(len(linked), MaxWorktrees)] {
		w := Worktree{Dir: admin}
		if dotGit := Pointer(filepath.Join(admin, "gitdir")); filepath.Base(dotGit) == DotGit {
			actual := safefile.Resolve("/", filepath.Dir(dotGit))
			w.Root = cmp.Or(actual, filepath.Dir(dotGit))
			w.Verified = actual != "" && follow(w.DotGit()) == admin
		}
		found = append(found, w)
	}
	return found
}

// IsLinked reports whether dir has the place of a linked work tree's directory.
func IsLinked(dir string) bool {
	list := filepath.Dir(dir)
	return filepath.Base(list) == "worktrees" && isGitDir(filepath.Dir(list))
}

// Tops returns a directory, then the top of its work tree, and then that of the main work tree, as far as there are such.
// Agents look for a project's settings there. It verifies no pointer, so nothing may be granted by it.
func Tops(dir string) []string {
	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if !has(root, DotGit) {
			continue
		}
		if main, _, linked := strings.Cut(Pointer(filepath.Join(root, DotGit)), "/.git/worktrees/"); linked {
			return []string{dir, root, main}
		}
		return []string{dir, root}
	}
	return []string{dir}
}
