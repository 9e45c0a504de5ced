package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/spelling"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// historyFlags choose a project, and a session in it. checkpoints, diff and undo share them.
type historyFlags struct {
	project text
	session sessionFlag
}

func (f *historyFlags) add(set *pflag.FlagSet) {
	set.Var(&f.project, "project", "the project's `DIR`, in place of the one that holds the working directory")
	f.session.add(set)
}

// history is a project with checkpoints.
type history struct {
	world
	flags   *historyFlags
	project string
	limits  checkpoint.Limits
	// The next two are set by open.
	store    *checkpoint.Store
	sessions []checkpoint.Session
}

// find returns the nearest project at or above the directory that has checkpoints.
func (f *historyFlags) find(w world) (*history, error) {
	start, err := f.start(w)
	if err != nil {
		return nil, err
	}
	h := &history{world: w, flags: f}
	for dir := start; h.project == ""; dir = filepath.Dir(dir) {
		h.project = f.storedAs(w, dir)
		if h.project == "" && dir == filepath.Dir(dir) {
			return nil, noCheckpoints(w, start)
		}
	}
	settings, err := config.ForUndo(w.Machine, h.project)
	if err != nil {
		return nil, err
	}
	h.limits = settings.UndoLimits()
	return h, nil
}

// start returns the directory in which the search for checkpoints begins. Only --session leads
// away from the directory that is given: to a workspace or a linked worktree, and never to an unrelated project.
func (f *historyFlags) start(w world) (string, error) {
	w.Dir = w.Real(cmp.Or(string(f.project), w.Dir))
	if !f.session.given() {
		return w.Dir, nil
	}
	if _, isPID := f.session.pid(); !isPID {
		named, err := w.workspaces().Open(w.workspaces().OriginOf(w.Dir), f.session.String())
		if err == nil {
			w.Dir = (&policy.Workspace{Dir: named.Dir, Origin: named.Origin}).InCopy(w.Dir)
			named.Close()
		} else if !errors.Is(err, workspace.ErrNotFound) {
			return "", err
		}
	}
	path, err := w.logOf(f.session)
	if errors.As(err, new(ambiguousError)) {
		return "", err
	}
	logged, _ := startOf(path) // The checkpoints can outlast the log.
	if w.nearnessTo(logged.Project, nil) > inNoProject || w.isWorktreeOf(w.RepositoryRoot(logged.Project), w.RepositoryRoot(w.Dir)) {
		return logged.Project, nil
	}
	return w.Dir, nil
}

// storedAs returns the path under which a directory has a store, or "". On macOS a store may bear another
// spelling of it. That one is taken if it is the only one, or has the session that was asked for.
func (f *historyFlags) storedAs(w world, dir string) (project string) {
	if w.Checkpoints().Has(dir) {
		project = dir
	}
	if w.Volume == nil {
		return project
	}
	for _, other := range w.Checkpoints().Projects() {
		if other != dir && spelling.Same(other, dir) && w.Real(other) == dir && (project == "" || f.hasSession(w, other)) {
			return other
		}
	}
	return project
}

func (f *historyFlags) hasSession(w world, project string) bool {
	if !f.session.given() {
		return false
	}
	store, err := w.Checkpoints().Open(w.cmd.Context(), project)
	if err != nil {
		return false
	}
	defer store.Close()
	return slices.ContainsFunc(store.List(), func(c *checkpoint.Checkpoint) bool { return f.session.admits(c.PID, c.Name) })
}

func noCheckpoints(w world, dir string) error {
	return fmt.Errorf("%s has no checkpoints; nd7 takes them for an agent, and for any program under `nd7 run --undo`", ui.Tilde(dir, w.Home))
}

// open is find with the project's store open. The caller closes that.
func (f *historyFlags) open(w world) (*history, error) {
	h, err := f.find(w)
	if err == nil {
		h.store, err = h.Checkpoints().Open(w.cmd.Context(), h.project)
	}
	if err != nil {
		return nil, err
	}
	h.sessions = slices.DeleteFunc(h.store.Sessions(), func(s checkpoint.Session) bool { return !f.session.admits(s[0].PID, s[0].Name) })
	return h, nil
}

// choose returns a checkpoint and its session. A number of 0 stands for the start of the running or latest session.
func (h *history) choose(number int) (checkpoint.Session, *checkpoint.Checkpoint, error) {
	if number != 0 {
		c, err := h.store.Get(number)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(h.sessions, func(s checkpoint.Session) bool { return s[0].Session == c.Session }); i >= 0 {
			return h.sessions[i], c, nil
		}
		return nil, nil, fmt.Errorf("checkpoint %d is of session %d", number, c.PID)
	}
	running := slices.DeleteFunc(slices.Clone(h.sessions), func(s checkpoint.Session) bool { return !h.Runs(s[0]) })
	switch {
	case len(running) > 1:
		ask := ui.Notef("%d sessions are running in this project: choose one", len(running))
		for _, s := range running {
			ask = ask.Hint(fmt.Sprintf("--session %d  # %s", s[0].PID, strings.TrimSpace(s[0].Name+" since "+showTime(s[0].Time))))
		}
		return nil, nil, ask
	case len(running) == 1:
		return running[0], running[0][0], nil
	case len(h.sessions) > 0:
		latest := checkpoint.ByEnd(h.sessions)[len(h.sessions)-1]
		return latest, latest[0], nil
	case h.flags.session.given():
		return nil, nil, fmt.Errorf("session %s has no checkpoints in %s", h.flags.session.String(), ui.Tilde(h.project, h.Home))
	}
	return nil, nil, noCheckpoints(h.world, h.project)
}

// present scans the project for comparison with a checkpoint of a session.
func (h *history) present(session checkpoint.Session, base *checkpoint.Checkpoint) (*checkpoint.Checkpoint, error) {
	// A session's last checkpoint knows where its hidden files were moved to, and what it was granted.
	last := session[len(session)-1]
	o := h.scanOptions(session.Widen(base, last), last.Scope)
	o.Files = new(atomic.Int64)
	defer h.say().Progress(func() string { return "reading the project: " + ui.Count(int(o.Files.Load()), "file") })()
	now, err := h.store.Scan(h.cmd.Context(), o)
	if err != nil {
		return nil, fmt.Errorf("cannot save the project's present state: %w", err)
	}
	return now, nil
}

func (h *history) scanOptions(base *checkpoint.Checkpoint, scope checkpoint.Scope) checkpoint.ScanOptions {
	return checkpoint.ScanOptions{Scope: scope, Base: base}.WithSpareRoom(h.limits)
}

// relative returns a path as seen from the project.
func (h *history) relative(path string) string {
	if name, inProject := strings.CutPrefix(path+"/", h.project+"/"); inProject {
		return filepath.Clean(name)
	}
	return ui.Tilde(path, h.Home)
}

// name is relative, with a slash after a directory.
func (h *history) name(c checkpoint.Change) string {
	name := h.relative(c.Path)
	isDirectory := func(e *checkpoint.Entry) bool { return e == nil || e.Kind == checkpoint.Directory }
	if isDirectory(c.Old) && isDirectory(c.New) {
		name += "/"
	}
	return name
}
