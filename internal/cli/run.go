package cli

import (
	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/internal/run"
	"github.com/nd7-dev/nd7/pkg/hook"
)

type runOptions struct {
	policyFlags
	quiet bool
}

func newRun(s Streams) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] [--] PROGRAM [ARG...]",
		Short: "Run a program inside the sandbox",
		Long: `Run a program inside the sandbox. All that follows PROGRAM is the program's.
Claude Code also gets the hook that lets nd7 allow reach its shell commands.

The exit status is the program's, or 128+n if signal n ended it. nd7's own failures
exit 125, a program that cannot run 126, and one that is not found 127.`,
		Example: "  nd7 run claude\n  nd7 run --write ~/data --connect 5432 claude --continue\n  nd7 run -- make test",
		RunE: action(run.CodeFailed, func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("name a program to run, as in `nd7 run claude`")
			}
			return o.run(s, args)
		}),
	}
	cmd.Flags().SetInterspersed(false)
	o.add(cmd.Flags())
	cmd.Flags().BoolVar(&o.quiet, "quiet", false, "print only warnings")
	return cmd
}

func (o *runOptions) run(s Streams, args []string) error {
	w, err := outside("run")
	if err != nil {
		return err
	}
	code, err := run.Run(run.Options{
		Machine: w.Machine, Policy: o.options(), Args: args, Flags: o.typed(),
		Rewrite: hook.Line, Quiet: o.quiet, Out: s.say(),
	})
	return exitError{code, err}
}
