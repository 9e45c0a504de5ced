package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// errNoSession means that no running session is meant. An error that wraps it may list those that run elsewhere.
var errNoSession = errors.New("no session is running")

// nearness is how closely the working directory belongs to a session.
type nearness int

const (
	unrelated nearness = iota
	// inNoProject is the home directory, or one above it, from where any session may be meant.
	inNoProject
	// besideProject is a linked worktree of the session's project, or a directory that was granted to that session alone.
	besideProject
	inProject
)

// nearnessTo takes a session's project and, if they are known, its rules. A session in a workspace is in the origin too.
func (w world) nearnessTo(project string, rules []policy.Rule) nearness {
	in, copied := w.workspaces().At(project)
	switch {
	case project != "" && w.System.Within(w.Dir, project), copied && (w.System.Within(w.Dir, in.Dir) || w.System.Within(w.Dir, in.Origin)):
		return inProject
	case w.HoldsHome(w.Dir):
		return inNoProject
	case project == "":
		return unrelated
	}
	// A repository below a granted directory is a project of its own.
	root := w.RepositoryRoot(w.Dir)
	granted := func(r policy.Rule) bool {
		typed := r.Source == policy.FromFlag || r.Source == policy.FromAllow
		return typed && r.Kind == policy.Write && w.System.Within(w.Dir, r.Path) && (root == "" || w.System.Within(r.Path, root))
	}
	if slices.ContainsFunc(rules, granted) || w.isWorktreeOf(root, project) {
		return besideProject
	}
	return unrelated
}

// isWorktreeOf goes by the worktree's own pointer, because a session can make its repository list any directory.
func (w world) isWorktreeOf(root, project string) bool {
	if root == "" || project == "" {
		return false
	}
	dir := git.Pointer(filepath.Join(root, git.DotGit))
	return dir != "" && w.System.Within(w.Real(dir), project)
}

// nearest returns the sessions to which the working directory belongs most closely, in their order.
func nearest[S any](sessions []S, measure func(S) nearness) (found []S) {
	best := inNoProject
	for _, s := range sessions {
		switch n := measure(s); {
		case n > best:
			best = n
			found = []S{s}
		case n == best:
			found = append(found, s)
		}
	}
	return found
}

// pick returns the nearest of the sessions that the flag admits. One that is named may be anywhere.
func pick[S any](flag sessionFlag, sessions []S, describe func(S) (pid int, name string, n nearness)) []S {
	return nearest(sessions, func(s S) nearness {
		pid, name, n := describe(s)
		switch {
		case !flag.admits(pid, name):
			return unrelated
		case flag.given():
			return max(n, inNoProject)
		}
		return n
	})
}

// meant returns the running sessions that a command may act on: the one with the pid, or else the nearest.
func (w world) meant(flag sessionFlag) ([]*session.Record, error) {
	missing := fmt.Errorf("no session %s is running; `nd7 status` lists those that are", flag.String())
	if pid, isPID := flag.pid(); isPID {
		r, err := w.Store.Get(pid)
		if errors.Is(err, session.ErrNotFound) {
			err = missing
		}
		return []*session.Record{r}, err
	}
	// A session that cannot be read may be the one meant, so it stops the choice.
	all, err := w.Store.List()
	if err != nil {
		return nil, err
	}
	found := pick(flag, all, func(r *session.Record) (int, string, nearness) {
		return r.PID, r.Name, w.nearnessTo(r.Policy.Project, r.Policy.InForce(policy.Command))
	})
	switch {
	case len(found) > 0:
		return found, nil
	case flag.given():
		return nil, missing
	case len(all) == 0:
		return nil, fmt.Errorf("%w: start one with `nd7 run`", errNoSession)
	}
	return nil, elsewhereError{w.listing(ui.Notef("%v in %s: for one in another project, add", errNoSession, ui.Tilde(w.Dir, w.Home)), all)}
}

// elsewhereError is errNoSession while other projects have sessions.
type elsewhereError struct{ ui.Note }

func (e elsewhereError) Unwrap() []error { return []error{errNoSession, e.Note} }

// choose returns the one session that a command acts on.
func (w world) choose(flag sessionFlag) (*session.Record, error) {
	found, err := w.meant(flag)
	if err != nil {
		return nil, err
	}
	return w.only(found)
}

// ambiguousError lists the running sessions, of which the user must choose one.
type ambiguousError struct{ ui.Note }

func (e ambiguousError) Unwrap() error { return e.Note }

// only returns the first of some sessions, unless there are more.
func (w world) only(found []*session.Record) (*session.Record, error) {
	if len(found) > 1 {
		return nil, ambiguousError{w.listing(ui.Notef("%d sessions are running: choose one", len(found)), found)}
	}
	return found[0], nil
}

// listing adds to a note the flag that names each session.
func (w world) listing(note ui.Note, records []*session.Record) ui.Note {
	for _, r := range records {
		note = note.Hint(w.sessionHint(r.PID, r.Name, r.Program[0], r.Policy.Project))
	}
	return note
}

func (w world) sessionHint(pid int, name, program, project string) string {
	return fmt.Sprintf("--session %d  # %s in %s", pid, strings.TrimPrefix(name+": "+program, ": "), w.place(project))
}
