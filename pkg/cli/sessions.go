package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/session"
)

// world is what most commands need: their streams, and the machine with its sessions.
type world struct {
	Streams
	install.Installation
	cmd *cobra.Command
}

// outside is action for a command that needs the world. It refuses inside a session, where ~/.nd7 is hidden.
func (s Streams) outside(code int, run func(w world, args []string) error) func(*cobra.Command, []string) error {
	return action(code, func(cmd *cobra.Command, args []string) error {
		if nd7exec.Inside() {
			return insideError(cmd)
		}
		installation, err := install.Locate()
		if err != nil {
			return err
		}
		return run(world{s, installation, cmd}, args)
	})
}

func (w world) controller(r *session.Record) control.Controller {
	return control.Controller{Installation: w.Installation, PID: r.PID}
}

func insideError(cmd *cobra.Command) error {
	return fmt.Errorf("`%s` does not work inside a session: use another terminal", cmd.CommandPath())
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

func (w world) title(r *session.Record) string {
	return fmt.Sprintf("session %d (%s)", r.PID, ui.Tilde(r.Policy.Project, w.Home))
}
