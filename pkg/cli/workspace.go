package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
)

func (w world) workspaces() workspace.Store { return workspace.Store{Installation: w.Installation} }

// interruptible returns a context that a signal ends, in place of nd7.
func (w world) interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(w.cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// enterWorkspace opens or makes a workspace of a project, which is "" for the working directory. It makes none for a program that is missing.
func (w world) enterWorkspace(name, project, program string, quiet bool) (*workspace.Workspace, error) {
	ctx, stop := w.interruptible()
	defer stop()
	origin := w.workspaces().OriginOf(w.Real(cmp.Or(project, w.Dir)))
	return w.workspaces().Enter(ctx, origin, name, workspace.MakeOptions{Out: w.say(), Quiet: quiet, Check: func() error {
		if _, code, err := run.LookPath(program, w.Dir); err != nil {
			return exitError{code, err}
		}
		return nil
	}})
}

func newWorkspace(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "workspace", Short: "Review, apply and discard the private copies that nd7 run --workspace makes",
		Long: `A workspace is a private copy of the project, in which a session works under nd7 run --workspace NAME.
Nothing in it reaches the project until you apply it. It stays until you discard it.`,
		Example: "  nd7 run --workspace login claude\n  nd7 workspace diff login --patch\n  nd7 workspace apply login\n  nd7 workspace discard login",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("name a command: list, diff, path, apply or discard")
		},
	}
	cmd.AddCommand(newWorkspaceList(s), newWorkspaceDiff(s), newWorkspacePath(s), newApply(s), newDiscard(s))
	return cmd
}

// nameAnd checks that a command's arguments are a workspace's name, and perhaps paths.
func nameAnd(paths bool) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || (len(args) > 1 && !paths) {
			return usagef("name one workspace; `nd7 workspace list` shows those that there are")
		}
		return nil
	}
}

// workspaceFlags choose the project whose workspaces are meant.
type workspaceFlags struct{ project text }

func (f *workspaceFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.project, "project", "the project's `DIR`, in place of the one that holds the working directory")
}

func (f *workspaceFlags) dir(w world) string { return w.Real(cmp.Or(string(f.project), w.Dir)) }

// near returns the workspaces of the projects that hold the directory, the innermost first.
func (f *workspaceFlags) near(w world, records []workspace.Record) []workspace.Record {
	origin := w.workspaces().OriginOf(f.dir(w))
	records = slices.DeleteFunc(records, func(r workspace.Record) bool { return !w.System.Within(origin, r.Origin) })
	slices.SortStableFunc(records, func(a, b workspace.Record) int { return len(b.Origin) - len(a.Origin) })
	return records
}

func (f *workspaceFlags) open(w world, name string) (*workspace.Workspace, error) {
	origin := w.workspaces().OriginOf(f.dir(w))
	records, _ := w.workspaces().List() // Open reports a record that is damaged.
	near := f.near(w, records)
	if i := slices.IndexFunc(near, func(r workspace.Record) bool { return r.Name == name }); i >= 0 {
		origin = near[i].Origin
	}
	return w.workspaces().Open(origin, name)
}

func (w world) compare(ws *workspace.Workspace) (*workspace.Comparison, error) {
	var read atomic.Int64
	defer w.say().Progress(func() string { return "reading the workspace: " + ui.Count(int(read.Load()), "file") })()
	return ws.Compare(w.cmd.Context(), &read)
}

// sessionsIn returns the pids of the sessions that run in a workspace.
func (w world) sessionsIn(ws workspace.Record) []int {
	pids := []int{}
	records, _ := w.Store.List() // `nd7 status` reports one that cannot be read.
	for _, r := range records {
		if w.System.Within(r.Policy.Project, ws.Dir) {
			pids = append(pids, r.PID)
		}
	}
	return pids
}

func newWorkspacePath(s Streams) *cobra.Command {
	var f workspaceFlags
	cmd := &cobra.Command{
		Use: "path NAME", Short: "Print the directory of a workspace's files", Args: nameAnd(false),
		Long: `Print the directory of a workspace's files, which you can read and edit.
To run anything that is in it, use a session: nd7 run --workspace NAME make test`,
		RunE: s.outside(codeFailed, func(w world, args []string) error {
			ws, err := f.open(w, args[0])
			if err != nil {
				return err
			}
			defer ws.Close()
			_, err = fmt.Fprintln(w.Out, w.showLines(ws.Dir))
			return err
		}),
	}
	f.add(cmd)
	return cmd
}

type discardOptions struct {
	workspaceFlags
	yes bool
}

func newDiscard(s Streams) *cobra.Command {
	var o discardOptions
	cmd := &cobra.Command{
		Use: "discard NAME [flags]", Short: "Remove a workspace", Args: nameAnd(false),
		Long: "Remove a workspace for good. It asks first if that has work which was never applied.",
		RunE: s.outside(codeFailed, o.run),
	}
	o.add(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (o *discardOptions) run(w world, args []string) error {
	ws, err := o.open(w, args[0])
	if err != nil {
		return err
	}
	defer ws.Close()
	if err := ws.Reserve(); err != nil {
		return err
	}
	if !o.yes && !w.mayDiscard(ws) {
		return errNotConfirmed
	}
	if err := ws.Discard(); err != nil {
		return fmt.Errorf("cannot remove all of the workspace %s: %w", ws.Name, err)
	}
	w.say().Printf("discarded the workspace %s", ws.Name)
	return nil
}

func (w world) mayDiscard(ws *workspace.Workspace) bool {
	switch work, err := w.unapplied(ws); {
	case err != nil:
		w.say().Printf("it may have work that was never applied: %s", ui.AsNote(err).Text)
	case *work == workspace.Work{}:
		return true
	default:
		note := ui.Notef("the workspace %s has work that was never applied: %s; to see it, run", ws.Name, describeWork(*work))
		w.say().Print(note.Hint("nd7 workspace diff " + ws.Name))
	}
	return confirm(w.Streams, "Discard it for good?")
}
