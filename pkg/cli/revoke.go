package cli

import (
	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

type revokeOptions struct{ grantOptions }

func newRevoke(s Streams) *cobra.Command {
	var o revokeOptions
	cmd := &cobra.Command{
		Use:   "revoke [PATH...] [flags]",
		Short: "Take a live grant back",
		Long:  "Take back what nd7 allow granted. A command that is already running keeps the paths that it started with;\nconnections to a revoked host are closed.",
		RunE:  action(codeFailed, func(_ *cobra.Command, args []string) error { return o.run(s, args) }),
	}
	o.add(cmd)
	return cmd
}

func (o *revokeOptions) run(s Streams, paths []string) error {
	w, chosen, err := o.begin("revoke", paths)
	if err != nil {
		return err
	}
	change, err := w.controller(chosen).Revoke(o.grants)
	if err != nil {
		return err
	}
	s.say().Printf("%s has lost its grant to %s", w.title(change.Record), w.describe(change.Rules))
	s.say().Print(change.Messages...)
	for _, r := range change.Rules {
		d := change.Record.Policy.Decide(policy.Command, grant.Action(r))
		if d.Allowed && d.Rule.Kind == r.Kind && r.Source == policy.FromAllow {
			s.say().Printf("it can still %s, because %s (%s)", w.describe([]policy.Rule{r}), d.Reason, d.Rule.Source)
		}
	}
	return nil
}
