package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
)

type applyOptions struct {
	workspaceFlags
	branch      text
	dryRun, yes bool
}

func newApply(s Streams) *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use: "apply NAME [PATH...] [flags]", Short: "Bring a workspace's commits and changes to the project", Args: nameAnd(true),
		Long: `Merge the workspace's commits into the branch that you have checked out, and its changed files into yours.
With paths, merge only those files, and no commit. An ignored file comes only if you name it.
Git's config and hooks never come, and other files that run later are held until nd7 approve.

It shows its plan and asks first. It takes a checkpoint, so nd7 undo takes it back.
A conflict keeps both sides, and makes the exit status 1.`,
		Example: "  nd7 workspace apply login\n  nd7 workspace apply login src/ .env\n  nd7 workspace apply login --branch fix-login",
		RunE:    s.outside(codeFailed, o.run),
	}
	o.add(cmd)
	cmd.Flags().Var(&o.branch, "branch", "only make the branch `B`, with the commits and one more for the uncommitted changes")
	cmd.Flags().BoolVarP(&o.dryRun, "dry-run", "n", false, "show the whole plan, and change nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (o *applyOptions) run(w world, args []string) error {
	if o.branch != "" && len(args) > 1 {
		return usagef("--branch takes all of the workspace's changes, and no path")
	}
	ws, err := o.open(w, args[0])
	if err != nil {
		return err
	}
	defer ws.Close()
	names, err := w.namesIn(ws, args[1:])
	if err != nil {
		return err
	}
	if len(w.sessionsIn(ws.Record)) > 0 {
		w.say().Printf("a session is still running in the workspace %s, so its work may be unfinished", ws.Name)
	}
	// Either side can change while the user reads, so a yes counts only if the plan is the same afterwards.
	const attempts = 5
	var agreed []planLine
	for failed := 0; ; {
		again, err := o.attempt(w, ws, names, &agreed)
		if errors.Is(err, checkpoint.ErrChanged) && failed < attempts {
			failed++
		} else if !again {
			return err
		}
	}
}

// attempt makes a plan. It carries that out if it is the one that has been agreed, and otherwise asks.
func (o *applyOptions) attempt(w world, ws *workspace.Workspace, names []string, agreed *[]planLine) (again bool, err error) {
	c, err := w.compare(ws)
	if err != nil {
		return false, err
	}
	defer c.Close()
	var plan *workspace.Plan
	if o.branch != "" {
		plan, err = c.PlanBranch(string(o.branch))
	} else {
		plan, err = c.Plan(names)
	}
	if err != nil {
		return false, err
	}
	if whole := describeApply(plan, true); *agreed == nil || !slices.Equal(whole, *agreed) {
		if *agreed != nil {
			w.say().Printf("the project or the workspace has changed, and so has the plan")
		}
		*agreed = append([]planLine{}, whole...)
		w.printPlan(fmt.Sprintf("the workspace %s to %s:", ws.Name, ui.Tilde(ws.Origin, w.Home)), describeApply(plan, o.dryRun))
		switch {
		case plan.Empty():
			w.say().Printf("there is nothing to apply")
			return false, nil
		case o.dryRun:
			return false, nil
		case !o.yes && !confirm(w.Streams, "Apply?"):
			return false, errNotConfirmed
		case !o.yes:
			return true, nil
		}
	}
	ctx, stop := w.interruptible()
	defer stop()
	applied, err := plan.Apply(ctx)
	if applied.Before == nil {
		return false, fmt.Errorf("nothing was changed: %w", err)
	}
	return false, cmp.Or(o.report(w, ws, plan, applied), err)
}

// namesIn returns paths as relative names. Each is taken as it is written, from the project or from the workspace.
func (w world) namesIn(ws *workspace.Workspace, paths []string) (names []string, err error) {
	for _, path := range paths {
		i := slices.IndexFunc([]string{ws.Origin, ws.Dir}, func(top string) bool { return w.System.Within(filepath.Clean(w.Abs(path)), top) })
		if path == "" || i < 0 {
			return nil, fmt.Errorf("%q is not in the project, %s", path, ui.Tilde(ws.Origin, w.Home))
		}
		name, _ := filepath.Rel([]string{ws.Origin, ws.Dir}[i], w.Abs(path)) // Both are absolute.
		names = append(names, name)
	}
	return names, nil
}

