package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/session"
)

// workspace is what most commands need: the machine and its sessions.
type workspace struct{ install.Installation }

// outside returns the workspace, and refuses inside a session, where ~/.nd7 is hidden.
func outside(command string) (w workspace, err error) {
	if nd7exec.Inside() {
		return w, insideError(command)
	}
	w.Installation, err = install.Locate()
	return w, err
}

func (w workspace) controller(r *session.Record) control.Controller {
	return control.Controller{Installation: w.Installation, PID: r.PID}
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

func (w workspace) title(r *session.Record) string {
	return fmt.Sprintf("session %d (%s)", r.PID, ui.Tilde(r.Policy.Project, w.Home))
}
