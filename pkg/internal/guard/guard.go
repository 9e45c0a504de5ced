// Package guard keeps what a session writes from running later, outside the sandbox. It gives the session
// private copies of the files that mix state with things that run, and reports the changes that no rule can prevent.
package guard

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
)

// Guard guards one session.
type Guard struct {
	*control.Session
	report *report.Report
	// plan is the policy with which the session started.
	plan *compile.Result

	copies []*filesync.Copy
	locks  []*filesync.SharedLock
	// gitConfigs are the git config files of which the session has a private copy.
	gitConfigs []*gitConfig
	git        *gitWatcher
	// watched are the files that run later and that the kernel cannot keep from the session. before is their state at the start.
	watched []string
	before  watch.Snapshot
	// missing is the git files that must not appear, and moved those that did.
	missing []string
	moved   []watch.Change
	// mountPoints releases each directory that is held as one.
	mountPoints []func()
}

// New returns a guard that has done nothing yet.
func New(s *control.Session, r *report.Report, plan *compile.Result) *Guard {
	return &Guard{Session: s, report: r, plan: plan}
}

// Prepare makes the files that the session's mounts need. It must come before the sandbox opens.
func (g *Guard) Prepare() error {
	for _, dir := range g.plan.MountPoints {
		// Where nd7 cannot make it, the session cannot either.
		if err := g.holdMountPoint(dir); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	// Once this holds a copy's mount point, no session that ends removes the config.worktree that is made next.
	if err := g.copyGitConfigs(); err != nil {
		return err
	}
	g.findUnprotected()
	return g.fillAgentDir()
}

// Start notes the state of what is watched, and adds the guard's tasks to a loop.
func (g *Guard) Start(l *loop.Loop) {
	g.before = g.snapshot()
	l.Add(g.syncCopies)
	g.git = newGitWatcher(g)
	l.Add(g.git.look).Run()
}

// Finish saves what can be saved, and reports the rest. The session's processes and the loop have ended.
func (g *Guard) Finish() {
	g.quarantineMissing()
	g.finishCopies()
	g.reportGit()
	g.keepAgentFiles()
	changes := slices.Concat(g.git.finish(), g.moved, g.snapshot().Since(g.before))
	g.keepWorktrees()
	g.reportChanges(changes)
}

// Close removes what Prepare has made in the user's directories.
func (g *Guard) Close() {
	for _, release := range slices.Backward(g.mountPoints) {
		release()
	}
}
