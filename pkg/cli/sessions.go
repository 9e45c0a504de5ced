package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/supervisor"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/session"
)

var errNoSession = errors.New("no session is running: start one with `nd7 run`")

// workspace is what most commands need: the machine and its sessions.
type workspace struct{ supervisor.Installation }

// outside returns the workspace, and refuses inside a session, where ~/.nd7 is hidden.
func outside(command string) (w workspace, err error) {
	if nd7exec.Inside() {
		return w, insideError(command)
	}
	w.Installation, err = supervisor.Locate()
	return w, err
}

func (w workspace) controller(r *session.Record) supervisor.Controller {
	return supervisor.Controller{Installation: w.Installation, PID: r.PID}
}

func insideError(command string) error {
	return fmt.Errorf("`nd7 %s` does not work inside a session: use another terminal", command)
}

// sessionFlag is --session.
type sessionFlag struct {
	pid int
	set *pflag.FlagSet
}

func (s *sessionFlag) add(f *pflag.FlagSet) {
	s.set = f
	f.IntVar(&s.pid, "session", 0, "the session's `PID`, as nd7 status shows it")
}

func (s *sessionFlag) given() bool { return s.set.Changed("session") }

// choose returns the session that a command acts on: the one named, the only
// one, or the one whose project holds the working directory.
func (w workspace) choose(flag sessionFlag) (*session.Record, error) {
	if flag.given() {
		r, err := w.Store.Get(flag.pid)
		if errors.Is(err, session.ErrNotFound) {
			err = fmt.Errorf("no session %d is running; `nd7 status` lists those that are", flag.pid)
		}
		return r, err
	}
	// A session that cannot be read may be the one meant, so it stops the choice.
	all, err := w.Store.List()
	if err != nil {
		return nil, err
	}
	here := slices.DeleteFunc(slices.Clone(all), func(r *session.Record) bool { return !w.System.Within(w.Dir, r.Policy.Project) })
	switch {
	case len(all) == 0:
		return nil, errNoSession
	case len(all) == 1:
		return all[0], nil
	case len(here) == 1:
		return here[0], nil
	}
	ask := ui.Notef("%d sessions are running: choose one", len(all))
	for _, r := range all {
		ask = ask.Hint(fmt.Sprintf("--session %d  # %s in %s", r.PID, r.Program[0], ui.Tilde(r.Policy.Project, w.Home)))
	}
	return nil, ask
}

func (w workspace) title(r *session.Record) string {
	return fmt.Sprintf("session %d (%s)", r.PID, ui.Tilde(r.Policy.Project, w.Home))
}
