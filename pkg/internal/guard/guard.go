// Package guard keeps what a session writes from running later, outside the sandbox. It gives the session
// private copies of the files that mix state with things that run, compares those that no rule can protect, and has the changes held.
package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Guard guards one session. No part refers back to it.
type Guard struct {
	// Held is the session's changes that wait for the user's yes.
	Held *held.Set

	session *control.Session
	loop    *loop.Loop
	// policy is the one that the parts were last brought in line with.
	policy *policy.Policy
	calls  toolCalls

	mountPoints  *mountPoints
	project      *projectFiles
	agentDir     *agentDir
	copies       *gitCopies
	worktrees    *worktrees
	repositories *repositories
}

// New returns a guard that has done nothing yet. undo returns the command that brings a linked work tree's directory back, or "".
func New(s *control.Session, r *report.Report, l *loop.Loop, plan *compile.Result, shared agent.SharedDir, undo func(dir string) string) *Guard {
	t := teller{Report: r, home: s.Home, kept: filepath.Join(s.StateDir(), "kept", s.ID)}
	store := held.Store{State: s.StateDir()}
	if s.Trial {
		store.State = s.SessionDir
	}
	t.held = held.NewSet(store, r, s.Home, s.Project, s.ID)
	g := &Guard{Held: t.held, session: s, loop: l, mountPoints: &mountPoints{}}
	g.project = &projectFiles{teller: t, session: s}
	g.agentDir = &agentDir{teller: t, plan: plan, now: s.Policy, sessionDir: s.SessionDir, parts: &agentParts{teller: t}}
	g.copies = &gitCopies{teller: t, session: s, shared: shared, mountPoints: g.mountPoints, view: plan.GitConfigView(), tried: map[string]bool{}, filters: map[string]git.Filter{}}
	g.worktrees = newWorktrees(t, s, plan, undo)
	g.repositories = &repositories{teller: t, session: s, project: g.project, outOfReach: g.copies.outOfReach, awakenedHooks: g.copies.awakenedHooks}
	return g
}

// Prepare makes the files that the session's mounts need. It must come before the sandbox opens.
func (g *Guard) Prepare(plan *compile.Result) (err error) {
	for _, dir := range plan.MountPoints {
		// Where nd7 cannot make it, the session cannot either.
		if err := g.mountPoints.hold(dir); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	g.policy, err = g.session.Policy()
	if err != nil {
		return err
	}
	makeProtectedParents(g.session.Backend, g.policy)
	g.copies.Warn(g.copies.copyNew(g.policy)...)
	g.copies.lackedHooks = hint.For(g.session.Machine, g.policy).MissingHooks()
	if err := g.project.begin(g.policy, append(compile.ComparedFiles(g.session.Machine, g.policy), plan.Compared...), plan.Repositories.Named); err != nil {
		return fmt.Errorf("cannot save what the project's files that run later hold: %w", err)
	}
	if err := g.repositories.begin(plan); err != nil {
		return fmt.Errorf("cannot save what git's files hold: %w", err)
	}
	g.project.extend(g.policy, slices.DeleteFunc(unprotected(g.policy), func(path string) bool {
		isOwn := plan.AgentDir != nil && plan.AgentDir.Moved != "" && policy.Linux.Within(path, plan.AgentDir.Moved)
		return isOwn || g.repositories.compared[path] != nil
	}))
	return g.agentDir.fill()
}

// makeProtectedParents makes the parent of each protected directory, where no mount does that.
// If it were missing, the session could rename a directory that it has filled to that name.
func makeProtectedParents(b backend.Backend, p *policy.Policy) {
	for _, r := range p.Rules {
		if parent := filepath.Dir(r.Path); b.ProtectsMissing && r.Kind == policy.Protect && r.Make && p.Access(policy.Floor, parent) == policy.Writable {
			_ = os.MkdirAll(parent, 0o700) // Where nd7 cannot make it, the session cannot either.
		}
	}
}

// AskEarlier asks for what earlier sessions have left in effect. The files are then the baseline, whatever the answer.
func (g *Guard) AskEarlier(dialog func() *held.Dialog) error {
	if !g.Held.Begin(dialog, g.project.alone) {
		return nil
	}
	g.Held.RemoveBaseline(g.project.start)
	return g.project.begin(g.policy, g.project.start.Paths, g.repositories.found.Named)
}

// Start adds the guard's tasks to the loop.
func (g *Guard) Start() {
	g.loop.Do(func() { g.worktrees.look(nil) })
	g.loop.Add(g.agentDir.sync)
	g.loop.Add(g.agentDir.parts.sync)
	g.loop.Add(g.worktrees.look)
	g.repositories.task = g.loop.Add(g.repositories.watch)
	g.loop.Add(g.copies.mergeAfterPause)
}

// Environment returns the program's environment with what git needs in order to work on a copy of its config.
func (g *Guard) Environment(env environ.Env) environ.Env {
	if !g.session.Backend.Mounts || !compile.GuardsGit(g.policy) {
		return env
	}
	return g.copies.withFileModes(env)
}

// Follow guards the repositories that a changed policy has added. No task of the loop may run meanwhile.
func (g *Guard) Follow(p *policy.Policy) {
	if p == g.policy {
		return
	}
	g.policy = p
	g.copies.Print(g.copies.copyNew(p)...)
	g.project.extend(p, compile.ComparedFiles(g.session.Machine, p))
	g.repositories.follow(p)
	g.project.discover(p, g.repositories.found.Named)
	g.project.reach.Add(p)
	g.worktrees.look(nil)
	g.loop.WakeAll()
}

// OnBoundary is called before a command starts and after it has ended. It merges git's
// config files, and returns the paths without whose change there is nothing to merge.
func (g *Guard) OnBoundary() (paths []string) {
	g.loop.Do(func() {
		if p, err := g.session.Policy(); err == nil {
			g.Follow(p)
		}
		g.copies.merge()
		g.repositories.glance()
		paths = append(g.copies.paths(), g.Held.Dir())
	})
	return paths
}

// OnConversation is told of the conversation that the agent has reported, and brings in the data that belongs to it.
func (g *Guard) OnConversation(id string) {
	if id != "" && len(g.agentDir.parts.parts) > 0 {
		g.loop.Do(func() { g.agentDir.parts.follow(id) })
	}
}

// BeforeRestart saves the agent's data, so that its conversation can be found.
func (g *Guard) BeforeRestart() { g.loop.Do(g.agentDir.parts.save) }

// Finish saves what is harmless, and asks for the rest unless dialog returns nil. The session's processes and the loop have ended.
func (g *Guard) Finish(dialog func() *held.Dialog) {
	clear(g.worktrees.pruned) // The user is told again, since an agent's screen may have covered the message.
	g.worktrees.look(nil)
	g.agentDir.finish()
	g.copies.finish()
	g.copies.nameMissingHooks(g.policy)
	g.worktrees.finish()
	g.repositories.look(false)
	g.lookAtProject(g.calls.mayHaveWritten())
	g.project.reopen()
	answered := g.project.finish(g.policy)
	g.Held.Finish(dialog)
	answered()
}

// Close removes what the guard has made in the user's directories.
func (g *Guard) Close() {
	g.mountPoints.release()
	g.repositories.end()
	g.Held.RemoveBaseline(g.project.start)
}
