package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// grantOptions are what allow and revoke share.
type grantOptions struct {
	flags         grantFlags
	session       sessionFlag
	grants        []grant.Grant
	restart, save bool
	// global is save, for every project.
	global bool
}

// savedFor returns the part of the config file that the flags mean.
func (o *grantOptions) savedFor(project string) string {
	if o.global {
		return config.EveryProject
	}
	return project
}

func (o *grantOptions) add(cmd *cobra.Command) {
	o.flags = addGrantFlags(cmd.Flags(), true)
	o.session.add(cmd.Flags())
}

// collect takes the grants from the flags. A bare path is one to write.
func (o *grantOptions) collect(command string, paths []string) error {
	o.save = o.save || o.global
	o.grants = append(o.flags.grants(), grant.Of(grant.Write, paths...)...)
	if len(o.grants) == 0 && (!o.restart || o.save || command != "allow") {
		return usagef("name something to %s, such as a directory; see `nd7 %[1]s --help`", command)
	}
	return nil
}

func (o *grantOptions) controller(w world, r *session.Record) control.Controller {
	c := w.controller(r)
	c.Restart = o.restart
	return c
}

type allowOptions struct {
	grantOptions
	create bool
}

func newAllow(s Streams) *cobra.Command {
	var o allowOptions
	cmd := &cobra.Command{
		Use:   "allow [PATH...] [flags]",
		Short: "Widen a running session",
		Long: `Widen a running session. A bare PATH means --write PATH.
Inside the session, as with !nd7 allow, it only asks: you answer at nd7's prompt.

A path reaches the agent's shell commands, from the next one on. A host reaches the
whole session at once, and on Linux so do a port and a path to read. Write, Edit and MCP servers
get any other path, and the agent gets a variable, only with --restart, which resumes the conversation.
With no grant, --restart gives them all the live grants.`,
		Example: "  nd7 allow ~/data\n  nd7 allow --create ~/out\n  nd7 allow --connect 5432\n  nd7 allow --restart ~/src/lib",
		RunE: action(codeFailed, func(cmd *cobra.Command, args []string) error {
			if err := o.collect("allow", args); err != nil {
				return err
			}
			if nd7exec.Inside() {
				return o.request(s, cmd)
			}
			return s.outside(codeFailed, o.run)(cmd, args)
		}),
	}
	o.add(cmd)
	cmd.Flags().BoolVar(&o.create, "create", false, "make a directory that does not exist yet")
	cmd.Flags().BoolVar(&o.restart, "restart", false, "restart the agent, so that its own tools get the grants too")
	cmd.Flags().BoolVar(&o.save, "save", false, "also add the grants to this project's entry in the config file")
	cmd.Flags().BoolVar(&o.global, "global", false, "like --save, but for every project")
	return cmd
}

func (o *allowOptions) run(w world, _ []string) error {
	chosen, err := w.choose(o.session)
	if o.save && errors.Is(err, errNoSession) {
		return o.saveOnly(w)
	}
	if err != nil {
		return err
	}
	w = w.of(&chosen.Policy)
	controller := o.controller(w, chosen)
	controller.Save, controller.Global = o.save, o.global
	var change control.Change
	err = o.withDirectories(w, &chosen.Policy, func() (err error) {
		change, err = controller.Allow(o.grants)
		return err
	})
	if err != nil {
		return err
	}
	w.reportGrant(change, o.restart)
	if o.save {
		w.reportSaved(o.savedFor(change.Record.Policy.Project), change.Grants())
	}
	return nil
}

func (w world) reportGrant(change control.Change, restarted bool) {
	if len(change.Grants()) > 0 {
		w.say().Printf("%s can now %s", w.title(change.Record), w.describe(change.Grants()))
	}
	for _, rule := range change.Rules {
		if urls := control.URLs(change.Record, rule); urls != nil && control.MovedPorts(change.Record, []policy.Rule{rule}) == nil {
			w.say().Printf("its server on port %d is at %s", rule.Port, urls[0])
		}
	}
	if restarted {
		w.say().Printf("%s", restartNote(change.Record))
	} else if grant.CommandsOnly(&change.Record.Policy, change.Rules) {
		w.say().Printf("%s", liveGrantReach(change.Record))
	}
	w.say().Print(change.Messages...)
}

