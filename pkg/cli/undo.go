package cli

import (
	"bufio"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type undoOptions struct {
	historyFlags
	to               number
	all, dryRun, yes bool
}

func newUndo(s Streams) *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [PATH...] [flags]",
		Short: "Take back what the running or latest session did",
		Long: `Take back what the session's tool calls did to the project, or to some paths in it, and to git.
What you changed while the agent was idle, or after it ended, stays. What is uncertain is listed, and
is taken back only if you name its path. No branch, tag or stash entry is deleted.
It shows its plan and asks first. It takes a checkpoint before it changes anything, so an undo can be undone.`,
		Example: "  nd7 undo\n  nd7 undo .env src/\n  nd7 undo --to 12      # a number from nd7 checkpoints",
		RunE:    s.outside(codeFailed, o.run),
	}
	o.add(cmd.Flags())
	cmd.Flags().Var(&o.to, "to", "restore checkpoint `N`, in place of the session's start")
	cmd.Flags().BoolVar(&o.all, "all", false, "take back every change made during the session, yours too; with a PATH, also those made since")
	cmd.Flags().BoolVarP(&o.dryRun, "dry-run", "n", false, "show the whole plan, and change nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (o *undoOptions) run(w world, names []string) error {
	h, err := o.open(w)
	if err != nil {
		return err
	}
	defer h.store.Close()
	session, target, err := h.choose(int(o.to))
	if err != nil {
		return err
	}
	if h.Runs(target) {
		h.say().Printf("session %d is still running, and its agent is not told of an undo", target.PID)
	} else if session.End() == nil {
		h.say().Printf("session %d has no last checkpoint, so what has changed since the one before is uncertain", target.PID)
	}
	// The project can change while the user reads, so a yes counts only if the plan is the same afterwards.
	for agreed := []planLine(nil); ; {
		plan, err := o.plan(h, session, target, names)
		if err != nil {
			return err
		}
		if agreed != nil && slices.Equal(h.describeSteps(plan, true), agreed) {
			return o.restore(h, plan)
		}
		if agreed != nil {
			h.say().Printf("the project has changed, and so has the plan")
		}
		o.printPlan(h, plan)
		switch {
		case len(plan.Steps) == 0:
			w.say().Print(o.nothingToRestore(h, plan))
			return nil
		case o.dryRun:
			return nil
		case o.yes:
			return o.restore(h, plan)
		case !confirm(w.Streams, "Restore?"):
			return errNotConfirmed
		}
		agreed = append([]planLine{}, h.describeSteps(plan, true)...)
		// Another session may have taken checkpoints meanwhile.
		fresh, err := o.open(w)
		if err != nil {
			return err
		}
		defer fresh.store.Close()
		h, session = fresh, fresh.store.SessionOf(target)
	}
}

func (o *undoOptions) restore(h *history, plan checkpoint.Plan) error {
	failures, err := h.restore(plan)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	back := fmt.Sprintf("`%s` takes this back", o.commandFor(plan.Now))
	if len(failures) == 0 {
		but := ""
		if len(plan.Left) > 0 || slices.ContainsFunc(plan.Git, func(c checkpoint.GitChange) bool { return c.Stays }) {
			but = ", but for what the plan leaves"
		}
		h.say().Print(o.withAllHint(plan, ui.Notef("restored checkpoint %d%s; %s", plan.Target.Number, but, back)))
		return nil
	}
	note := ui.Notef("%s could not be restored; run the command again to finish, or %s", ui.Count(len(failures), "path"), back)
	for _, f := range failures[:min(len(failures), maxPlanLines)] {
		note = note.Hint(strings.TrimPrefix(f.Path, h.project+"/") + ": " + ui.AsNote(f.Err).Text)
	}
	return note
}

// commandFor returns the command that restores a checkpoint. It repeats --session, which may have chosen the store.
func (o *undoOptions) commandFor(c *checkpoint.Checkpoint) string {
	if o.session.given() {
		return fmt.Sprintf("nd7 undo --session %s --to %d", o.session.String(), c.Number)
	}
	return fmt.Sprintf("nd7 undo --to %d", c.Number)
}

