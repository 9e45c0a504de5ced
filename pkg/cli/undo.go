package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type undoOptions struct {
	historyFlags
	to          number
	dryRun, yes bool
}

func newUndo(s Streams) *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [PATH...] [flags]",
		Short: "Put the project back as it was before the running or latest session",
		Long: `Restore the project, or some paths in it, with its git directory. It shows its plan and asks first.
It takes a checkpoint before it changes anything, so an undo can be undone. A file that was changed
after the session ended is left alone. What you changed during the session is undone too.`,
		Example: "  nd7 undo\n  nd7 undo .env src/\n  nd7 undo --to 12      # a number from nd7 checkpoints",
		RunE:    s.outside(codeFailed, o.run),
	}
	o.add(cmd.Flags())
	cmd.Flags().Var(&o.to, "to", "restore checkpoint `N`, in place of the session's start")
	cmd.Flags().BoolVarP(&o.dryRun, "dry-run", "n", false, "show the whole plan, and change nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (o *undoOptions) run(w workspace, names []string) error {
	h, err := o.open(w)
	if err != nil {
		return err
	}
	defer h.store.Close()
	plan, err := o.plan(h, names)
	if err != nil {
		return err
	}
	o.printPlan(h, plan)
	switch {
	case len(plan.Steps) == 0:
		w.say().Print(o.nothingToRestore(h, plan.Target))
		return nil
	case o.dryRun:
		return nil
	case !o.yes && !confirm(w.Streams, "Restore?"):
		return errors.New("nothing was changed; to go ahead, answer y or pass --yes")
	}
	failures, err := h.restore(plan)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	back := fmt.Sprintf("`nd7 undo --to %d` takes this back", plan.Now.Number)
	if len(failures) == 0 {
		w.say().Printf("restored checkpoint %d; %s", plan.Target.Number, back)
		return nil
	}
	note := ui.Notef("%s could not be restored; run the command again to finish, or %s", ui.Count(len(failures), "path"), back)
	for _, f := range failures[:min(len(failures), maxPlanLines)] {
		note = note.Hint(strings.TrimPrefix(f.Path, h.project+"/") + ": " + ui.AsNote(f.Err).Text)
	}
	return note
}

// restore carries out a plan. A checkpoint from the middle of a session can have a change that was held afterwards.
func (h *history) restore(plan checkpoint.Plan) (failures []checkpoint.Failure, err error) {
	var paths []string
	for _, step := range plan.Steps {
		if plan.Target.Occasion == checkpoint.Command || plan.Target.Occasion == checkpoint.Prompt {
			paths = append(paths, step.Path)
		}
	}
	again, holdErr := h.heldStore().HoldAgain(h.project, plan.Target.Session, paths, func() { failures, err = h.store.Restore(h.cmd.Context(), plan) })
	if len(again) > 0 {
		h.say().Print(ui.Notef("these would run later, outside the sandbox, so they are held and not restored: %s", strings.Join(again, ", ")).Hint("nd7 approve"))
	}
	if holdErr != nil {
		h.say().Print(ui.AsNote(holdErr))
	}
	return failures, err
}

// nothingToRestore points to the session before, because a short session after the one that did the damage is the latest.
func (o *undoOptions) nothingToRestore(h *history, target *checkpoint.Checkpoint) ui.Note {
	note := ui.Notef("there is nothing to restore")
	sessions := checkpoint.ByEnd(h.sessions)
	i := slices.IndexFunc(sessions, func(s checkpoint.Session) bool { return s[0].Session == target.Session })
	if o.to != 0 || i < 1 {
		return note
	}
	earlier := sessions[i-1][0]
	return note.Hint(fmt.Sprintf("nd7 undo --to %d  # the session before, of %s", earlier.Number, showTime(earlier.Time)))
}

func (o *undoOptions) plan(h *history, names []string) (checkpoint.Plan, error) {
	session, target, err := h.choose(int(o.to))
	if err != nil {
		return checkpoint.Plan{}, err
	}
	now, err := h.present(target)
	if err != nil {
		return checkpoint.Plan{}, err
	}
	var paths []string
	for _, name := range names {
		path, ok := h.store.Locate(target, now, h.spellings(name)...)
		if !ok {
			return checkpoint.Plan{}, fmt.Errorf("%q is neither in the project nor in checkpoint %d", name, target.Number)
		}
		paths = append(paths, path)
	}
	end := session.End()
	switch {
	case h.Runs(target):
		h.say().Printf("session %d is still running, and its agent is not told of an undo", target.PID)
	case end == nil:
		end = h.nextStart(session)
		h.say().Printf("session %d has no last checkpoint, so nd7 cannot tell what you have changed since it ended", target.PID)
	}
	return h.store.Plan(session, target, end, now, paths)
}

