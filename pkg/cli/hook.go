package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
)

// hookSocket returns where this session has the socket. With a mount namespace that path is fixed.
func hookSocket() string {
	return cmp.Or(os.Getenv(agent.SocketVariable), "/dev/nd7/"+agent.HookSocket)
}

func newHook(s Streams) *cobra.Command {
	var o agent.HookOptions
	var socket, name string
	o.Ask = func(request agent.Request) agent.Response {
		limit := channel.Timeout
		if request.Event == agent.AfterTool || request.Event == agent.BeforeRead {
			limit = agent.HookTimeout
		}
		response, _ := channel.CallWithin[agent.Response](limit, socket, request)
		return response
	}
	cmd := &cobra.Command{
		Use: "hook", Short: "Answer one of the agent's hook events, given on standard input",
		Hidden: true, Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			if a := registry.Named(name); a != nil && a.Hook != nil {
				a.Hook(s.In, s.Out, o)
			}
		},
	}
	// An agent would take the usual code for a refusal of the tool call.
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{codeFailed, err} })
	cmd.Flags().StringVar(&name, "agent", registry.Default().Name, "the `NAME` of the agent that sends the event")
	cmd.Flags().StringVar(&o.Exit, "exit", "", "the `PATH` of nd7-exec")
	cmd.Flags().StringVar(&o.Rewrite, "rewrite", string(hook.None), "none or quoted")
	cmd.Flags().StringVar(&socket, "desk", hookSocket(), "the `PATH` of the session's socket for hooks")
	cmd.Flags().StringVar(&o.Marker, "marker", "", "the `DIR` in which routed shells leave their mark")
	return cmd
}
