package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

type policyOptions struct {
	policyFlags
	session sessionFlag
	floor   bool
	format  string
}

// policyReport is `nd7 policy --format json`.
type policyReport struct {
	Profile   policy.Profile `json:"profile"`
	System    policy.System  `json:"system"`
	Project   string         `json:"project"`
	Network   policy.Network `json:"network"`
	Exit      string         `json:"exit,omitempty"`
	LimitExec bool           `json:"limit_exec"`
	Reduced   bool           `json:"reduced"`
	Rules     []policy.Rule  `json:"rules"`
}

func newPolicy(s Streams) *cobra.Command {
	var o policyOptions
	cmd := &cobra.Command{
		Use:   "policy [flags]",
		Short: "Print a session's rules, and where each came from",
		Long: `Print the per-command policy of a running session. With none running, or with any of
nd7 run's flags, print that of the session that nd7 run would start here.`,
		Args: cobra.NoArgs,
		RunE: action(codeFailed, func(*cobra.Command, []string) error { return o.run(s) }),
	}
	o.add(cmd.Flags())
	o.session.add(cmd.Flags())
	cmd.Flags().BoolVar(&o.floor, "floor", false, "print the floor, which confines Write, Edit and MCP servers")
	cmd.Flags().StringVar(&o.format, "format", "text", "text, json, or sbpl for the macOS profile")
	return cmd
}

func (o *policyOptions) run(s Streams) error {
	if !slices.Contains([]string{"text", "json", "sbpl"}, o.format) {
		return usagef("unknown format %q: use text, json or sbpl", o.format)
	}
	w, err := outside("policy")
	if err != nil {
		return err
	}
	if o.format == "sbpl" {
		w.System = policy.Darwin
	}
	p, _, err := w.policy(s, o.session, &o.policyFlags)
	if err != nil {
		return err
	}
	report := policyReport{policy.Command, p.System, p.Project, p.Network, "", p.LimitExec, p.Reduced, nil}
	if o.floor {
		report.Profile, report.Exit = policy.Floor, p.Exit
	}
	report.Rules = p.InForce(report.Profile)
	switch o.format {
	case "json":
		return printJSON(s.Out, report)
	case "sbpl":
		profile, err := seatbelt.Render(p, report.Profile, "")
		if err == nil {
			_, err = io.WriteString(s.Out, profile)
		}
		return err
	default:
		return w.printPolicy(s.Out, report)
	}
}

// policy returns the chosen session's policy and pid, or else, with pid 0, that
// of the session that nd7 run would start here.
func (w workspace) policy(s Streams, chosen sessionFlag, flags *policyFlags) (*policy.Policy, int, error) {
	if typed := flags.typed(); len(typed) > 0 && chosen.given() {
		return nil, 0, usagef("--session names a running session, so it does not go with %s", typed[0])
	} else if len(typed) == 0 {
		if r, err := w.choose(chosen); err == nil {
			p, err := compile.Translate(w.Machine, r.Policy)
			return p, r.PID, err
		} else if !errors.Is(err, errNoSession) {
			return nil, 0, err
		}
	}
	p, err := w.fresh(s, flags)
	return p, 0, err
}

// fresh returns the policy of the session that nd7 run would start here.
func (w workspace) fresh(s Streams, flags *policyFlags) (*policy.Policy, error) {
	plan, err := flags.plan(w.Machine)
	if err != nil {
		return nil, err
	}
	result, err := compile.Build(w.Machine, plan.Options)
	if err != nil {
		return nil, err
	}
	s.say().Print(result.Warnings...)
	return &result.Policy, nil
}

func (w workspace) printPolicy(out io.Writer, report policyReport) error {
	order := []policy.Kind{
		policy.Write, policy.Private, policy.Protect, policy.Freeze, policy.Hide, policy.Seal, policy.Read,
		policy.Exec, policy.Host, policy.Connect, policy.Listen, policy.Service, policy.Feature,
	}
	slices.SortStableFunc(report.Rules, func(a, b policy.Rule) int {
		return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind))
	})
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(kind, target string, source policy.Source) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", kind, ui.Escape(ui.Tilde(target, w.Home)), source)
	}
	row("RULE", "TARGET", "FROM")
	row("read", "all that is not hidden or sealed", policy.FromCore)
	row("network", string(report.Network), "")
	if report.Reduced {
		row("reduced", "no namespaces, so protect does not hold inside write", "")
	}
	if report.Exit != "" {
		row("exit", report.Exit, policy.FromCore)
	}
	for _, r := range report.Rules {
		row(string(r.Kind), r.Target(), r.Source)
	}
	return table.Flush()
}
