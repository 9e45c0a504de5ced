package cli

import (
	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
)

func newSecurity(s Streams) *cobra.Command {
	return &cobra.Command{
		Use: "security SOCKET PROGRAM [ARG...]", Short: "Stand in for macOS's security tool, for an agent that cannot reach the keychain",
		Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			code, err := keychain.FrontEnd{Socket: args[0], Program: args[1], In: s.In, Out: s.Out, Err: s.Err}.Run(args[2:])
			if code != 0 {
				return exitError{code, err}
			}
			return nil
		},
	}
}
