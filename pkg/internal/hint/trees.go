package hint

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/git/jj"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// toWriteTree returns the directory that a program is likely to fill, where
// that is more than the path at which it stopped: its whole cache, its
// Jujutsu workspace, or else the top of the new tree that it was making.
func (e Explainer) toWriteTree(a Attempt) []candidate {
	// A guarded path is opened by its own name, and no further.
	if !a.firstOfMany || e.Policy.Decide(policy.Command, a.Action).Rule.Kind != "" {
		return nil
	}
	cache, _ := e.CacheFor(e.Policy, a.Path)
	dir := cmp.Or(cache, e.workspaceOf(a.Path))
	if dir == "" || e.shared(dir) {
		dir = e.topOfTree(a.Path)
	}
	if dir == "" || (dir == a.Path && !a.Directory) {
		return nil
	}
	tree := pathCandidate(policy.Write, dir)
	_, missing := approval.Nearest(dir)
	tree.create = missing != ""
	return []candidate{tree}
}

// workspaceOf returns the Jujutsu workspace in whose .jj or .git a path lies, or "". One command of jj's writes all over both.
func (e Explainer) workspaceOf(path string) string {
	root := e.WorkspaceRoot(path)
	if root != "" && (e.System.Within(path, filepath.Join(root, jj.Name)) || e.System.Within(path, filepath.Join(root, ".git"))) {
		return root
	}
	return ""
}

// topOfTree returns the outermost directory above a path that is one
// program's cache or that does not exist yet, or "".
func (e Explainer) topOfTree(path string) (top string) {
	existing, _ := approval.Nearest(path)
	for dir := filepath.Dir(path); !e.shared(dir); dir = filepath.Dir(dir) {
		missing := strings.HasPrefix(dir, strings.TrimSuffix(existing, "/")+"/")
		if missing || e.holdsCaches(filepath.Dir(dir)) {
			top = dir
		}
	}
	return top
}

// shared reports whether a directory serves many programs.
func (e Explainer) shared(dir string) bool { return e.TooWide(dir) || e.holdsCaches(dir) }

// holdsCaches reports whether programs keep their caches in a directory, one beside the other.
func (e Explainer) holdsCaches(dir string) bool {
	return slices.ContainsFunc([]string{"~/.cache", "~/Library/Caches", e.Env.Get("XDG_CACHE_HOME")}, func(root string) bool {
		return root != "" && e.Seen(e.Policy, root) == dir && !e.HoldsHome(dir)
	})
}
