package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func newConfig(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "config", Short: "Create, show or find the config file",
		RunE: func(*cobra.Command, []string) error { return usagef("use `nd7 config init`, `show` or `path`") },
	}
	add := func(name, short string, run func(w world, path string) error) {
		withPath := func(w world, _ []string) error { return run(w, config.Path(w.Machine)) }
		cmd.AddCommand(&cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: s.outside(codeFailed, withPath)})
	}
	add("init", "Write a commented example, unless the file exists", func(_ world, path string) error {
		err := config.Init(path)
		if err == nil {
			s.say().Printf("wrote %s", path)
		}
		return err
	})
	add("path", "Print the file's path", func(_ world, path string) error {
		_, err := fmt.Fprintln(s.Out, path)
		return err
	})
	add("show", "Print the values in force here, and where each came from", func(w world, path string) error {
		settings, err := config.For(w.Machine, "", nil)
		if err != nil {
			return err
		}
		s.say().Print(settings.Warnings...)
		return showConfig(s.Out, settings.Values, ui.Tilde(path, w.Home), w.Home)
	})
	return cmd
}

func showConfig(out io.Writer, values []config.Value, file, home string) error {
	table := ui.NewTable(out, "KEY", "VALUE", "FROM")
	for _, v := range values {
		from := file
		switch {
		case v.Default:
			from = "default"
		case v.Ignored:
			from = ui.Tilde(v.File, home) + ", ignored until you run `nd7 trust`"
		case v.File != "":
			from = ui.Tilde(v.File, home)
		case v.Project != "":
			from += ", project " + v.Project
		}
		table.Row(v.Key, v.Text, from)
	}
	return table.Flush()
}
