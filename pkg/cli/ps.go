package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/sys/pslist"
)

func newPS(s Streams) *cobra.Command {
	return &cobra.Command{
		Use: "ps ARG...", Short: "List processes for an agent that cannot run ps or pgrep",
		Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := pslist.List(args)
			if err != nil {
				return err
			}
			if text == "" {
				return exitError{code: 1}
			}
			_, err = fmt.Fprint(s.Out, text)
			return err
		},
	}
}