func describeApply(plan *workspace.Plan, whole bool) (lines []planLine) {
	for _, m := range plan.Moves {
		lines = append(lines, describeMove(m))
		var commits []planLine
		for _, c := range m.Commits {
			commits = append(commits, planLine{"", describeCommit(c)})
		}
		lines = append(lines, shorten(commits, whole)...)
		if m.Start != "" {
			lines = append(lines, planLine{"note", fmt.Sprintf("those up to %.10s were there when the workspace was made, and your branch lacks them now", m.Start)})
		}
	}
	verbs := map[checkpoint.How]string{checkpoint.Added: "add", checkpoint.Changed: "change", checkpoint.Deleted: verbRemove}
	var items, left []item
	var attention []planLine
	for _, s := range plan.Steps {
		switch {
		case s.Held:
			attention = append(attention, planLine{"hold", s.Name + ": it runs later, outside the sandbox"})
		case s.Conflict != "":
		case s.Merged:
			items = append(items, item{verb: "merge", name: s.Name})
		case s.OfFile():
			items = append(items, item{verb: verbs[s.How()], name: s.Name})
		}
	}
	for _, c := range plan.Conflicts() {
		attention = append(attention, planLine{"conflict", c.Name + ": " + c.Why})
	}
	for _, name := range plan.Rewritten {
		attention = append(attention, planLine{"note", "the workspace has replaced lines of " + name + " that you had not committed"})
	}
	for _, name := range plan.Committed {
		attention = append(attention, planLine{"note", "the commits change " + name + ", which runs outside the sandbox once git checks it out"})
	}
	for _, l := range plan.Left {
		left = append(left, item{verb: verbLeave, name: l.Name, remark: ": " + l.Why})
	}
	return slices.Concat(lines, group(items, whole), attention, group(left, whole))
}

func describeMove(m workspace.Move) planLine {
	commits, branch := ui.Count(len(m.Commits), "commit"), cmp.Or(m.Branch, "HEAD")
	line := planLine{"merge", commits + " into " + branch}
	switch {
	case m.How == workspace.NewBranch && m.Uncommitted:
		line = planLine{"branch", branch + ", with " + commits + " and one more for the uncommitted changes"}
	case m.How == workspace.NewBranch:
		line = planLine{"branch", branch + ", with " + commits}
	case m.How == workspace.FastForward:
		line.text += ", as a fast-forward"
	case m.How == workspace.MergeCommit:
		line.text += ", with a merge commit"
	default:
		line.text += ", for you to commit"
	}
	line.text += inRepository(m.Name)
	return line
}

// report says what is left to do. It returns that as an error if the apply has stopped, or has conflicts.
func (o *applyOptions) report(w world, ws *workspace.Workspace, plan *workspace.Plan, applied workspace.Applied) error {
	undo := []string{"nd7", "undo", "--to", strconv.Itoa(applied.Before.Number)}
	if w.Dir != ws.Origin {
		undo = append(undo, "--project", ws.Origin)
	}
	back := "`" + shellword.Join(undo...) + "` takes this back"
	if len(applied.Failures) > 0 {
		f := applied.Failures[0]
		return fmt.Errorf("it has stopped at %s: %w; run the command again to finish, or %s", f.Path, f.Err, back)
	}
	if slices.ContainsFunc(plan.Steps, func(s *workspace.Step) bool { return s.Held }) {
		w.say().Print(ui.Notef("the changes that run later are held; to see them and to answer, run").Hint("nd7 approve"))
	}
	var next []string
	for _, m := range plan.Moves {
		if m.How == workspace.Unfinished {
			next = append(next, "to finish the merge"+inRepository(m.Name)+", `git add` what you resolve, and run `git commit`")
		}
	}
	var conflicts []string
	for _, c := range plan.Conflicts() {
		conflicts = append(conflicts, c.Name)
	}
	switch {
	case len(conflicts) > 0:
		return ui.Notef("applied %s, with conflicts in %s; %s", ws.Name, strings.Join(ui.Shorten(conflicts, maxPlanLines), ", "), back).Hint(next...)
	case o.branch != "":
		w.say().Printf("made the branch %s, and changed no file", o.branch)
	default:
		w.say().Print(ui.Notef("applied %s; %s", ws.Name, back).Hint(next...))
	}
	return nil
}
