package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// settingsFor returns the settings of a new session. A start inside a workspace stands for one at the
// same place in its origin, with that workspace's name, so the settings are never the copy's.
func (w *world) settingsFor(flags *policyFlags) (*config.Settings, error) {
	project := w.Real(cmp.Or(flags.project.String(), w.Dir))
	if in := w.workspaceAt(project); in != nil {
		w.Dir = in.InOrigin(w.Dir)
		flags.workspace.text = cmp.Or(flags.workspace.text, text(in.Name))
		if flags.project != "" {
			flags.project = text(in.InOrigin(project))
		}
	}
	return flags.settings(w.Machine)
}

// moveInto has this process work in a workspace, so that relative paths and PATH lead to the copy.
func (w *world) moveInto(in *workspace.Workspace, reduced bool) error {
	w.Machine = w.Enter(&policy.Workspace{Name: in.Name, Dir: in.Dir, Origin: in.Origin}, reduced)
	if err := os.Chdir(w.Dir); err != nil {
		return fmt.Errorf("cannot enter the working directory in the workspace %s: %w", in.Name, err)
	}
	return os.Setenv("PATH", w.Env.Get("PATH"))
}

// of returns the world of a command that acts on a session. A path in the origin of its workspace leads to the copy.
func (w world) of(p *policy.Policy) world {
	w.Workspace = p.Workspace
	return w
}
