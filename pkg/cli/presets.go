package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func newPresets(s Streams) *cobra.Command {
	return &cobra.Command{
		Use: "presets [NAME]", Short: "List the presets, or show one's rules",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completePresets,
		RunE: action(codeFailed, func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return listPresets(s.Out)
			}
			p, err := preset.Get(args[0])
			if err != nil {
				return err
			}
			return showPreset(s.Out, p)
		}),
	}
}

func listPresets(out io.Writer) error {
	table := ui.NewTable(out, "PRESET", "STATE", "PURPOSE")
	for _, p := range preset.All() {
		table.Row(p.Name, presetState(p), p.Purpose)
	}
	return table.Flush()
}

func presetState(p preset.Preset) string {
	if p.Default {
		return "default"
	}
	return "on request"
}

func showPreset(out io.Writer, p preset.Preset) error {
	fmt.Fprintf(out, "%s (%s): %s\n", p.Name, presetState(p), p.Purpose)
	if p.Gives != "" {
		fmt.Fprintf(out, "It exposes %s.\n", p.Gives)
	}
	if p.Finds != "" {
		fmt.Fprintln(out, "Some of what it does depends on the project and the environment: see `nd7 policy`, and the lines at start.")
	}
	table := ui.NewTable(out, "SYSTEM", "RULE", "TARGET")
	for i, rules := range []preset.Rules{p.Rules, p.Linux, p.Darwin} {
		for _, line := range rules.Lines() {
			table.Row([]string{"both", "Linux", "macOS"}[i], line.Kind, line.Value)
		}
	}
	return table.Flush()
}

func completePresets(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, p := range preset.All() {
		names = append(names, p.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
