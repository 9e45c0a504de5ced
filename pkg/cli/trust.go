package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type trustOptions struct {
	project     text
	yes, revoke bool
}

func newTrust(s Streams) *cobra.Command {
	var o trustOptions
	cmd := &cobra.Command{
		Use:   "trust [flags]",
		Short: "Let the project's .nd7.yaml apply to its sessions",
		Long: `Show the project's .nd7.yaml with its warnings, ask, and pin its content. Until then, and after
any change to it, it can only hide .env files. Trust covers the repository's worktrees, and no other clone.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	cmd.Flags().Var(&o.project, "project", "the project's `DIR`, in place of the working directory")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.revoke, "revoke", false, "end the trust, for sessions that start from now on")
	return cmd
}

func (o *trustOptions) run(w world, _ []string) error {
	project := w.Real(cmp.Or(string(o.project), w.Dir))
	if o.revoke {
		revoked, err := config.RevokeTrust(w.Machine, project)
		for _, path := range revoked {
			w.say().Printf("%s is no longer trusted; a session that is running keeps what it started with", ui.Tilde(path, w.Home))
		}
		if err == nil && len(revoked) == 0 {
			w.say().Printf("nothing was trusted in %s", ui.Tilde(project, w.Home))
		}
		return err
	}
	settings, err := config.For(w.Machine, project, nil)
	if err != nil {
		return err
	}
	if len(settings.Files) == 0 {
		return fmt.Errorf("%s has no %s; `nd7 learn --project-file` writes one", ui.Tilde(project, w.Home), config.ProjectFileName)
	}
	for _, file := range settings.Files {
		if err := o.review(w, settings, file); err != nil {
			return err
		}
	}
	return nil
}

func (o *trustOptions) review(w world, settings *config.Settings, file *config.ProjectFile) error {
	name := ui.Tilde(file.Path, w.Home)
	if file.Trusted {
		w.say().Printf("%s is trusted already", name)
		return nil
	}
	w.say().Printf("%s holds:", name)
	fmt.Fprintln(w.Out, ui.EscapeLines(strings.TrimRight(strings.ReplaceAll(string(file.Content), "\r\n", "\n"), "\n")))
	if difference := file.Difference(); len(difference) > 0 {
		w.say().Print(ui.Notef("since you last trusted %s", name).Hint(difference...))
	}
	without, err := compile.Build(w.Machine, settings.Options(string(o.project), nil))
	if err != nil {
		return err
	}
	trusted, err := config.IfTrusted(w.Machine, string(o.project), file)
	if err == nil {
		_, err = compile.Build(w.Machine, trusted.Options(string(o.project), nil))
	}
	if err != nil {
		return fmt.Errorf("%s cannot be trusted, since no session would start with it: %w", name, err)
	}
	w.say().Print(effectOfTrust(approval.Judge{Machine: w.Machine, Policy: &without.Policy}, file))
	if !o.yes && !confirm(w.Streams, "Trust it?") {
		return errors.New("it is not trusted; to trust it, answer y or pass --yes")
	}
	if err := file.Trust(w.Machine); err != nil {
		return err
	}
	changes, _ := w.heldStore().List(func(e held.Entry) bool { return e.InEffect && e.Path == file.Path }) // nd7 status reports one that is damaged.
	if err := w.heldStore().Accept(changes...); err != nil {
		return err
	}
	w.say().Printf("%s is trusted, until it changes or you run `nd7 trust --revoke`", name)
	return nil
}

// effectOfTrust lists the values of a file that trust would put in force, with their warnings.
func effectOfTrust(e approval.Judge, file *config.ProjectFile) ui.Note {
	name := ui.Tilde(file.Path, e.Home)
	if len(file.Ignored) == 0 {
		return ui.Notef("nothing in %s needs your trust at present", name)
	}
	note := ui.Notef("with your trust, these settings of %s apply too", name)
	warned := map[string]bool{}
	for _, v := range file.Ignored {
		var warnings []string
		if warning := keyWarnings[v.Key]; warning != "" && !warned[v.Key] {
			warnings = append(warnings, warning)
			warned[v.Key] = true
		}
		if warning := grantWarning(e, grant.Grant{Kind: grant.Kind(v.Key), Value: v.Text}); warning != "" {
			warnings = append(warnings, warning)
		}
		line := v.Key + ": " + ui.Tilde(v.Text, e.Home)
		if len(warnings) > 0 {
			line += "  # warning: " + strings.Join(warnings, "; ")
		}
		note = note.Hint(line)
	}
	return note
}

// keyWarnings says what a key can cost, whatever its value. Each is shown once.
var keyWarnings = map[string]string{
	"network":             "this decides which hosts the session can reach, your own hooks included",
	"reduced":             "this decides how well the session is isolated",
	"quiet":               "this decides whether nd7 says what the boundary is",
	"undo":                "this decides whether nd7 takes checkpoints",
	"undo_max_size":       "it may remove checkpoints",
	"undo_max_days":       "it may remove checkpoints",
	string(grant.Without): "the session loses what these presets protect or allow",
	string(grant.Hide):    "hiding a hook or a tool's settings switches off what you set there",
	string(grant.Exec):    "a hook of yours cannot start a program that is not listed",
}

// grantWarning returns "" for a value that allows nothing. An empty exec list is one, and its text is no path.
func grantWarning(e approval.Judge, g grant.Grant) string {
	if g.Kind.Spec().Verb == "" || g.Value == config.EmptyList {
		return ""
	}
	return e.WarnOf(g)
}
