package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/internal/assemble"
	"github.com/nd7-dev/nd7/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// grantOptions are what allow and revoke share.
type grantOptions struct {
	layer   assemble.Layer
	session sessionFlag
}

func (o *grantOptions) add(cmd *cobra.Command) {
	o.layer.Source = policy.FromAllow
	addGrantFlags(cmd.Flags(), &o.layer)
	o.session.add(cmd.Flags())
}

// begin returns the session to change. A bare path is one to write.
func (o *grantOptions) begin(command string, paths []string) (workspace, *session.Record, error) {
	if o.layer.Write = append(o.layer.Write, paths...); o.layer.Empty() {
		return workspace{}, nil, usagef("name something to %s, such as a folder; see `nd7 %[1]s --help`", command)
	}
	w, err := outside(command)
	if err != nil {
		return w, nil, err
	}
	r, err := w.choose(o.session)
	return w, r, err
}

type allowOptions struct {
	grantOptions
	create bool
}

func newAllow(s Streams) *cobra.Command {
	var o allowOptions
	cmd := &cobra.Command{
		Use:   "allow [PATH...] [flags]",
		Short: "Widen a running session, from its next command on",
		Long: `Widen a running session. Run it in another terminal. A bare PATH means --write PATH.

A path reaches the agent's shell commands, from the next one on. It does not reach
Write, Edit or MCP servers, whose boundary was fixed when the session started.`,
		Example: "  nd7 allow ~/data\n  nd7 allow --create ~/out\n  nd7 allow --connect 5432",
		RunE:    action(codeFailed, func(_ *cobra.Command, args []string) error { return o.run(s, args) }),
	}
	o.add(cmd)
	cmd.Flags().BoolVar(&o.create, "create", false, "make a folder that does not exist yet")
	return cmd
}

func (o *allowOptions) run(s Streams, paths []string) error {
	w, chosen, err := o.begin("allow", paths)
	if err != nil {
		return err
	}
	undo := func() {}
	if o.create {
		if undo, err = assemble.Create(w.Machine, chosen.Policy, o.layer); err != nil {
			return err
		}
	}
	var result *assemble.Result
	var granted []policy.Rule
	record, err := w.store.Update(chosen.PID, func(r *session.Record) (err error) {
		if result, granted, err = assemble.Grant(w.Machine, r.Policy, o.layer); err == nil {
			r.Policy = result.Policy
		}
		return err
	})
	if missing, ok := errors.AsType[assemble.MissingError](err); ok && missing.Write {
		err = ui.Notef("%v; --create makes a folder to write", missing)
	}
	if err != nil {
		undo()
		return err
	}
	s.say().Printf("%s can now %s", w.title(record), w.describe(granted))
	if slices.ContainsFunc(granted, func(r policy.Rule) bool { return !record.Policy.SessionWide(r) }) {
		s.say().Printf("this reaches Bash from its next command on, but not Write, Edit or MCP servers")
	}
	s.say().Print(result.Warnings...)
	return nil
}

func newRevoke(s Streams) *cobra.Command {
	var o grantOptions
	cmd := &cobra.Command{
		Use:   "revoke [PATH...] [flags]",
		Short: "Take a live grant back",
		Long:  "Take back what nd7 allow granted. A command that is already running keeps the paths that it started with.",
		RunE: action(codeFailed, func(_ *cobra.Command, args []string) error {
			w, chosen, err := o.begin("revoke", args)
			if err != nil {
				return err
			}
			var revoked []policy.Rule
			record, err := w.store.Update(chosen.PID, func(r *session.Record) (err error) {
				r.Policy, revoked, err = assemble.Revoke(w.Machine, r.Policy, o.layer)
				return err
			})
			if err != nil {
				return err
			}
			s.say().Printf("%s has lost its grant to %s", w.title(record), w.describe(revoked))
			for _, r := range revoked {
				if d := record.Policy.Decide(policy.Command, assemble.Use(r)); d.Allowed && d.Rule.Widens() {
					s.say().Printf("it can still %s, because %s (%s)", w.describe([]policy.Rule{r}), d.Reason, d.Rule.Source)
				}
			}
			return nil
		}),
	}
	o.add(cmd)
	return cmd
}

// describe says what rules allow, as in "write ~/data and connect to 5432".
func (w workspace) describe(rules []policy.Rule) string {
	verbs := map[policy.Kind]string{policy.Write: "write", policy.Read: "read", policy.Connect: "connect to"}
	var parts []string
	for _, r := range rules {
		parts = append(parts, verbs[r.Kind]+" "+ui.Tilde(r.Target(), w.Home))
	}
	return strings.Join(slices.Compact(parts), " and ")
}
