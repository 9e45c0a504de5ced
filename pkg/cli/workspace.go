package cli

import (
	"cmp"
	"os"
	"os/signal"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/workspace"
)

func (w world) workspaces() workspace.Store { return workspace.Store{Installation: w.Installation} }

// enterWorkspace opens or makes a workspace of a project, which is "" for the working directory.
func (w world) enterWorkspace(name, project string, quiet bool) (*workspace.Workspace, error) {
	ctx, stop := signal.NotifyContext(w.cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	origin := w.workspaces().OriginOf(w.Real(cmp.Or(project, w.Dir)))
	return w.workspaces().Enter(ctx, origin, name, workspace.MakeOptions{Out: w.say(), Quiet: quiet})
}
