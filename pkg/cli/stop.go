package cli

import "github.com/spf13/cobra"

func newStop(s Streams) *cobra.Command {
	var chosen sessionFlag
	cmd := &cobra.Command{
		Use:   "stop [flags]",
		Short: "End a running session, and wait until it has cleaned up",
		Long: `End a running session. Its program and commands get SIGTERM, and SIGKILL after five seconds.
nd7 then takes the last checkpoint and puts the held changes back, for nd7 approve, and exits 143.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, func(w world, _ []string) error {
			r, err := w.choose(chosen)
			if err != nil {
				return err
			}
			if err := w.controller(r).Stop(); err != nil {
				return err
			}
			w.say().Printf("%s has ended", w.title(r))
			return nil
		}),
	}
	chosen.add(cmd.Flags())
	return cmd
}
