package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// gitPollInterval is how often the repositories are looked at where the kernel cannot report changes.
const gitPollInterval = time.Second

// gitNames are the entries of a watched directory whose changes matter.
var gitNames = []string{"worktrees", "commondir", "gitdir", "config.worktree", "HEAD", ".git"}

// gitWatcher follows the guarded repositories while a session runs. It keeps the
// rules for their work trees current, and checks the files that no rule can protect.
// The kernel does not say who wrote a file, so it moves only what git never writes.
type gitWatcher struct {
	run *run
	// notify is nil if the kernel refused it. blind is true if some directory is not watched.
	notify *fsnotify.Watcher
	blind  bool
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
	// prunable has, by their directory in the repository, the work trees that are restored after a prune.
	prunable map[string]*prunable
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

// watchGit starts a gitWatcher. finish stops it, and returns what it found.
func (r *run) watchGit() (finish func() []watch.Change) {
	g := &gitWatcher{
		run: r, checked: map[string]bool{}, original: map[string]bool{}, configs: watch.Snapshot{},
		said: map[string]bool{}, prunable: map[string]*prunable{}, roots: map[string]string{},
	}
	granted := make(chan struct{}, 1)
	r.follower.subscribe(func(*policy.Policy) []proxy.Failure {
		select {
		case granted <- struct{}{}:
		default:
		}
		return nil
	})
	var err error
	g.notify, err = fsnotify.NewWatcher()
	g.blind = err != nil
	g.look()
	g.started = true
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { g.follow(granted, done) })
	return func() []watch.Change {
		close(done)
		running.Wait()
		g.look()
		for _, t := range g.prunable {
			t.close()
		}
		for _, watched := range g.configPaths {
			for _, c := range watch.Take(watched.paths).Since(watched.before) {
				g.add(c)
			}
		}
		if g.notify != nil {
			go func() { _ = g.notify.Close() }() // Closing an inotify instance takes milliseconds.
		}
		return g.changes
	}
}

func (g *gitWatcher) follow(granted, done <-chan struct{}) {
	var events <-chan fsnotify.Event
	var failures <-chan error
	if g.notify != nil {
		events, failures = g.notify.Events, g.notify.Errors
	}
	// One look serves all the events of a millisecond, and those that came during the last look.
	var due <-chan time.Time
	for {
		var poll <-chan time.Time
		if g.blind {
			poll = time.After(gitPollInterval)
		}
		select {
		case <-done:
			return
		case <-due:
			due = nil
			g.look()
			continue
		case e := <-events:
			if !g.matters(e.Name) {
				continue
			}
		case <-failures: //nolint:errcheck // Events may have been lost, and the next look makes up for that.
		case <-granted:
		case <-poll:
		}
		if due == nil {
			due = time.After(time.Millisecond)
		}
	}
}

func (g *gitWatcher) matters(name string) bool {
	if filepath.Base(name) == "index" && g.prunable[filepath.Dir(name)] != nil {
		return true
	}
	return g.blind || g.roots[name] != "" || slices.Contains(gitNames, filepath.Base(name)) || filepath.Base(filepath.Dir(name)) == "worktrees"
}

func (g *gitWatcher) watch(dir string) {
	if g.notify == nil {
		return
	}
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && g.notify.Add(dir) != nil {
		g.blind = true
	}
}

// look watches each directory before it reads it, so that no change is missed.
func (g *gitWatcher) look() {
	p, err := g.run.follower.policy()
	if err != nil {
		return
	}
	g.restorePruned()
	g.restoreHalfRemoved()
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
			g.watch(w.Dir)
			g.checkWorktree(w)
			if !g.started {
				g.original[w.Dir] = true
			} else if !g.original[w.Dir] || !w.Verified {
				g.holdIfPrunable(p, w)
			}
			g.holdIfUnremovable(p, w)
		}
		g.checked[dir] = true
	}
	for root, dir := range g.roots {
		g.checkDotGit(root, dir)
	}
	if g.started && !slices.Equal(compile.WorktreeRules(*p), p.Rules) {
		_, err := g.run.Host.Store.Update(g.run.record.PID, func(record *session.Record) error {
			record.Policy.Rules = compile.WorktreeRules(record.Policy)
			return nil
		})
		if err != nil {
			g.warnOnce("cannot guard a new worktree: %v", err)
		}
	}
}

func (g *gitWatcher) warnOnce(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !g.said[text] {
		g.said[text] = true
		g.run.Out.Printf("%s", text)
	}
}

// watchConfigPaths watches the hook directories and included files of a repository that has been granted live.
func (g *gitWatcher) watchConfigPaths(dir string) {
	if filepath.Base(dir) != ".git" {
		return
	}
	repo, _ := git.At(filepath.Dir(dir)).Files(g.run.Host.Home) // The grant has warned of an error.
	var paths []string
	for _, name := range repo.ConfigPaths {
		paths = append(paths, g.run.Host.Real(name))
	}
	g.configPaths = append(g.configPaths, watchedPaths{paths, watch.Take(paths)})
}

func (g *gitWatcher) checkGitDir(dir string) {
	g.watch(dir)
	g.watch(filepath.Join(dir, "worktrees"))
	first := !g.checked[dir]
	if first && g.started {
		g.watchConfigPaths(dir)
		g.run.makeProtectable(filepath.Join(dir, "hooks"))
		g.run.makeProtectable(filepath.Join(dir, "config.worktree"))
	}
	// The broker moves the files in run.missing, and they are not moved twice.
	commondir := filepath.Join(dir, "commondir")
	if _, err := os.Lstat(commondir); err == nil && !slices.Contains(g.run.missing, commondir) {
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
		g.run.markInTemp(w)
		g.roots[w.Root] = w.Dir
	}
}

// checkDotGit reports a work tree whose .git no longer leads to its directory in the repository.
func (g *gitWatcher) checkDotGit(root, dir string) {
	g.watch(root)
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
		g.run.Out.Print(ui.Notef("%s has changed, and can make git run a program outside the sandbox; if you did not change it, look at it before you run git there", ui.Tilde(name, g.run.Host.Home)))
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
