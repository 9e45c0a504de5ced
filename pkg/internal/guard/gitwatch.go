package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// gitWatcher follows the guarded repositories while a session runs. It keeps the
// rules for their work trees current, and checks the files that no rule can protect.
// The kernel does not say who wrote a file, so it moves only what git never writes.
type gitWatcher struct {
	guard *Guard
	// task is nil during the last look.
	task *loop.Task
	// started is false during the first look, which takes what it finds as the user's.
	started bool
	// checked has the git directories that have had their first look.
	checked map[string]bool
	// original has the work trees' directories and the commondir files that a first look found, which are the user's.
	original map[string]bool
	// configs describes each config.worktree at the last look.
	configs watch.Snapshot
	// said has the warnings that have been printed.
	said map[string]bool
	// configPaths has what the config of a repository that was granted live names, as it was at the grant.
	configPaths []watchedPaths
	// roots maps each work tree to its directory in the repository. It is remembered, because the session can rewrite both.
	roots   map[string]string
	changes []watch.Change
}

// watchedPaths is a list of paths with their earlier state.
type watchedPaths struct {
	paths  []string
	before watch.Snapshot
}

func newGitWatcher(guard *Guard) *gitWatcher {
	return &gitWatcher{
		guard: guard, checked: map[string]bool{}, original: map[string]bool{}, configs: watch.Snapshot{},
		said: map[string]bool{}, roots: map[string]string{},
	}
}

// finish takes a last look, and returns all that was found.
func (g *gitWatcher) finish() []watch.Change {
	g.look(nil)
	for _, watched := range g.configPaths {
		for _, c := range watch.Take(watched.paths).Since(watched.before) {
			g.add(c)
		}
	}
	return g.changes
}

func (g *gitWatcher) watch(dir string, names ...string) {
	if g.task != nil {
		g.task.WatchEntries(dir, names...)
	}
}

// look watches each directory before it reads it, so that no change is missed.
func (g *gitWatcher) look(t *loop.Task) {
	g.task = t
	defer func() { g.started = true }()
	g.watch(g.guard.SessionDir)
	p, err := g.guard.Policy()
	if err != nil {
		return
	}
	for _, dir := range compile.GitDirs(p) {
		if !isReal(dir) || (!g.checked[dir] && p.Access(policy.Command, dir) != policy.Writable) {
			continue
		}
		g.checkGitDir(dir)
		worktrees := git.Worktrees(dir)
		if len(worktrees) == git.MaxWorktrees && g.started {
			g.warnOnce("git: only the first %d worktrees of %s are guarded", len(worktrees), dir)
		}
		for _, w := range worktrees {
			g.watch(w.Dir, "commondir", "gitdir", "config.worktree", "HEAD")
			g.checkWorktree(w)
			if !g.started {
				g.original[w.Dir] = true
			}
		}
		g.checked[dir] = true
	}
	for root, dir := range g.roots {
		g.checkDotGit(root, dir)
	}
	if g.started && !slices.Equal(compile.WorktreeRules(*p), p.Rules) {
		err := g.guard.Amend(func(record *session.Record) { record.Policy.Rules = compile.WorktreeRules(record.Policy) })
		if err != nil {
			g.warnOnce("cannot guard a new worktree: %v", err)
		}
	}
}

func (g *gitWatcher) warnOnce(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !g.said[text] {
		g.said[text] = true
		g.guard.report.Printf("%s", text)
	}
}

// watchConfigPaths watches the hook directories and included files of a repository that has been granted live.
func (g *gitWatcher) watchConfigPaths(dir string) {
	if filepath.Base(dir) != ".git" {
		return
	}
	repo, _ := git.At(filepath.Dir(dir)).Files(g.guard.Home) // The grant has warned of an error.
	var paths []string
	for _, name := range repo.ConfigPaths {
		paths = append(paths, g.guard.Real(name))
	}
	g.configPaths = append(g.configPaths, watchedPaths{paths, watch.Take(paths)})
}

func (g *gitWatcher) checkGitDir(dir string) {
	g.watch(dir, "commondir", "config.worktree")
	g.watch(filepath.Join(dir, "worktrees"))
	first := !g.checked[dir]
	if first && g.started {
		g.watchConfigPaths(dir)
		g.guard.makeProtectable(filepath.Join(dir, "hooks"))
		g.guard.makeProtectable(filepath.Join(dir, "config.worktree"))
	}
	// The broker moves the files in missing, and they are not moved twice.
	commondir := filepath.Join(dir, "commondir")
	if _, err := os.Lstat(commondir); err == nil && !slices.Contains(g.guard.missing, commondir) {
		if !g.started {
			g.original[commondir] = true
		} else if !g.original[commondir] {
			g.moveAside(commondir)
		}
	}
	g.checkConfig(dir, first)
}

func (g *gitWatcher) checkConfig(dir string, first bool) {
	name := filepath.Join(dir, "config.worktree")
	before := g.configs[name]
	g.configs[name] = watch.Take([]string{name})[name]
	if g.configs[name] != before && !first && !git.HarmlessConfig(name) {
		g.report(name)
	}
}

func (g *gitWatcher) checkWorktree(w git.Worktree) {
	first := !g.checked[filepath.Dir(filepath.Dir(w.Dir))]
	g.checkConfig(w.Dir, first)
	commondir := filepath.Join(w.Dir, "commondir")
	switch {
	case !w.Redirected():
		delete(g.original, commondir)
	case first:
		g.original[commondir] = true
	case !g.original[commondir] && g.moveAside(commondir):
		if err := safefile.Create(commondir, "../..\n"); err != nil {
			g.report(commondir)
		}
	}
	if w.Verified && g.roots[w.Root] != w.Dir {
		g.guard.markInTemp(w)
		g.roots[w.Root] = w.Dir
	}
}

// checkDotGit reports a work tree whose .git no longer leads to its directory in the repository.
func (g *gitWatcher) checkDotGit(root, dir string) {
	g.watch(root, ".git")
	name := filepath.Join(root, ".git")
	info, err := os.Lstat(name)
	if err != nil || (info.Mode().IsRegular() && info.Size() == 0) {
		return
	}
	if target, _ := filepath.EvalSymlinks(git.Pointer(name)); target != dir {
		g.report(name)
	}
}

// report tells of a file once, at once and at the end.
func (g *gitWatcher) report(name string) {
	if g.add(watch.Change{Path: name, How: watch.Changed}) {
		g.guard.report.Print(ui.Notef("%s has changed, and can make git run a program outside the sandbox; if you did not change it, look at it before you run git there", ui.Tilde(name, g.guard.Home)))
	}
}

func (g *gitWatcher) add(c watch.Change) bool {
	if slices.Contains(g.changes, c) {
		return false
	}
	g.changes = append(g.changes, c)
	return true
}

func (g *gitWatcher) moveAside(name string) bool {
	to := quarantine(name)
	if to == "" {
		g.report(name)
		return false
	}
	g.add(watch.Change{Path: to, How: watch.Quarantined})
	return true
}
