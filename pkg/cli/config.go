package cli

import (
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func newConfig(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "config", Short: "Make, show or find the config file",
		RunE: func(*cobra.Command, []string) error { return usagef("use `nd7 config init`, `show` or `path`") },
	}
	add := func(name, short string, run func(w workspace, path string) error) {
		cmd.AddCommand(&cobra.Command{
			Use: name, Short: short, Args: cobra.NoArgs,
			RunE: action(codeFailed, func(*cobra.Command, []string) error {
				w, err := outside("config")
				if err != nil {
					return err
				}
				return run(w, config.Path(w.Machine))
			}),
		})
	}
	add("init", "Write a commented example, unless the file exists", func(_ workspace, path string) error {
		err := config.Init(path)
		if err == nil {
			s.say().Printf("wrote %s", path)
		}
		return err
	})
	add("path", "Print the file's path", func(_ workspace, path string) error {
		_, err := fmt.Fprintln(s.Out, path)
		return err
	})
	add("show", "Print the values in force here, and where each came from", func(w workspace, path string) error {
		c, err := config.Load(path)
		if err != nil {
			return err
		}
		return w.showConfig(s.Out, c, ui.Tilde(path, w.Home))
	})
	return cmd
}

func (w workspace) showConfig(out io.Writer, c *config.Config, file string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(key, value, from string) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", key, ui.Escape(value), ui.Escape(from))
	}
	row("KEY", "VALUE", "FROM")
	// For a key with one value, the last to give it wins.
	type setting struct{ key, value, from string }
	settings := []setting{{"network", "https", "default"}, {"claude.rewrite", "line", "default"}}
	for _, key := range []string{"claude.prompts", "quiet", "record", "reduced", "require_root_owned"} {
		settings = append(settings, setting{key, "false", "default"})
	}
	set := func(key, value, from string) {
		for i := range settings {
			if settings[i].key == key && value != "" {
				settings[i] = setting{key, value, from}
			}
		}
	}
	for _, o := range c.For(w.Machine, w.Dir) {
		from := file
		if o.Project != "" {
			from += ", project " + o.Project
		}
		for _, list := range o.Lists() {
			for _, value := range *list.Values {
				row(list.Flag, value, from)
			}
		}
		set("network", string(o.Network), from)
		set("record", switchText(o.Record), from)
		set("reduced", switchText(o.Reduced), from)
		set("quiet", switchText(o.Quiet), from)
	}
	set("require_root_owned", switchText(c.RequireRootOwned), file)
	set("claude.prompts", switchText(c.Claude.Prompts), file)
	set("claude.rewrite", string(c.Claude.Rewrite), file)
	for _, s := range settings {
		row(s.key, s.value, s.from)
	}
	return table.Flush()
}

func switchText(v *bool) string {
	if v == nil {
		return ""
	}
	return strconv.FormatBool(*v)
}
