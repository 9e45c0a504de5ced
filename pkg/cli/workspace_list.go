package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
)

type workspaceListOptions struct {
	workspaceFlags
	all, asJSON bool
}

func newWorkspaceList(s Streams) *cobra.Command {
	var o workspaceListOptions
	cmd := &cobra.Command{Use: "list", Short: "List the project's workspaces, with the work that has not been applied", Args: cobra.NoArgs, RunE: s.outside(codeFailed, o.run)}
	o.add(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "list those of every project")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

// workspaceReport is an entry of `nd7 workspace list --json`.
type workspaceReport struct {
	Name     string    `json:"name"`
	Project  string    `json:"project"`
	Path     string    `json:"path"`
	Created  time.Time `json:"created"`
	Sessions []int     `json:"sessions"`
	// Unapplied is nil if Error says why it is not known.
	Unapplied *workspace.Work `json:"unapplied"`
	Error     string          `json:"error,omitempty"`
}

func (o *workspaceListOptions) run(w world, _ []string) error {
	// The workspaces that can be read are listed even if another cannot.
	records, unreadable := w.workspaces().List()
	others := len(records)
	if !o.all && !w.HoldsHome(o.dir(w)) {
		records = o.near(w, records)
	}
	others -= len(records)
	reports := []workspaceReport{}
	for _, r := range records {
		report := workspaceReport{Name: r.Name, Project: r.Origin, Path: r.Dir, Created: r.Created, Sessions: w.sessionsIn(r)}
		ws, err := w.workspaces().Open(r.Origin, r.Name)
		if err == nil {
			report.Unapplied, err = w.unapplied(ws)
			ws.Close()
		}
		if err != nil {
			report.Error = ui.AsNote(err).Text
		}
		reports = append(reports, report)
	}
	if o.asJSON {
		return cmp.Or(printJSON(w.Out, struct {
			Workspaces []workspaceReport `json:"workspaces"`
		}{reports}), unreadable)
	}
	if len(reports) == 0 && others == 0 {
		fmt.Fprintln(w.Out, "there is no workspace; `nd7 run --workspace NAME claude` makes one")
		return unreadable
	}
	table := ui.NewTable(w.Out, "NAME", "PROJECT", "CREATED", "RUNNING", "NOT APPLIED")
	for _, r := range reports {
		work := "unknown: " + r.Error
		if r.Unapplied != nil {
			work = cmp.Or(describeWork(*r.Unapplied), "nothing")
		}
		table.Row(r.Name, ui.Tilde(r.Project, w.Home), showTime(r.Created), cmp.Or(strings.Trim(fmt.Sprint(r.Sessions), "[]"), "no"), work)
	}
	err := table.Flush()
	if others > 0 {
		w.say().Printf("other projects have %s, which --all lists", ui.Count(others, "workspace"))
	}
	return cmp.Or(err, unreadable)
}

func (w world) unapplied(ws *workspace.Workspace) (*workspace.Work, error) {
	c, err := w.compare(ws)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	work, err := c.Unapplied()
	if err != nil {
		return nil, err
	}
	return &work, nil
}

// describeWork returns "" if there is none.
func describeWork(work workspace.Work) string {
	parts := []string{ui.Count(work.Commits, "commit"), ui.Count(work.Files, "changed file"), ui.Count(work.Ignored, "ignored file"), ui.Count(work.Others, "other item")}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "0 ") }), ", ")
}
