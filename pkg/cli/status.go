package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/digest"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/sys/usage"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// statusReport is `nd7 status --json`.
type statusReport struct {
	Sessions []sessionStatus `json:"sessions"`
	Held     []heldStatus    `json:"held,omitempty"`
	// Past has the sessions that have ended, the latest first. It needs --all.
	Past []digest.Session `json:"past,omitempty"`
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
	// These are the rules and the variables that the user gave it at its start, and the default presets that it lacks.
	StartGrants    []policy.Rule `json:"start_grants,omitempty"`
	StartVariables []string      `json:"start_variables,omitempty"`
	Without        []string      `json:"without,omitempty"`
	// Ports has, for each port on the machine that leads into it, the port inside.
	Ports  map[uint16]uint16 `json:"ports,omitempty"`
	Limits session.Limits    `json:"limits,omitzero"`
	Use    usage.Total       `json:"use"`
}

func newStatus(s Streams) *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use: "status", Short: "List the running sessions with their use, grants and pending requests, and the held changes", Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, func(w world, _ []string) error {
			// The sessions that can be read are listed even if another cannot.
			records, unreadable := w.Store.List()
			changes, damaged := w.heldStore().List(held.Any)
			var past []digest.Session
			var unlisted error
			if all {
				past, unlisted = w.pastSessions()
			}
			if asJSON {
				report := w.statusReport(records, changes)
				report.Past = past
				return cmp.Or(printJSON(w.Out, report), unreadable, damaged, unlisted)
			}
			if len(records) > 0 || unreadable == nil {
				w.printSessions(records)
			}
			w.printHeld(changes)
			return cmp.Or(w.printPast(past), unreadable, damaged, unlisted)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&all, "all", false, "also list the sessions that have ended, with their outcomes")
	return cmd
}

func (w world) statusReport(records []*session.Record, changes []held.Entry) statusReport {
	report := statusReport{Sessions: []sessionStatus{}}
	for _, r := range records {
		report.Sessions = append(report.Sessions, sessionStatus{
			PID: r.PID, Name: r.Name, Began: r.Began, Project: r.Policy.Workspace.InOrigin(r.Policy.Project), Program: r.Program, Network: r.Policy.Network,
			Reduced: r.Policy.Reduced, Agent: r.Agent, Routed: r.Routed, Grants: r.Policy.Grants,
			Workspace: r.Policy.Workspace, Variables: r.Released, Requests: w.controller(r).Requests().List(),
			StartGrants: startGrants(r), StartVariables: r.Kept, Without: leftOut(r), Ports: r.Ports, Limits: r.Limits, Use: useOf(r),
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
		fmt.Fprintln(w.Out, ui.Escape("  use: "+describeUse(useOf(r), time.Since(r.Began))))
		if limits := run.DescribeLimits(r.Limits); limits != nil {
			fmt.Fprintln(w.Out, "  limits: "+strings.Join(limits, ", "))
		}
		for _, line := range w.describeStart(r) {
			fmt.Fprintln(w.Out, ui.Escape(line+", from the start"))
		}
		if len(r.Policy.Grants)+len(r.Released) == 0 {
			fmt.Fprintln(w.Out, "  no live grants")
		}
		for _, g := range r.Policy.Grants {
			line := w.describeRule(r, g)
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

func (w world) describeRule(r *session.Record, g policy.Rule) string {
	line := fmt.Sprintf("  %s %s", g.Kind, ui.Tilde(g.Target(), w.Home))
	if g.Source != policy.FromAllow {
		line += fmt.Sprintf(" (%s)", g.Source)
	}
	if urls := control.URLs(r, g); urls != nil {
		line += ", at " + strings.Join(urls, " and ")
	}
	return line
}

// describeStart has a line for each way in which the user has widened a session at its start.
func (w world) describeStart(r *session.Record) (lines []string) {
	if r.Policy.Network == policy.NetworkHTTPS {
		lines = append(lines, "  network https")
	}
	if without := leftOut(r); without != nil {
		lines = append(lines, "  without "+strings.Join(without, ", "))
	}
	for _, g := range startGrants(r) {
		lines = append(lines, w.describeRule(r, g))
	}
	for _, name := range r.Kept {
		lines = append(lines, "  env "+name)
	}
	return lines
}

// leftOut returns the default presets that a session lacks, but for those of agents, of which it has only its own.
func leftOut(r *session.Record) (names []string) {
	for _, p := range preset.Defaults().Presets() {
		if p.Finds != preset.Agent && !slices.Contains(r.Policy.Presets, p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// startGrants returns the rules that widen a session because the user has named them, their secret or their preset.
func startGrants(r *session.Record) []policy.Rule {
	return slices.DeleteFunc(slices.Clone(r.Policy.Rules), func(rule policy.Rule) bool {
		name, _ := rule.Source.Preset()
		p, _ := preset.Get(name) // Another source gives nothing away.
		return !rule.Widens() || (!rule.Source.IsUsers() && rule.Kind != policy.Secret && p.Gives == "")
	})
}

// useOf measures a session's processes now, with nd7's own.
func useOf(r *session.Record) usage.Total { return usage.Of(proc.JobOf(r.PID)) }

func describeUse(use usage.Total, age time.Duration) string {
	return fmt.Sprintf("%s of memory in %d processes, of which %s has %s; %s of CPU time in %s",
		humanize.IBytes(uint64(use.Memory)), use.Processes, use.Largest.Name, humanize.IBytes(uint64(use.Largest.Memory)), ui.Duration(use.CPU), ui.Duration(age))
}

// pastSessions returns those that have left a log. It lists the others even if one cannot be read.
func (w world) pastSessions() (past []digest.Session, err error) {
	logs, err := auditlog.In(w.StateDir()).List()
	for _, l := range logs {
		start, end, unreadable := auditlog.Ends(l.Path)
		if unreadable != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", l.Path, unreadable))
		} else if s := w.loggedSession(l.Path, start, end); s.PID != 0 && s.Outcome != digest.Running {
			past = append(past, s)
		}
	}
	slices.SortStableFunc(past, func(a, b digest.Session) int { return b.Began.Compare(a.Began) })
	return past, err
}

func (w world) printPast(past []digest.Session) error {
	if len(past) == 0 {
		return nil
	}
	fmt.Fprintln(w.Out)
	table := ui.NewTable(w.Out, "SESSION", "BEGAN", "TOOK", "OUTCOME", "PROGRAM", "PROJECT")
	for _, s := range past {
		took, outcome := "", s.Result()
		if s.Code != nil {
			took = ui.Duration(s.Ended.Sub(s.Began))
		}
		if s.Refusals > 0 {
			outcome += fmt.Sprintf(", %d refused or held", s.Refusals)
		}
		table.Row(strings.TrimSpace(strconv.Itoa(s.PID)+" "+s.Name), s.Began.Local().Format(time.DateTime), took, outcome, s.Program, ui.Tilde(s.Project, w.Home))
	}
	return table.Flush()
}
