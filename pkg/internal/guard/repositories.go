package guard

import (
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// repositories checks the files of the guarded repositories that no rule can protect.
// The kernel does not say who wrote a file, so it moves only what git never writes.
type repositories struct {
	session   *control.Session
	changes   *changes
	worktrees *worktrees
	// started is false during the first look.
	started bool
	// checked has the git directories that have had a look, and users the commondir files that were found there then.
	checked, users map[string]bool
	// configs describes each config.worktree at the last look.
	configs watch.Snapshot
	warned  map[string]bool
}

func newRepositories(s *control.Session, c *changes, w *worktrees) *repositories {
	return &repositories{
		session: s, changes: c, worktrees: w,
		checked: map[string]bool{}, users: map[string]bool{}, configs: watch.Snapshot{}, warned: map[string]bool{},
	}
}

// look is a task, and can also be called with none.
func (r *repositories) look(t *loop.Task) {
	follow := func(string, ...string) {}
	if t != nil {
		follow = t.WatchEntries
	}
	p, err := r.session.Policy()
	if err != nil {
		return
	}
	for _, dir := range compile.GitDirs(p) {
		first := !r.checked[dir]
		if first {
			gitLock(filepath.Join(dir, "config")).Clear()
		}
		if !isReal(dir) || (first && p.Access(policy.Command, dir) != policy.Writable) {
			continue
		}
		r.checked[dir] = true
		follow(dir, "commondir", "config.worktree")
		follow(filepath.Join(dir, "worktrees"))
		r.checkGitDir(dir, first)
		linked := git.Worktrees(dir)
		if len(linked) == git.MaxWorktrees && r.started {
			r.warnOnce("git: " + dir + " has too many worktrees, and only the first are guarded")
		}
		for _, w := range linked {
			follow(w.Dir, "commondir", "gitdir", "config.worktree", "HEAD")
			r.checkWorktree(w, first)
		}
	}
	for _, w := range r.worktrees.verified() {
		follow(w.Root, git.DotGit)
		if r.worktrees.pointsElsewhere(w) {
			r.changes.alert(w.DotGit())
		}
	}
	if t != nil && !slices.Equal(compile.LiveGitRules(p, *p), p.Rules) {
		err := r.session.Amend(func(record *session.Record) {
			record.Policy.Rules = compile.LiveGitRules(&record.Policy, record.Policy)
		})
		if err != nil {
			r.warnOnce("cannot keep git from pruning a new worktree: " + err.Error())
		}
	}
	r.started = true
}

func (r *repositories) warnOnce(text string) {
	if !r.warned[text] {
		r.warned[text] = true
		r.changes.Printf("%s", text)
	}
}

func (r *repositories) checkGitDir(dir string, first bool) {
	if first && r.started { // It has been granted live.
		makeProtectable(r.session.Backend, filepath.Join(dir, "hooks"))
		makeProtectable(r.session.Backend, filepath.Join(dir, "config.worktree"))
		named, _ := r.session.Git().Named(git.At(filepath.Dir(dir))) // The grant has warned of an error.
		for _, name := range named.HookDirs {
			r.changes.watch(r.session.Real(name))
		}
	}
	commondir := filepath.Join(dir, "commondir")
	r.checkCommondir(commondir, safefile.Exists(commondir), !r.started)
	r.checkConfig(dir, first)
}

func (r *repositories) checkWorktree(w git.Worktree, first bool) {
	commondir := filepath.Join(w.Dir, "commondir")
	if r.checkCommondir(commondir, w.Redirected(), first) && safefile.Create(commondir, "../..\n") != nil {
		r.changes.alert(commondir)
	}
	r.checkConfig(w.Dir, first)
	r.worktrees.note(w)
}

// checkCommondir moves a file aside that leads git to another repository's config, unless it is the user's. It reports whether it has.
func (r *repositories) checkCommondir(name string, leadsAway, isUsers bool) bool {
	r.users[name] = leadsAway && (isUsers || r.users[name])
	if !leadsAway || r.users[name] {
		return false
	}
	mounts.QuarantineExisting([]string{name}, r.changes.movedAside)
	return !safefile.Exists(name)
}

func (r *repositories) checkConfig(dir string, first bool) {
	name := filepath.Join(dir, "config.worktree")
	before := r.configs[name]
	r.configs[name] = watch.Take([]string{name})[name]
	if r.configs[name] != before && !first && !git.HarmlessConfig(name) {
		r.changes.alert(name)
	}
}

// isReal reports whether a path exists and has no symlink in it.
func isReal(path string) bool { return safefile.Resolve("/", path) == path }
