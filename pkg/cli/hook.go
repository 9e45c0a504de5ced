package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/install"
)

func newHook(s Streams) *cobra.Command {
	var h denial.Hook
	cmd := &cobra.Command{
		Use: "hook", Short: "Answer one of Claude Code's hook events, given on standard input",
		Hidden: true, Args: cobra.NoArgs,
		// It never fails. With no answer, the command runs under the floor.
		Run: func(*cobra.Command, []string) {
			event, err := hook.ReadEvent(s.In)
			if err == nil && h.Exit == "" {
				var found install.Binaries
				found, err = install.Find()
				h.Exit = found.Exit
			}
			if err != nil {
				return
			}
			if answer := h.Answer(event); answer != nil {
				_ = json.NewEncoder(s.Out).Encode(answer)
			}
		},
	}
	cmd.Flags().StringVar(&h.Exit, "exit", "", "the `PATH` of nd7-exec")
	cmd.Flags().StringVar((*string)(&h.Form), "rewrite", string(hook.Line), "line or quoted")
	cmd.Flags().StringVar(&h.Desk, "desk", "/dev/nd7/"+denial.SocketName, "the `PATH` of the session's socket for hooks")
	cmd.Flags().BoolVar(&h.Prompts, "prompts", false, "leave the decision to Claude Code")
	return cmd
}
