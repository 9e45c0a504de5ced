package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/policy"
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
		installation, err := config.Locate()
		if err != nil {
			return err
		}
		return run(world{s, installation, cmd}, args)
	})
}

func (w world) controller(r *session.Record) control.Controller {
	return control.Controller{Installation: w.of(&r.Policy).Installation, PID: r.PID}
}

func insideError(cmd *cobra.Command) error {
	return fmt.Errorf("`%s` does not work inside a session: use another terminal", cmd.CommandPath())
}

// sessionFlag is --session: a pid or a name.
type sessionFlag struct{ nameFlag }

func (s *sessionFlag) add(f *pflag.FlagSet) {
	f.Var(s, "session", "the `SESSION`, by its pid or its name, as nd7 status shows them")
}

func (s *sessionFlag) Set(value string) error {
	pid, err := strconv.Atoi(value)
	if err != nil {
		return s.nameFlag.Set(value)
	}
	return s.text.Set(strconv.Itoa(pid))
}

func (s *sessionFlag) given() bool { return s.text != "" }

// pid returns false for a name.
func (s *sessionFlag) pid() (int, bool) {
	pid, err := strconv.Atoi(s.String())
	return pid, err == nil
}

// admits reports whether the flag names a session, or is not given.
func (s *sessionFlag) admits(pid int, name string) bool {
	return !s.given() || s.String() == name || s.String() == strconv.Itoa(pid)
}

// completeSessions offers the running sessions.
func completeSessions(*cobra.Command, []string, string) (words []string, _ cobra.ShellCompDirective) {
	if dir, err := session.DefaultDir(); err == nil {
		records, _ := session.Store{Dir: dir}.List() // nd7 status reports those that cannot be read.
		for _, r := range records {
			words = append(words, cmp.Or(r.Name, strconv.Itoa(r.PID)))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

func (w world) title(r *session.Record) string {
	return fmt.Sprintf("%s (%s)", ui.Session(r.PID, r.Name), w.place(r.Policy.Project))
}

// place words a project. One in a workspace goes by what it is a copy of.
func (w world) place(project string) string {
	if in := w.workspaceAt(project); in != nil {
		return ui.Tilde(in.InOrigin(project), w.Home) + ", workspace " + in.Name
	}
	return ui.Tilde(project, w.Home)
}

// workspaceAt returns the workspace whose copy holds a path, or nil.
func (w world) workspaceAt(path string) *policy.Workspace {
	if in, found := w.workspaces().At(path); found {
		return &policy.Workspace{Name: in.Name, Dir: in.Dir, Origin: in.Origin}
	}
	return nil
}
