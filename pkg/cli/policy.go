package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
	"github.com/nd7-dev/nd7/pkg/session"
)

type policyOptions struct {
	policyFlags
	session    sessionFlag
	floor, all bool
	format     string
}

// policyReport is `nd7 policy --format json`.
type policyReport struct {
	Profile   policy.Profile    `json:"profile"`
	System    policy.System     `json:"system"`
	Project   string            `json:"project"`
	Workspace *policy.Workspace `json:"workspace,omitempty"`
	Network   policy.Network    `json:"network"`
	Exit      string            `json:"exit,omitempty"`
	LimitExec bool              `json:"limit_exec"`
	Reduced   bool              `json:"reduced"`
	Rules     []policy.Rule     `json:"rules"`
	// NotEnforced is what the back end cannot enforce on this kernel.
	NotEnforced []string `json:"not_enforced,omitempty"`
	// Managed is nil without a managed policy.
	Managed *managedReport `json:"managed,omitempty"`
}

type managedReport struct {
	Path     string                  `json:"path"`
	Values   map[string]string       `json:"values"`
	Allow    map[grant.Kind][]string `json:"allow"`
	Projects []string                `json:"projects,omitempty"`
}

func newPolicy(s Streams) *cobra.Command {
	var o policyOptions
	cmd := &cobra.Command{
		Use:   "policy [flags]",
		Short: "Print a session's rules, and where each came from",
		Long: `Print the rules for a running session's shell commands. With none running here, or with any of
nd7 run's flags, print those of the session that nd7 run would start here.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	o.add(cmd)
	o.session.add(cmd.Flags())
	cmd.Flags().BoolVar(&o.floor, "floor", false, "print the rules for the program itself, which also confine Write, Edit and MCP servers")
	cmd.Flags().BoolVar(&o.all, "all", false, "list each path of each preset")
	cmd.Flags().StringVar(&o.format, "format", "text", "text, json, or sbpl for the macOS profile")
	return cmd
}

func (o *policyOptions) run(w world, _ []string) error {
	if !slices.Contains([]string{"text", "json", "sbpl"}, o.format) {
		return usagef("unknown format %q: use text, json or sbpl", o.format)
	}
	if o.format == "sbpl" {
		w.System = policy.Darwin
	}
	p, _, err := w.policy(o.session, &o.policyFlags)
	if err != nil {
		return err
	}
	report := policyReport{
		Profile: policy.Command, System: p.System, Project: p.Project, Workspace: p.Workspace, Network: p.Network,
		LimitExec: p.LimitExec, Reduced: p.Reduced, NotEnforced: backend.For(p).Limits(),
	}
	managed, err := w.ManagedPolicy()
	if err != nil {
		return err
	}
	if managed != nil {
		report.Managed = &managedReport{managed.Path, managed.Values, managed.Allow, managed.Projects}
	}
	if o.floor {
		report.Profile = policy.Floor
		report.Exit = p.Exit
	}
	report.Rules = p.InForce(report.Profile)
	switch o.format {
	case "json":
		return printJSON(w.Out, report)
	case "sbpl":
		profile, err := seatbelt.Render(p, report.Profile, "")
		if err == nil {
			_, err = io.WriteString(w.Out, profile)
		}
		return err
	default:
		err := w.printPolicy(w.Out, report, o.all)
		printManaged(w.Out, managed)
		return err
	}
}

// printManaged lists what the table of rules does not show of a managed policy, which may be nil.
func printManaged(out io.Writer, managed *compile.Managed) {
	if managed == nil {
		return
	}
	fmt.Fprintf(out, "\nYour administrator's %s binds the session:\n", managed.Path)
	for _, v := range config.Bounds(managed) {
		fmt.Fprintln(out, ui.Escape("  "+v.Key+": "+v.Text))
	}
}

// policy returns the chosen session's policy and record, or else, with no record, the policy
// of the session that nd7 run would start here.
func (w world) policy(chosen sessionFlag, flags *policyFlags) (*policy.Policy, *session.Record, error) {
	if typed := flags.typed(); len(typed) > 0 && chosen.given() {
		return nil, nil, usagef("--session names a running session, so it does not go with %s", typed[0])
	} else if len(typed) == 0 {
		if r, err := w.choose(chosen); err == nil {
			p, err := compile.Translate(w.Machine, r.Policy)
			return p, r, err
		} else if !errors.Is(err, errNoSession) {
			return nil, nil, err
		} else if elsewhere, ok := errors.AsType[elsewhereError](err); ok {
			w.say().Print(elsewhere.Note)
		}
	}
	p, err := w.newPolicy(flags)
	return p, nil, err
}

// newPolicy returns the policy of the session that nd7 run would start here.
func (w world) newPolicy(flags *policyFlags) (*policy.Policy, error) {
	settings, err := w.settingsFor(flags)
	if err != nil {
		return nil, err
	}
	w.say().Print(settings.Warnings...)
	if name := flags.workspace.String(); name != "" {
		in, err := w.workspaces().Open(w.workspaces().OriginOf(w.Real(cmp.Or(flags.project.String(), w.Dir))), name)
		if err != nil {
			return nil, err
		}
		defer in.Close()
		if err := w.moveInto(in, settings.Reduced); err != nil {
			return nil, err
		}
	}
	options := flags.options(settings)
	if named := flags.agent.Spec; named != nil {
		options.Agent, err = named.Prepare(w.AgentHost(), []string{named.Name}, settings.Agent(named))
		if err != nil {
			return nil, err
		}
	}
	result, err := compile.Build(w.Machine, options)
	if err != nil {
		return nil, err
	}
	w.say().Print(result.Warnings...)
	return &result.Policy, nil
}

// ruleOrder is the order of the kinds in the table.
var ruleOrder = []policy.Kind{
	policy.Write, policy.Private, policy.Protect, policy.Freeze, policy.Hide, policy.Seal, policy.Close, policy.Show, policy.Read,
	policy.Exec, policy.Host, policy.Connect, policy.Listen, policy.Service, policy.Feature,
}

// printPolicy folds a preset's rules of one kind into one row, unless all is true.
func (w world) printPolicy(out io.Writer, report policyReport, all bool) error {
	slices.SortStableFunc(report.Rules, func(a, b policy.Rule) int {
		return cmp.Compare(slices.Index(ruleOrder, a.Kind), slices.Index(ruleOrder, b.Kind))
	})
	table := ui.NewTable(out, "RULE", "TARGET", "FROM")
	readable := "all that is not hidden or sealed"
	if slices.ContainsFunc(report.Rules, func(r policy.Rule) bool { return r.Kind == policy.Close }) {
		readable = "all that is not closed, hidden or sealed"
	}
	table.Row("read", readable, string(policy.FromCore))
	table.Row("network", string(report.Network), "")
	if report.Exit != "" {
		table.Row("exit", ui.Tilde(report.Exit, w.Home), string(policy.FromCore))
	}
	type group struct {
		kind   policy.Kind
		source policy.Source
	}
	sizes := map[group]int{}
	for _, r := range report.Rules {
		sizes[group{r.Kind, r.Source}]++
	}
	folded := map[group]bool{}
	for _, r := range report.Rules {
		g := group{r.Kind, r.Source}
		if folded[g] {
			continue
		}
		target := ui.Tilde(r.Target(), w.Home)
		if r.Layered {
			target += " (layered)"
		}
		if _, fromPreset := r.Source.Preset(); fromPreset && !all && sizes[g] > 1 {
			folded[g] = true
			target += fmt.Sprintf(" and %d more", sizes[g]-1)
		}
		table.Row(string(r.Kind), target, string(r.Source))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(folded) > 0 {
		fmt.Fprintln(out, "\nAdd --all to list each path of each preset.")
	}
	if len(report.NotEnforced) > 0 {
		fmt.Fprintln(out, "\nNot enforced on this kernel:\n  "+strings.Join(report.NotEnforced, "\n  "))
	}
	return nil
}
