package cli

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type checkpointsOptions struct {
	historyFlags
	prune, asJSON bool
}

func newCheckpoints(s Streams) *cobra.Command {
	var o checkpointsOptions
	cmd := &cobra.Command{
		Use:   "checkpoints [flags]",
		Short: "List the project's checkpoints",
		Long: `List the states of the project that nd7 undo can restore, with the command that came before each.
The session has reported that command, and could have made it up.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	o.add(cmd.Flags())
	cmd.Flags().BoolVar(&o.prune, "prune", false, "remove what is beyond the limits of age and size, and all that no checkpoint needs")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("prune", "json")
	cmd.MarkFlagsMutuallyExclusive("prune", "session")
	return cmd
}

// checkpointsReport is `nd7 checkpoints --json`.
type checkpointsReport struct {
	Project     string             `json:"project"`
	Size        int64              `json:"size"`
	Checkpoints []checkpointReport `json:"checkpoints"`
}

type checkpointReport struct {
	Number     int                 `json:"number"`
	Session    int                 `json:"session"`
	Name       string              `json:"name,omitempty"`
	Time       time.Time           `json:"time"`
	Occasion   checkpoint.Occasion `json:"occasion"`
	Command    string              `json:"command,omitempty"`
	Overlapped bool                `json:"overlapped,omitempty"`
	Files      int64               `json:"files"`
	Skipped    []checkpoint.Skip   `json:"skipped,omitempty"`
}

func (o *checkpointsOptions) run(w world, _ []string) error {
	if o.prune {
		return o.runPrune(w)
	}
	h, err := o.open(w)
	if err != nil {
		return err
	}
	defer h.store.Close()
	if o.asJSON {
		return printJSON(w.Out, h.report())
	}
	if len(h.sessions) == 0 {
		return noCheckpoints(h.world, h.project)
	}
	for _, session := range h.sessions {
		h.printSession(session)
	}
	fmt.Fprintln(w.Out, ui.Escape(fmt.Sprintf("the checkpoints of %s take %s of at most %s", ui.Tilde(h.project, h.Home), showSize(h.store.Size()), showSize(h.limits.Size))))
	return nil
}

func (o *checkpointsOptions) runPrune(w world) error {
	h, err := o.find(w)
	if err != nil {
		return err
	}
	pruned, err := h.Checkpoints().Prune(w.cmd.Context(), h.project, checkpoint.PruneOptions{Limits: h.limits, Running: h.Runs, Thorough: true, Patience: time.Minute})
	if err == nil {
		w.say().Printf("removed %s; the store took %s, and takes %s", ui.Count(pruned.Checkpoints, "checkpoint"), showSize(pruned.Before), showSize(pruned.After))
	}
	return err
}

func (h *history) report() checkpointsReport {
	report := checkpointsReport{Project: h.project, Size: h.store.Size(), Checkpoints: []checkpointReport{}}
	for _, session := range h.sessions {
		for _, c := range session {
			report.Checkpoints = append(report.Checkpoints, checkpointReport{c.Number, c.PID, c.Name, c.Time, c.Occasion, c.Command, c.Overlapped, c.Files, c.Skips})
		}
	}
	return report
}

func (h *history) printSession(session checkpoint.Session) {
	title := ui.Session(session[0].PID, session[0].Name)
	if h.Runs(session[0]) {
		title += ", running"
	}
	fmt.Fprintln(h.Out, title)
	for _, c := range session {
		fmt.Fprintf(h.Out, "%5d  %s  %s\n", c.Number, showTime(c.Time), ui.Escape(describeOccasion(c)))
	}
	if session[0].SkipCount > 0 {
		fmt.Fprintln(h.Out, ui.Escape("       not held: "+series.DescribeSkips(session[0], 20)))
	}
}

func describeOccasion(c *checkpoint.Checkpoint) string {
	text := map[checkpoint.Occasion]string{
		checkpoint.Start: "the start", checkpoint.Prompt: "at your prompt", checkpoint.End: "the end",
		checkpoint.Command: fmt.Sprintf("after %.100s", c.Command), checkpoint.BeforeUndo: fmt.Sprintf("before the undo to %d", c.Target),
		checkpoint.AfterUndo: fmt.Sprintf("after the undo to %d", c.Target), checkpoint.Idle: "between tool calls", checkpoint.Grant: "at a grant",
	}[c.Occasion]
	if c.Occasion == checkpoint.Start && c.Command != "" {
		text = "before " + c.Command
	}
	if c.Overlapped {
		text += " (the next call had begun)"
	}
	return text
}

func showTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func showSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
