package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

type revokeOptions struct{ grantOptions }

func newRevoke(s Streams) *cobra.Command {
	var o revokeOptions
	cmd := &cobra.Command{
		Use:   "revoke [PATH...] [flags]",
		Short: "Take a grant back",
		Long: `Take back what nd7 allow or the prompt granted. A command that is already running keeps the paths
that it started with; the agent's own tools lose a path to read at once, and connections to a revoked host are closed. A grant that the agent was restarted
for needs --restart, which on Linux also ends every other process of the session.`,
		RunE: s.outside(codeFailed, o.run),
	}
	o.add(cmd)
	cmd.Flags().BoolVar(&o.restart, "restart", false, "restart the agent, so that its own tools lose the grants too")
	cmd.Flags().BoolVar(&o.save, "save", false, "also remove the grants from this project's entry in the config file")
	cmd.Flags().BoolVar(&o.global, "global", false, "like --save, but for what was saved for every project")
	return cmd
}

func (o *revokeOptions) run(w world, paths []string) error {
	if err := o.collect("revoke", paths); err != nil {
		return err
	}
	chosen, err := w.choose(o.session)
	switch {
	case o.save && errors.Is(err, errNoSession):
		return o.unsave(w, w.Real(w.Dir))
	case err != nil:
		return err
	case !o.save:
		return o.revoke(w, chosen)
	}
	// A grant that an earlier session saved is no live grant of this one, and can still be removed for later ones.
	unsaved := o.unsave(w.of(&chosen.Policy), chosen.Policy.Project)
	err = o.revoke(w, chosen)
	if unsaved == nil && err != nil && !errors.Is(err, control.ErrNeedsRestart) {
		w.say().Printf("in %s nothing has changed: %v", w.title(chosen), err)
		return nil
	}
	return errors.Join(unsaved, err)
}

func (o *revokeOptions) revoke(w world, chosen *session.Record) error {
	change, err := o.controller(w, chosen).Revoke(o.grants)
	if errors.Is(err, control.ErrNeedsRestart) {
		command := slices.Concat([]string{"nd7", "revoke", "--restart"}, grant.Flags(o.grants...), []string{"--session", strconv.Itoa(chosen.PID)})
		return fmt.Errorf("%w; %w", err, ui.Notef("the session still has it").Hint(shellword.Join(command...)))
	}
	if err != nil {
		return err
	}
	w.say().Printf("%s has lost its grant to %s", w.title(change.Record), w.describe(change.Grants()))
	if o.restart {
		w.say().Printf("%s", restartNote(change.Record))
	}
	w.say().Print(change.Messages...)
	for _, r := range change.Rules {
		d := change.Record.Policy.Decide(policy.Command, grant.Action(r))
		if d.Allowed && d.Rule.Kind == r.Kind && r.Source == policy.FromAllow {
			w.say().Printf("it can still %s, because %s (%s)", w.describe(grant.FromRules(r)), d.Reason, d.Rule.Source)
		}
	}
	return nil
}

func (o *revokeOptions) unsave(w world, project string) error {
	project = o.savedFor(w.Workspace.InOrigin(project))
	grants := grant.InOrigin(w.Workspace, o.grants)
	w.Workspace = nil
	removed, err := config.Unsave(w.Machine, project, grants)
	if err != nil {
		return fmt.Errorf("the config is unchanged: %w", err)
	}
	w.say().Printf("removed from %s: later sessions in %s do not get the grant to %s", ui.Tilde(config.Path(w.Machine), w.Home), config.Title(project, w.Home), w.describe(removed))
	return nil
}
