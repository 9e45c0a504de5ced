package cli

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
)

type workspaceDiffOptions struct {
	workspaceFlags
	patch, asJSON bool
}

func newWorkspaceDiff(s Streams) *cobra.Command {
	var o workspaceDiffOptions
	cmd := &cobra.Command{
		Use: "diff NAME [flags]", Short: "Show what a workspace has that the project lacks", Args: nameAnd(false),
		Long: `List the workspace's commits, and the files that it has added, changed and deleted, committed or not.
What has been applied is left out. A file that apply would leave is marked.`,
		RunE: s.outside(codeFailed, o.run),
	}
	o.add(cmd)
	cmd.Flags().BoolVarP(&o.patch, "patch", "p", false, "show the lines too, as git does, of the files that apply would bring")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

// workspaceDiffReport is `nd7 workspace diff --json`.
type workspaceDiffReport struct {
	Name    string         `json:"name"`
	Project string         `json:"project"`
	Commits []commitReport `json:"commits"`
	Changes []fileReport   `json:"changes"`
}

type commitReport struct {
	workspace.Commit
	// Repository is "." for the project's own.
	Repository string `json:"repository"`
}

type fileReport struct {
	pathReport
	// Left is why apply does not bring it.
	Left  string `json:"left,omitempty"`
	Patch string `json:"patch,omitempty"`
}

func (o *workspaceDiffOptions) run(w world, args []string) error {
	ws, err := o.open(w, args[0])
	if err != nil {
		return err
	}
	defer ws.Close()
	c, err := w.compare(ws)
	if err != nil {
		return err
	}
	defer c.Close()
	report := workspaceDiffReport{Name: ws.Name, Project: ws.Origin, Commits: []commitReport{}, Changes: []fileReport{}}
	for _, r := range c.Repositories {
		for _, commit := range r.Commits {
			report.Commits = append(report.Commits, commitReport{commit, r.Name})
		}
	}
	brought := 0
	for _, f := range c.Files {
		if !f.Pending() {
			continue
		}
		change := fileReport{pathReport: reportPath(f.Name, f.Change()), Left: f.Left.Why}
		if f.Left.Why == "" {
			brought++
		}
		if o.patch && f.Left.Why == "" {
			if change.Patch, err = c.Patch(f); err != nil {
				return err
			}
		}
		report.Changes = append(report.Changes, change)
	}
	if o.asJSON {
		return printJSON(w.Out, report)
	}
	left := append(workspace.Leaving(c.Files), c.History()...)
	if err := o.print(w, report, left); err != nil {
		return err
	}
	w.say().Printf("the workspace %s has %s and %s to apply, and %s that apply would leave", ws.Name,
		ui.Count(len(report.Commits), "commit"), ui.Count(brought, "changed file"), ui.Count(len(left), "path"))
	return nil
}

func (o *workspaceDiffOptions) print(w world, report workspaceDiffReport, left []workspace.Left) error {
	out := bufio.NewWriter(w.Out)
	// A patch stays one that git can apply.
	line := func(verb, text string) {
		if o.patch {
			w.say().Printf("%s %s", verb, text)
		} else {
			fmt.Fprintf(out, "%-8s %s\n", verb, ui.Escape(text))
		}
	}
	for _, c := range report.Commits {
		line("commit", describeCommit(c.Commit)+inRepository(c.Repository))
	}
	for _, c := range report.Changes {
		if o.patch {
			fmt.Fprint(out, w.showLines(c.Patch))
		} else if c.Left == "" {
			line(string(c.Change), c.Path)
		}
	}
	for _, l := range left {
		line("left", l.Name+": "+l.Why)
	}
	return out.Flush()
}

func describeCommit(c workspace.Commit) string {
	return fmt.Sprintf("%.10s %.100s", c.ID, strings.TrimSpace(c.Subject))
}

func inRepository(name string) string {
	if filepath.Clean(name) == "." {
		return ""
	}
	return " (in " + name + ")"
}
