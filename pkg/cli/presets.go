package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
)

func newPresets(s Streams) *cobra.Command {
	return &cobra.Command{
		Use: "presets [NAME]", Short: "List the presets, or show one's rules",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completePresets,
		RunE: action(codeFailed, func(_ *cobra.Command, args []string) error {
			table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
			if len(args) == 0 {
				for _, p := range preset.All() {
					fmt.Fprintf(table, "%s\t%s\t%s\n", p.Name, presetState(p), p.Purpose)
				}
				return table.Flush()
			}
			p, err := preset.Get(args[0])
			if err != nil {
				return err
			}
			showPreset(table, p)
			return table.Flush()
		}),
	}
}

func presetState(p preset.Preset) string {
	if p.Default {
		return "default"
	}
	return "on request"
}

func showPreset(out io.Writer, p preset.Preset) {
	fmt.Fprintf(out, "%s (%s): %s\n", p.Name, presetState(p), p.Purpose)
	if p.Gives != "" {
		fmt.Fprintf(out, "It gives away %s.\n", p.Gives)
	}
	if p.Finds != "" {
		fmt.Fprintln(out, "Some of what it does depends on the project and the environment: see `nd7 policy`, and the lines at start.")
	}
	for i, rules := range []preset.Rules{p.Rules, p.Linux, p.Darwin} {
		for _, line := range rules.Lines() {
			fmt.Fprintf(out, "  %s\t%s\t%s\n", []string{"both", "Linux", "macOS"}[i], line.Kind, line.Value)
		}
	}
}

func completePresets(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, p := range preset.All() {
		names = append(names, p.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