func restartNote(r *session.Record) string {
	return control.AgentTitle(r) + " restarts and resumes its conversation; its commands, subagents and MCP servers stop"
}

// request asks for the grants from inside the session. Only the user's answer can give them.
func (o *allowOptions) request(s Streams, cmd *cobra.Command) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	response, err := channel.CallWithin[agent.Response](agent.HookTimeout, hookSocket(), agent.Request{Event: agent.Allow, Dir: dir, Grants: o.grants, Create: o.create, Restart: o.restart})
	switch {
	case err != nil || response.User == "":
		return insideError(cmd)
	case !response.Granted:
		return errors.New(response.User)
	}
	s.say().Printf("%s", response.User)
	return nil
}

// liveGrantReach says which of a session's processes get a live grant that the proxy does not serve.
func liveGrantReach(r *session.Record) string {
	if r.Routed && r.Restartable {
		return "this reaches Bash from its next command on, but not Write, Edit or MCP servers; for those, add --restart"
	}
	if r.Routed {
		return "this reaches Bash from its next command on, but not Write, Edit or MCP servers"
	}
	return "this reaches only commands that the session starts with `nd7-exec -c`, and not its program; for that, start the session again with the grant"
}

// saveOnly checks the grants against the session that would start here, and saves them.
func (o *allowOptions) saveOnly(w world) error {
	in := w
	if o.global { // The working directory may be one that cannot be a project, such as the home directory.
		empty, err := os.MkdirTemp("", "nd7-project")
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(empty) }()
		in.Dir = w.Real(empty)
	}
	p, err := in.newPolicy(new(policyFlags))
	if err != nil {
		return err
	}
	w = w.of(p)
	return o.withDirectories(w, p, func() error {
		result, rules, err := compile.Grant(w.Machine, *p, compile.Layer{Source: policy.FromAllow, Grants: o.grants})
		if err != nil {
			return err
		}
		w.say().Print(append(result.Notes, result.Warnings...)...)
		grants := append(grant.FromRules(rules...), grant.Of(grant.Env, grant.Values(o.grants, grant.Env)...)...)
		if err := config.Save(w.Machine, o.savedFor(p.Project), config.Addition{Grants: grants}); err != nil {
			return fmt.Errorf("not saved: %w", err)
		}
		w.reportSaved(o.savedFor(p.Project), grants)
		return nil
	})
}

// withDirectories calls apply after making the directories of --create, and removes them again if it fails.
func (o *allowOptions) withDirectories(w world, p *policy.Policy, apply func() error) (err error) {
	var created compile.Created
	if o.create {
		created, err = compile.Create(w.Machine, *p, compile.Layer{Grants: o.grants})
	}
	if err == nil {
		err = apply()
	}
	if err != nil {
		created.Remove()
	}
	if missing, ok := errors.AsType[compile.MissingError](err); ok && missing.Write {
		return ui.Notef("%v; --create makes a directory to write", missing)
	}
	return err
}

func (w world) reportSaved(project string, grants []grant.Grant) {
	project, grants = w.Workspace.InOrigin(project), grant.InOrigin(w.Workspace, grants)
	w.say().Printf("saved in %s: later sessions in %s can %s", ui.Tilde(config.Path(w.Machine), w.Home), config.Title(project, w.Home), w.describe(grants))
}

// describe says what grants allow, as in "write ~/data and connect to 5432".
func (w world) describe(grants []grant.Grant) string {
	var parts []string
	for _, g := range grants {
		parts = append(parts, g.Kind.Spec().Verb+" "+ui.Tilde(g.Value, w.Home))
	}
	return strings.Join(slices.Compact(parts), " and ")
}
