package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// statusReport is `nd7 status --json`.
type statusReport struct {
	Sessions []sessionStatus `json:"sessions"`
	Held     []heldStatus    `json:"held,omitempty"`
}

type heldStatus struct {
	Path     string    `json:"path"`
	Project  string    `json:"project"`
	Time     time.Time `json:"time"`
	InEffect bool      `json:"in_effect"`
}

type sessionStatus struct {
	PID     int            `json:"pid"`
	Name    string         `json:"name,omitempty"`
	Began   time.Time      `json:"began"`
	Project string         `json:"project"`
	Program []string       `json:"program"`
	Network policy.Network `json:"network"`
	Reduced bool           `json:"reduced"`
	Agent   string         `json:"agent,omitempty"`
	Routed  bool           `json:"routed"`
	Grants  []policy.Rule  `json:"grants"`
	// Workspace is the copy of Project in which the session works, if it has one.
	Workspace *policy.Workspace `json:"workspace,omitempty"`
	// Variables are the withheld ones that a restart has given the agent.
	Variables []string           `json:"variables,omitempty"`
	Requests  []approval.Request `json:"requests,omitempty"`
}

func newStatus(s Streams) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "status", Short: "List the running sessions, their live grants, their pending requests and the held changes", Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, func(w world, _ []string) error {
			// The sessions that can be read are listed even if another cannot.
			records, unreadable := w.Store.List()
			changes, damaged := w.heldStore().List(held.Any)
			if asJSON {
				return cmp.Or(printJSON(w.Out, w.statusReport(records, changes)), unreadable, damaged)
			}
			if len(records) > 0 || unreadable == nil {
				w.printSessions(records)
			}
			w.printHeld(changes)
			return cmp.Or(unreadable, damaged)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (w world) statusReport(records []*session.Record, changes []held.Entry) statusReport {
	report := statusReport{Sessions: []sessionStatus{}}
	for _, r := range records {
		report.Sessions = append(report.Sessions, sessionStatus{
			PID: r.PID, Name: r.Name, Began: r.Began, Project: r.Policy.Workspace.InOrigin(r.Policy.Project), Program: r.Program, Network: r.Policy.Network,
			Reduced: r.Policy.Reduced, Agent: r.Agent, Routed: r.Routed, Grants: r.Policy.Grants,
			Workspace: r.Policy.Workspace, Variables: r.Released, Requests: w.controller(r).Requests().List(),
		})
	}
	for _, e := range changes {
		report.Held = append(report.Held, heldStatus{e.Path, e.Project, e.Time, e.InEffect})
	}
	return report
}

func (w world) printSessions(records []*session.Record) {
	if len(records) == 0 {
		fmt.Fprintln(w.Out, "no session is running")
	}
	for _, r := range records {
		fmt.Fprintln(w.Out, ui.Escape(fmt.Sprintf("%s since %s: %.80s", w.title(r), r.Began.Local().Format(time.DateTime), shellword.Join(r.Program...))))
		if r.Policy.Reduced {
			fmt.Fprintln(w.Out, "  reduced: it has weaker isolation")
		}
		if len(r.Policy.Grants)+len(r.Released) == 0 {
			fmt.Fprintln(w.Out, "  no live grants")
		}
		for _, g := range r.Policy.Grants {
			line := fmt.Sprintf("  %s %s", g.Kind, ui.Tilde(g.Target(), w.Home))
			if g.Source != policy.FromAllow {
				line += fmt.Sprintf(" (%s)", g.Source)
			}
			if slices.Contains(r.Policy.FloorGrants, g) || (g.Path != "" && r.Policy.SessionWide(g)) {
				line += ", also for the agent's own tools"
			}
			fmt.Fprintln(w.Out, ui.Escape(line))
		}
		for _, name := range r.Released {
			fmt.Fprintln(w.Out, ui.Escape("  env "+name))
		}
		requests := w.controller(r).Requests().List()
		for _, request := range requests {
			fmt.Fprintln(w.Out, ui.Escape("  pending: "+cmp.Or(request.Subject(), shellword.Join(request.Flags()...))))
		}
		if len(requests) > 0 {
			fmt.Fprintf(w.Out, "  to answer, run: nd7 approve --session %d\n", r.PID)
		}
	}
}