// spellings returns where a name may lie. The session may have put a symlink on the way, so it is first taken as it is written.
func (h *history) spellings(name string) []string {
	if name == "" {
		return nil
	}
	written := filepath.Clean(h.Abs(name))
	actual := h.Volume.Correct(filepath.Join(h.Real(filepath.Dir(written)), filepath.Base(written)))
	// The store may spell the project otherwise.
	return []string{written, strings.Replace(actual, h.Real(h.project), h.project, 1)}
}

// nextStart returns the first checkpoint of the first session that began after another's last, or nil.
func (h *history) nextStart(session checkpoint.Session) *checkpoint.Checkpoint {
	own := slices.DeleteFunc(slices.Clone(session), func(c *checkpoint.Checkpoint) bool { return c.Occasion == checkpoint.BeforeUndo })
	for _, later := range h.store.Sessions() {
		if len(own) > 0 && later[0].Number > own[len(own)-1].Number {
			return later[0]
		}
	}
	return nil
}

// Limits on the lines of a plan, which do not apply to a dry run.
const (
	maxPlanLines   = 40
	maxUnheldLines = 10
)

func (o *undoOptions) printPlan(h *history, plan checkpoint.Plan) {
	out := bufio.NewWriter(h.Out)
	defer out.Flush() //nolint:errcheck // The question follows, on the other stream.
	fmt.Fprintln(out, ui.Escape(fmt.Sprintf("%s to checkpoint %d of %s, %s:", ui.Tilde(h.project, h.Home), plan.Target.Number, showTime(plan.Target.Time), describeOccasion(plan.Target))))
	line := func(verb, text string) { fmt.Fprintf(out, "  %-8s %s\n", verb, ui.Escape(text)) }
	verbs := map[checkpoint.How]string{checkpoint.Added: "remove", checkpoint.Changed: "revert", checkpoint.Deleted: "restore"}
	var gitDirs []string
	inGitDir := map[string]int{}
	whole := map[string]checkpoint.How{} // This says what happens to each git directory itself.
	listed := 0
	for i, step := range plan.Steps {
		if step.Path == step.GitDir {
			whole[step.GitDir] = step.How()
		}
		holdsNext := i+1 < len(plan.Steps) && strings.HasPrefix(plan.Steps[i+1].Path, step.Path+"/")
		switch {
		case step.KeepAs != "":
			line("restore", fmt.Sprintf("%s, after renaming what is there to %s", h.name(step.Change), filepath.Base(step.KeepAs)))
		case !step.OfFile() && step.How() != checkpoint.Changed && holdsNext:
		case step.GitDir != "":
			if inGitDir[step.GitDir] == 0 {
				gitDirs = append(gitDirs, step.GitDir)
			}
			inGitDir[step.GitDir]++
		default:
			listed++
			if listed <= maxPlanLines || o.dryRun {
				line(verbs[step.How()], h.name(step.Change))
			}
		}
	}
	if listed > maxPlanLines && !o.dryRun {
		line("", fmt.Sprintf("and %d more, which --dry-run lists", listed-maxPlanLines))
	}
	for _, dir := range gitDirs {
		line(verbs[cmp.Or(whole[dir], checkpoint.Changed)], fmt.Sprintf("%s (%s)", h.name(checkpoint.Change{Path: dir}), ui.Count(inGitDir[dir], "file")))
	}
	o.printRefs(line, h.store.RefChanges(plan))
	o.printLeft(line, h, plan.Left)
}

// printRefs names the refs that move, since some may be the user's own, from another worktree.
func (o *undoOptions) printRefs(line func(verb, text string), refs []checkpoint.RefChange) {
	for i, ref := range refs {
		name := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ", "refs/stash", "the stash").Replace(ref.Name)
		switch {
		case i == maxPlanLines && !o.dryRun:
			line("", fmt.Sprintf("and %d more refs, which --dry-run lists", len(refs)-i))
			return
		case ref.To == "":
			line("remove", fmt.Sprintf("%s, now at %.7s", name, ref.From))
		case ref.From == "":
			line("restore", fmt.Sprintf("%s, at %.7s", name, ref.To))
		default:
			line("revert", fmt.Sprintf("%s, from %.7s to %.7s", name, ref.From, ref.To))
		}
	}
}

func (o *undoOptions) printLeft(line func(verb, text string), h *history, all []checkpoint.Left) {
	unheld := 0
	for _, left := range all {
		if left.IsObject() {
			continue
		}
		if left.Unheld() && !o.dryRun {
			unheld++
		}
		if !left.Unheld() || unheld <= maxUnheldLines {
			line("leave", h.name(left.Change)+": "+left.Why)
		}
	}
	if unheld > maxUnheldLines {
		line("", fmt.Sprintf("and %d more that are not held, which --dry-run lists", unheld-maxUnheldLines))
	}
}

// confirm asks a question on the standard streams. The end of the input is a no.
func confirm(s Streams, question string) bool {
	fmt.Fprint(s.Err, question+" [y/N] ")
	line, err := bufio.NewReader(s.In).ReadString('\n')
	if err != nil {
		fmt.Fprintln(s.Err)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
}
