package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type runOptions struct {
	policyFlags
	name          nameFlag
	failOnRefusal bool
}

func newRun(s Streams) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] [--] PROGRAM [ARG...]",
		Short: "Run a program inside the sandbox",
		Long: `Run a program inside the sandbox. All that follows PROGRAM is the program's.
A known agent also gets its own state and login, and nd7 allow reaches its shell commands.

The exit status is the program's, or 128+n if signal n ended it. nd7's own failures
exit 125, a program that cannot run 126, and one that is not found 127. It is 124 after
--timeout, 143 after nd7 stop, and 123 for --fail-on-refusal.`,
		Example: "  nd7 run claude\n  nd7 run --write ~/data --connect 5432 claude --continue\n  nd7 run --workspace fix-login claude\n  nd7 run -- make test",
		RunE:    s.outside(run.CodeFailed, o.run),
	}
	cmd.Flags().SetInterspersed(false)
	o.add(cmd)
	cmd.Flags().Var(&o.name, "name", "the session's `NAME`, for --session; by default its workspace's or its linked worktree's")
	cmd.Flags().Bool("quiet", false, "print only warnings")
	cmd.Flags().Bool("prompts", false, "keep the agent's own permission prompts, where nd7 would approve its shell commands")
	cmd.Flags().Bool("ask", false, "on a refusal, ask for the grant in this terminal; on by default for an agent")
	cmd.Flags().Bool("undo", false, "take checkpoints of the project, for nd7 diff and nd7 undo; on by default for an agent")
	cmd.Flags().Var(&checkedFlag{check: config.CheckMemory}, "memory", "the most memory for the session's commands together, as a `SIZE` such as 8GiB; beyond it nd7 kills the largest")
	cmd.Flags().Var(&checkedFlag{check: config.CheckTimeout}, "timeout", "end the session after this `TIME`, such as 90m")
	cmd.Flags().BoolVar(&o.failOnRefusal, "fail-on-refusal", false, "exit 123 in place of 0 if anything has stayed refused or held")
	for _, name := range []string{"name", "prompts", "ask", "undo", "memory", "timeout", "fail-on-refusal"} {
		o.set.AddFlag(cmd.Flags().Lookup(name)) // The command that resumes the session repeats it.
	}
	return cmd
}

func (o *runOptions) run(w world, args []string) error {
	if name := o.workspace.String(); len(args) == 0 && name != "" {
		return usagef("%q is the workspace's name, so name a program too, as in `nd7 run --workspace NAME claude`", name)
	}
	if len(args) == 0 {
		return usagef("name a program to run, as in `nd7 run claude`")
	}
	if err := w.Installed.Relaunch(); err != nil {
		return err
	}
	settings, err := w.settingsFor(&o.policyFlags)
	if err != nil {
		return err
	}
	if problem := w.Copy.Problem(); problem != "" && settings.RequireRootOwned {
		return ui.Notef("%s, and the config has require_root_owned", problem).Hint(w.Installed.SetupCommand(w.System))
	}
	w.say().Print(settings.Warnings...)
	var conversations run.Conversations
	if name := o.workspace.String(); name != "" {
		in, err := w.enterWorkspace(name, o.project.String(), args[0], settings.Quiet)
		if err != nil {
			return err
		}
		defer in.Close()
		if err := cmp.Or(in.SetReduced(settings.Reduced), w.moveInto(in, settings.Reduced)); err != nil {
			return err
		}
		conversations = in
	}
	code, err := run.Run(run.Options{
		Host: w.Installation, Policy: o.options(settings), Args: args, Name: o.name.String(), Flags: o.typed(), Agent: o.agent.Spec, Conversations: conversations,
		AgentSettings: settings.Agent, Quiet: settings.Quiet, Ask: settings.Ask, Undo: settings.Undo, UndoLimits: settings.UndoLimits(), Out: w.say(),
		Limits: settings.Limits(), FailOnRefusal: o.failOnRefusal,
	})
	return exitError{code, err}
}