// withAllHint says how to take back what a plan leaves.
func (o *undoOptions) withAllHint(plan checkpoint.Plan, note ui.Note) ui.Note {
	var uncertain, overlaps bool
	look := func(owner checkpoint.Owner, why string) {
		uncertain = uncertain || (why == "" && owner.MayBeSessions())
		overlaps = overlaps || (why != "" && owner != "")
	}
	for _, left := range plan.Left {
		look(left.Owner, left.Why)
	}
	for _, c := range plan.Git {
		look(c.Owner, c.Why)
	}
	if uncertain && !o.all {
		note = note.Hint("to take back what may be the session's, name its paths; --all takes back your own changes during the session too")
	}
	if overlaps {
		note = note.Hint("to restore a path even though it was changed again, name it with --all; for a branch, name .git")
	}
	return note
}

// restore carries out a plan. A version from the middle of a session can be one that was held afterwards, or that nd7 never saw.
func (h *history) restore(plan checkpoint.Plan) (failures []checkpoint.Failure, err error) {
	var paths []string
	runsLater := map[string]bool{}
	for _, step := range plan.Steps {
		if step.Interim && !step.IsObject() && step.OfFile() {
			paths = append(paths, step.Path)
			runsLater[step.Path] = table.IsInProject(step.Path) || (step.GitDir != "" && step.GitDir != plan.Now.GitDir && git.RunsLater(step.Path, step.GitDir))
		}
	}
	again, holdErr := h.heldStore().HoldAgain(h.project, plan.Target.Session, paths, func(path string) bool { return runsLater[path] }, func() {
		failures, err = h.store.Restore(h.cmd.Context(), plan, h.scanOptions(plan.Target, plan.Now.Scope))
	})
	if len(again) > 0 {
		h.say().Print(ui.Notef("these would run later, outside the sandbox, so they are held and not restored: %s", strings.Join(again, ", ")).Hint("nd7 approve"))
	}
	if holdErr != nil {
		h.say().Print(ui.AsNote(holdErr))
	}
	return failures, err
}

// nothingToRestore points to the session before, because a short session after the one that did the damage is the latest.
func (o *undoOptions) nothingToRestore(h *history, plan checkpoint.Plan) ui.Note {
	note := o.withAllHint(plan, ui.Notef("there is nothing to restore"))
	sessions := checkpoint.ByEnd(h.sessions)
	i := slices.IndexFunc(sessions, func(s checkpoint.Session) bool { return s[0].Session == plan.Target.Session })
	if o.to != 0 || i < 1 || len(plan.Left) > 0 {
		return note
	}
	earlier := sessions[i-1][0]
	return note.Hint(fmt.Sprintf("%s  # the session before, of %s", o.commandFor(earlier), showTime(earlier.Time)))
}

func (o *undoOptions) plan(h *history, session checkpoint.Session, target *checkpoint.Checkpoint, names []string) (checkpoint.Plan, error) {
	now, err := h.present(session, target)
	if err != nil {
		return checkpoint.Plan{}, err
	}
	options := checkpoint.PlanOptions{Review: h.Review(session), Target: target, Now: now, All: o.all}
	for _, name := range names {
		path, ok := h.store.Locate(append([]*checkpoint.Checkpoint{now}, session...), h.spellings(name)...)
		if !ok {
			return checkpoint.Plan{}, fmt.Errorf("%q is neither in the project nor in a checkpoint of session %d", name, target.PID)
		}
		options.Paths = append(options.Paths, path)
	}
	return h.store.Plan(h.cmd.Context(), options)
}

// spellings returns where a name may lie. The session may have put a symlink on the way, so it is first taken as it is written.
func (h *history) spellings(name string) []string {
	if name == "" {
		return nil
	}
	written := h.workspaceAt(h.project).InCopy(filepath.Clean(h.Abs(name)))
	actual := h.Volume.Correct(filepath.Join(h.Real(filepath.Dir(written)), filepath.Base(written)))
	// The store may spell the project otherwise.
	return []string{written, strings.Replace(actual, h.Real(h.project), h.project, 1)}
}

var errNotConfirmed = errors.New("nothing was changed; to go ahead, answer y or pass --yes")

// confirm asks a question on the standard streams. The end of the input is a no.
func confirm(s Streams, question string) bool {
	fmt.Fprint(s.Err, question+" [y/N] ")
	line, err := bufio.NewReader(s.In).ReadString('\n')
	if err != nil {
		fmt.Fprintln(s.Err)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
}
