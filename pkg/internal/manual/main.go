// Command manual writes the generated parts of docs/reference. Run it from the root of the checkout.
package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/cli"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
)

// The generated part of a page lies between these lines.
const begin, end = "<!-- make docs: begin -->\n", "<!-- make docs: end -->\n"

var generators = map[string]func() string{
	"docs/reference/commands.md": commands,
	"docs/reference/config.md":   configKeys,
	"docs/reference/presets.md":  presets,
}

func main() {
	for page := range generators {
		text, err := regenerated(page)
		if err == nil {
			err = os.WriteFile(page, []byte(text), 0o644)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

// regenerated returns a page as it should be.
func regenerated(page string) (string, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return "", err
	}
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("%s lacks the lines %q and %q", page, begin, end)
	}
	return before + begin + generators[page]() + end + after, nil
}

// plain keeps Markdown from reading a help text as markup.
var plain = strings.NewReplacer(`*`, `\*`, `|`, `\|`, `<`, `\<`, `~`, `\~`).Replace

// root has the commands in the order in which cli adds them, which is the order of need.
func root() *cobra.Command {
	cobra.EnableCommandSorting = false
	return cli.Root(cli.Streams{})
}

// commands describes each flag under the first command that has it, and names it under the others.
func commands() string {
	var page strings.Builder
	described := map[string]bool{}
	var all []*cobra.Command
	for _, cmd := range root().Commands() {
		if cmd.Name() == "workspace" { // Each of its commands has arguments and flags of its own.
			all = append(all, cmd.Commands()...)
		} else if !cmd.Hidden {
			all = append(all, cmd)
		}
	}
	for _, cmd := range all {
		fmt.Fprintf(&page, "\n### `%s %s`\n\n%s.\n", cmd.Parent().CommandPath(), strings.Replace(cmd.Use, " [flags]", "", 1), plain(cmd.Short))
		var items, shared []string
		for _, sub := range cmd.Commands() {
			if cmd.Name() == "completion" {
				shared = append(shared, "`"+sub.Name()+"`")
			} else {
				items = append(items, fmt.Sprintf("- `%s`: %s\n", sub.Name(), plain(sub.Short)))
			}
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			name := strings.TrimSpace("--" + f.Name + " " + value)
			if f.Shorthand != "" {
				name = "-" + f.Shorthand + "`, `" + name
			}
			switch {
			case f.Hidden:
			case described[name+usage]:
				shared = append(shared, "`--"+f.Name+"`")
			default:
				described[name+usage] = true
				items = append(items, fmt.Sprintf("- `%s`: %s\n", name, plain(usage)))
			}
		})
		if len(shared) > 0 {
			fmt.Fprintf(&page, "It takes %s.\n", strings.Join(shared, ", "))
		}
		if len(items) > 0 {
			page.WriteString("\n" + strings.Join(items, ""))
		}
	}
	return page.String() + "\n"
}

func presets() string {
	var always, onRequest strings.Builder
	for _, p := range preset.All() {
		list := &onRequest
		if p.Default || p.Finds == preset.Agent {
			list = &always
		}
		fmt.Fprintf(list, "- `%s`: %s.", p.Name, plain(p.Purpose))
		if p.Gives != "" {
			fmt.Fprintf(list, " **It exposes** %s.", plain(p.Gives))
		}
		list.WriteString("\n")
	}
	return "\n## On by default\n\n" + always.String() + "\n## On request\n\n" + onRequest.String() + "\n"
}

// meanings has the keys that are no flag of nd7 run.
var meanings = map[string]string{
	"claude.prompts":     "as `--prompts`",
	"claude.rewrite":     "`none` or `quoted`: [how commands are routed](agents.md#routing)",
	"projects":           "entries, each with a `path`, that hold for that directory and below",
	"require_root_owned": "nd7 refuses to run until you have run `nd7 setup`",
	"secret_commands":    "[commands that print secrets](secrets.md#sources)",
	"undo_max_days":      "[the age at which checkpoints go](undo.md#the-store)",
	"undo_max_size":      "[the size of each project's checkpoints](undo.md#the-store)",
}

// configKeys gives one row to the keys that differ only in name.
func configKeys() string {
	run, _, _ := root().Find([]string{"run"})
	var rows []string
	names := map[string][]string{}
	for _, k := range config.Keys() {
		meaning := meanings[k.Name]
		if run.Flags().Lookup(k.Name) != nil {
			meaning = "as the flag"
		}
		if meaning == "" {
			panic("meanings lacks the key " + k.Name)
		}
		row := fmt.Sprintf("%s | %s | %s", cmp.Or(k.Default, "empty"), map[bool]string{true: "yes", false: "no"}[k.InProject], meaning)
		if !slices.Contains(rows, row) {
			rows = append(rows, row)
		}
		names[row] = append(names[row], "`"+k.Name+"`")
	}
	table := "\n| Key | Default | For one project | Meaning |\n|---|---|---|---|\n"
	for _, row := range rows {
		table += fmt.Sprintf("| %s | %s |\n", strings.Join(names[row], ", "), row)
	}
	return table + "\n"
}
