package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/internal/install"
	"github.com/nd7-dev/nd7/pkg/hook"
)

func newHook(s Streams) *cobra.Command {
	var exit, form string
	cmd := &cobra.Command{
		Use: "hook", Short: "Answer one of Claude Code's hook events, given on standard input",
		Hidden: true, Args: cobra.NoArgs,
		// It never fails. With no answer, the command runs under the floor.
		Run: func(*cobra.Command, []string) {
			event, err := hook.ReadEvent(s.In)
			if err == nil && exit == "" {
				var found install.Binaries
				found, err = install.Find()
				exit = found.Exit
			}
			if err != nil {
				return
			}
			if answer := (hook.Router{Exit: exit, Form: hook.Form(form)}).Answer(event); answer != nil {
				_ = json.NewEncoder(s.Out).Encode(answer)
			}
		},
	}
	cmd.Flags().StringVar(&exit, "exit", "", "the `PATH` of nd7-exec")
	cmd.Flags().StringVar(&form, "rewrite", string(hook.Line), "line or quoted")
	return cmd
}
