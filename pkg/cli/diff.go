package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type diffOptions struct {
	historyFlags
	patch, asJSON bool
	since         number
}

func newDiff(s Streams) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff [flags]",
		Short: "Show what the running or latest session has changed",
		Long: `List the files that the running or latest session has added, changed and deleted, ignored ones included.
Changes in git directories are only counted. A change that the session did not make, or may not have made, is marked.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	o.add(cmd.Flags())
	cmd.Flags().BoolVarP(&o.patch, "patch", "p", false, "show the lines too, as git does")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	cmd.Flags().Var(&o.since, "since", "compare with checkpoint `N`, in place of the session's start")
	return cmd
}

// diffReport is `nd7 diff --json`.
type diffReport struct {
	Project string `json:"project"`
	Session int    `json:"session"`
	Since   int    `json:"since"`
	// Until is 0 for the present state.
	Until   int               `json:"until,omitempty"`
	Counts  checkpoint.Counts `json:"counts"`
	Changes []changeReport    `json:"changes"`
}

// pathReport is a changed path.
type pathReport struct {
	Path string `json:"path"`
	// PathBytes is set only for a name that is not UTF-8, which JSON cannot hold.
	PathBytes []byte         `json:"path_base64,omitempty"`
	Change    checkpoint.How `json:"change"`
	// Skipped is why one of the two versions is not held.
	Skipped string `json:"skipped,omitempty"`
}

type changeReport struct {
	pathReport
	// By is who has changed it, in the order of their first changes.
	By    []checkpoint.Owner `json:"by"`
	Patch string             `json:"patch,omitempty"`
}

func (o *diffOptions) run(w world, _ []string) error {
	h, err := o.open(w)
	if err != nil {
		return err
	}
	defer h.store.Close()
	session, since, err := h.choose(int(o.since))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w.Out)
	changes := []changeReport{}
	var failure error
	report, err := h.diff(session, since, func(c checkpoint.Change, change changeReport) {
		if o.patch {
			patch, err := h.store.Patch(c, change.Path)
			change.Patch, failure = patch, cmp.Or(failure, err)
		}
		switch {
		case o.asJSON:
			changes = append(changes, change)
		case o.patch:
			fmt.Fprint(out, w.showLines(change.Patch))
		default:
			fmt.Fprintln(out, ui.Escape(strings.TrimSuffix(fmt.Sprintf("%-8s %s (%s)", change.Change, change.Path, change.remarks()), " ()")))
		}
	})
	if err := cmp.Or(out.Flush(), err, failure); err != nil {
		return err
	}
	report.Changes = changes
	if o.asJSON {
		return printJSON(w.Out, report)
	}
	w.say().Printf("since checkpoint %d of session %d: %s", since.Number, since.PID, series.DescribeCounts(report.Counts))
	return nil
}

// diff calls each for the files that have changed from a checkpoint to the session's end, or to the present. The report that it returns only counts them.
func (h *history) diff(session checkpoint.Session, since *checkpoint.Checkpoint, each func(checkpoint.Change, changeReport)) (report diffReport, err error) {
	until := session.End()
	if until == nil || until.Number <= since.Number {
		until, err = h.present(session, since)
		if err != nil {
			return report, err
		}
	}
	owners, err := h.store.Owners(h.Review(session), since, until)
	if err != nil {
		return report, err
	}
	report = diffReport{Project: h.project, Session: since.PID, Since: since.Number, Until: until.Number}
	err = h.store.Compare(session.Widen(since, until), until, func(c checkpoint.Change) {
		if h.store.Count(&report.Counts, c) {
			each(c, changeReport{pathReport: reportPath(h.name(c), c), By: append([]checkpoint.Owner{}, owners[c.Path]...)})
		}
	})
	return report, err
}

// remarks has none for a change that is held, and is the session's alone.
func (c changeReport) remarks() string {
	var owners []string
	for _, owner := range c.By {
		if owner == checkpoint.Uncertain {
			owners = append(owners, "uncertain")
		} else if owner != checkpoint.BySession || len(c.By) > 1 {
			owners = append(owners, ownerWords[owner])
		}
	}
	return strings.Trim(strings.Join(owners, " and ")+"; "+c.Skipped, "; ")
}

// showLines escapes text for a terminal, and leaves it whole for a program.
func (s Streams) showLines(text string) string {
	if file, isFile := s.Out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return ui.EscapeLines(text)
	}
	return text
}

func reportPath(name string, c checkpoint.Change) pathReport {
	report := pathReport{Path: name, Change: c.How()}
	if !utf8.ValidString(report.Path) {
		report.PathBytes = []byte(report.Path)
	}
	for _, e := range []*checkpoint.Entry{c.New, c.Old} {
		if e != nil && e.Skipped != checkpoint.Held {
			report.Skipped = e.Skipped.String()
		}
	}
	return report
}
