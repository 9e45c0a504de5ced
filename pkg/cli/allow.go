package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/supervisor"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// grantOptions are what allow and revoke share.
type grantOptions struct {
	layer   compile.Layer
	session sessionFlag
}

func (o *grantOptions) add(cmd *cobra.Command) {
	o.layer.Source = policy.FromAllow
	addGrantFlags(cmd.Flags(), &o.layer)
	o.session.add(cmd.Flags())
}

// begin returns the session to change. A bare path is one to write.
func (o *grantOptions) begin(command string, paths []string) (workspace, *session.Record, error) {
	o.layer.Write = append(o.layer.Write, paths...)
	if o.layer.Empty() {
		return workspace{}, nil, usagef("name something to %s, such as a directory; see `nd7 %[1]s --help`", command)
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
	create, save bool
}

func newAllow(s Streams) *cobra.Command {
	var o allowOptions
	cmd := &cobra.Command{
		Use:   "allow [PATH...] [flags]",
		Short: "Widen a running session, from its next command on",
		Long: `Widen a running session. Run it in another terminal. A bare PATH means --write PATH.

A path reaches the agent's shell commands, from the next one on. It does not reach
Write, Edit or MCP servers, whose boundary was fixed when the session started.
A host reaches the whole session at once, and on Linux so does a port.`,
		Example: "  nd7 allow ~/data\n  nd7 allow --create ~/out\n  nd7 allow --connect 5432",
		RunE:    action(codeFailed, func(_ *cobra.Command, args []string) error { return o.run(s, args) }),
	}
	o.add(cmd)
	cmd.Flags().BoolVar(&o.create, "create", false, "make a directory that does not exist yet")
	cmd.Flags().BoolVar(&o.save, "save", false, "also add the grants to this project's entry in the config file")
	return cmd
}

func (o *allowOptions) run(s Streams, paths []string) error {
	w, chosen, err := o.begin("allow", paths)
	if errors.Is(err, errNoSession) && o.save {
		return o.saveOnly(s, w)
	} else if err != nil {
		return err
	}
	var g granting
	record, warnings, err := supervisor.Change(w.store, supervisor.SystemCompiler(w.Self), chosen.PID, func(r *session.Record) (_ []policy.Rule, err error) {
		g, err = o.grant(w, r.Policy)
		if err == nil {
			r.Policy = g.Policy
		}
		return g.rules, err
	})
	if err != nil {
		g.undo()
		return err
	}
	w.logChange(record, auditlog.Grant, g.rules)
	g.Warnings = slices.Concat(g.Warnings, warnings, compile.MakeDirectories(g.rules))
	s.say().Printf("%s can now %s", w.title(record), w.describe(g.rules))
	if slices.ContainsFunc(g.rules, func(r policy.Rule) bool { return !record.Policy.SessionWide(r) }) {
		s.say().Printf("this reaches Bash from its next command on, but not Write, Edit or MCP servers")
	}
	return o.finish(s, w, g)
}

func (o *allowOptions) saveOnly(s Streams, w workspace) error {
	p, err := w.fresh(s, new(policyFlags))
	if err != nil {
		return err
	}
	g, err := o.grant(w, *p)
	if err != nil {
		g.undo()
		return err
	}
	return o.finish(s, w, g)
}

// granting is a policy with the grants added.
type granting struct {
	*compile.Result
	rules []policy.Rule
	made  compile.Directories
}

func (g granting) undo() { g.made.Remove() }

func (o *allowOptions) grant(w workspace, p policy.Policy) (g granting, err error) {
	if o.save { // a file that cannot be added to stops the whole command
		if _, err := config.Load(config.Path(w.Machine)); err != nil {
			return g, err
		}
	}
	if o.create {
		g.made, err = compile.Create(w.Machine, p, o.layer)
		if err != nil {
			return g, err
		}
	}
	g.Result, g.rules, err = compile.Grant(w.Machine, p, o.layer)
	if missing, ok := errors.AsType[compile.MissingError](err); ok && missing.Write {
		err = ui.Notef("%v; --create makes a directory to write", missing)
	}
	return g, err
}

func (o *allowOptions) finish(s Streams, w workspace, g granting) error {
	s.say().Print(append(g.Notes, g.Warnings...)...)
	if !o.save {
		return nil
	}
	var entries []config.Entry
	for _, need := range auditlog.Needs(g.rules...) {
		entries = append(entries, config.Entry{Key: need.Flag, Value: need.Value})
	}
	if err := config.Save(w.Machine, g.Policy.Project, entries); err != nil {
		return fmt.Errorf("not saved: %w", err)
	}
	s.say().Printf("saved in %s: later sessions in %s can %s", ui.Tilde(config.Path(w.Machine), w.Home), ui.Tilde(g.Policy.Project, w.Home), w.describe(g.rules))
	return nil
}

func newRevoke(s Streams) *cobra.Command {
	var o grantOptions
	cmd := &cobra.Command{
		Use:   "revoke [PATH...] [flags]",
		Short: "Take a live grant back",
		Long:  "Take back what nd7 allow granted. A command that is already running keeps the paths that it started with;\nconnections to a revoked host are closed.",
		RunE: action(codeFailed, func(_ *cobra.Command, args []string) error {
			w, chosen, err := o.begin("revoke", args)
			if err != nil {
				return err
			}
			var revoked []policy.Rule
			record, warnings, err := supervisor.Change(w.store, supervisor.SystemCompiler(w.Self), chosen.PID, func(r *session.Record) (_ []policy.Rule, err error) {
				r.Policy, revoked, err = compile.Revoke(w.Machine, r.Policy, o.layer)
				return revoked, err
			})
			if err != nil {
				return err
			}
			w.logChange(record, auditlog.Revoke, revoked)
			s.say().Printf("%s has lost its grant to %s", w.title(record), w.describe(revoked))
			s.say().Print(warnings...)
			for _, r := range revoked {
				if d := record.Policy.Decide(policy.Command, compile.Use(r)); d.Allowed && d.Rule.Kind == r.Kind && r.Source == policy.FromAllow {
					s.say().Printf("it can still %s, because %s (%s)", w.describe([]policy.Rule{r}), d.Reason, d.Rule.Source)
				}
			}
			return nil
		}),
	}
	o.add(cmd)
	return cmd
}

func (w workspace) logChange(r *session.Record, event auditlog.Event, rules []policy.Rule) {
	auditlog.In(w.StateDir()).Append(r.ID(), auditlog.Entry{Event: event, Source: auditlog.ND7, Needs: auditlog.Needs(rules...)})
}

// describe says what rules allow, as in "write ~/data and connect to 5432".
func (w workspace) describe(rules []policy.Rule) string {
	verbs := map[policy.Kind]string{policy.Write: "write", policy.Read: "read", policy.Connect: "connect to", policy.Host: "reach", policy.Exec: "run", policy.Listen: "be reached on port"}
	var parts []string
	for _, r := range rules {
		if _, fromPreset := r.Source.Preset(); fromPreset {
			parts = append(parts, "use the "+string(r.Source))
		} else {
			parts = append(parts, verbs[r.Kind]+" "+ui.Tilde(r.Target(), w.Home))
		}
	}
	return strings.Join(slices.Compact(parts), " and ")
}
