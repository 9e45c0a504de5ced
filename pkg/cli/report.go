package cli

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/digest"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type reportOptions struct {
	session sessionFlag
	asJSON  bool
}

func newReport(s Streams) *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report [flags]",
		Short: "Sum a session up in Markdown, for a pull request",
		Long: `Print what this project's running session, or else its latest, has changed, run and reached, what
was refused or held, and what each secret did. The page has no file's content and no command's
output, and nd7 takes out each secret that it recognises.`,
		Example: "  nd7 report | gh pr comment --body-file -\n  nd7 report --session nightly --json",
		Args:    cobra.NoArgs,
		RunE:    s.outside(codeFailed, o.run),
	}
	o.session.add(cmd.Flags())
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *reportOptions) run(w world, _ []string) error {
	path, err := w.logOf(o.session)
	if err != nil {
		return err
	}
	start, end, err := auditlog.Ends(path)
	if err != nil {
		return err
	}
	logged := *cmp.Or(start.Session, new(auditlog.Session))
	clean := w.cleaner(logged)
	d, err := digest.Read(auditlog.Read(path, false), clean)
	if err != nil {
		return err
	}
	d.Session = w.loggedSession(path, start, end)
	d.Session.Project = ui.Tilde(d.Session.Project, w.Home)
	d.Changes, err = w.changesOf(auditlog.IDOf(path), logged.Project, clean)
	if err != nil {
		return err
	}
	if o.asJSON {
		return printJSON(w.Out, d)
	}
	_, err = io.WriteString(w.Out, d.Markdown())
	return err
}

// cleaner returns what makes a session's text fit to publish: without secrets, and with paths from the project or the home directory.
func (w world) cleaner(logged auditlog.Session) func(string) string {
	origin := logged.Workspace.InOrigin(logged.Project)
	conceal := w.Concealer(func() []string {
		files, _, _ := w.HiddenByDotenv(origin) // A search that is cut short leaves the other ways to recognise a secret.
		return files
	})
	shorten := strings.NewReplacer(logged.Project+"/", "", origin+"/", "", w.Home+"/", "~/")
	return func(text string) string { return shorten.Replace(redact.CommandLine(conceal(text))) }
}

// loggedSession returns the session of a log, with its outcome.
func (w world) loggedSession(path string, start, end auditlog.Entry) digest.Session {
	return digest.SessionOf(start, end, start.Session != nil && w.IsRunning(start.Session.PID, auditlog.IDOf(path)))
}

// changesOf returns nil for a session without checkpoints.
func (w world) changesOf(id, project string, clean func(string) string) (*digest.Changes, error) {
	if !w.Checkpoints().Has(project) {
		return nil, nil
	}
	h, err := (&historyFlags{project: text(project)}).open(w)
	if err != nil {
		return nil, err
	}
	defer h.store.Close()
	i := slices.IndexFunc(h.sessions, func(s checkpoint.Session) bool { return s[0].Session == id })
	if i < 0 {
		return nil, nil
	}
	changes := &digest.Changes{Files: []digest.File{}}
	report, err := h.diff(h.sessions[i], h.sessions[i][0], func(_ checkpoint.Change, c changeReport) {
		changes.Files = append(changes.Files, digest.File{Path: clean(c.Path), Change: string(c.Change), Remark: c.remarks()})
	})
	changes.Git = report.Counts.Git > 0
	return changes, err
}
