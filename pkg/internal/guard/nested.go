package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// An agent obeys its files in whichever directory it starts, so those in the project's subdirectories are compared too.

// filesIn returns the paths to compare in a subdirectory, less those that are compared already.
func (f *projectFiles) filesIn(p *policy.Policy, dir string) (paths []string) {
	if dir == f.session.Project {
		return nil
	}
	paths = slices.DeleteFunc(compile.NestedFiles(f.session.Machine, p, dir), func(path string) bool { return slices.Contains(f.start.Paths, path) })
	if len(paths) > 0 && !slices.Contains(compile.ComparedDirs(f.session.Machine, p), dir) {
		f.nested[dir] = true
	}
	return paths
}

// discover is told of the subdirectories that have an agent's files. Those that are new were
// missing at the start, unless a live grant has only now brought them into reach.
func (f *projectFiles) discover(p *policy.Policy, subdirectories []string) {
	var granted []string
	before := len(f.start.Paths)
	for _, dir := range subdirectories {
		paths := f.filesIn(p, dir)
		if len(paths) == 0 {
			continue
		}
		if !f.reach.Has(dir) {
			granted = append(granted, paths...)
			continue
		}
		f.start.Paths = append(f.start.Paths, paths...)
		// The history of a new clone or work tree shows its files to whoever works there.
		if root := f.session.RepositoryRoot(dir); root != "" && !hasKey(f.start.Commits, root) && !covers(f.start.Paths[:before], root) {
			f.start.Commits[root] = ""
		}
	}
	f.extend(p, granted)
}

// isOrdinaryNested reports whether a change to a subdirectory's file comes of ordinary work: of removing or
// moving the whole directory, of copying the project's own file there, or of a build or an installation.
func (f *projectFiles) isOrdinaryNested(b held.Baseline, c held.Change) bool {
	for dir := range f.nested {
		if !covers([]string{dir}, c.Path) {
			continue
		}
		name, below := strings.CutPrefix(c.Path, dir+"/")
		switch {
		case !below || c.After == nil:
			if !isReal(dir) {
				return true
			}
		case c.Before == nil && isCopy(b, name, c.After), f.isOutput(dir):
			return true
		}
	}
	return false
}

// isCopy reports whether a file is the one with that name in the project, or in a directory that has gone.
func isCopy(b held.Baseline, name string, c *held.Content) bool {
	for path, own := range b.Files {
		if from, sameName := strings.CutSuffix(path, "/"+name); sameName && own.Link == "" && own.Equal(c) && (from == b.Project || !isReal(from)) {
			return true
		}
	}
	return false
}

// isOutput reports whether git ignores a directory, and tracks nothing in it.
func (f *projectFiles) isOutput(dir string) bool {
	root := f.session.RepositoryRoot(dir)
	if root == "" || root == dir || !git.Ignored(root, dir+"/") {
		return false
	}
	tracked := false
	err := git.At(root).Tracked(func(name string) { tracked = tracked || policy.Linux.Within(filepath.Join(root, name), dir) })
	return err == nil && !tracked
}
