package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func newLearn(s Streams) *cobra.Command {
	var save, projectFile bool
	cmd := &cobra.Command{
		Use:   "learn [--save | --project-file]",
		Short: "Suggest a config from the logs of this project's sessions",
		Long: `Print, from this project's logs, the programs that ran under nd7 run --record and the
hosts that were reached, as an exec allowlist and a network filter. What was refused, or
granted for one session, follows as comments, which --save leaves out.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, func(w world, _ []string) error { return runLearn(w, save, projectFile) }),
	}
	cmd.Flags().BoolVar(&save, "save", false, "then add it to this project's entry in the config file")
	cmd.Flags().BoolVar(&projectFile, "project-file", false, "then write it to a new .nd7.yaml, to share with the project")
	cmd.MarkFlagsMutuallyExclusive("save", "project-file")
	return cmd
}

func runLearn(w world, save, projectFile bool) error {
	suggested, err := suggestConfig(w.Machine)
	if err != nil {
		return err
	}
	text, err := suggested.Text(w.Machine)
	if err == nil {
		_, err = io.WriteString(w.Out, text)
	}
	w.say().Print(suggested.Warnings...)
	if suggested.Recorded == 0 {
		w.say().Printf("programs are logged only under `nd7 run --record`")
	}
	switch {
	case err != nil || (!save && !projectFile):
		return err
	case suggested.Observed.Empty():
		return errors.New("there is nothing to save")
	case projectFile:
		path, err := config.WriteProjectFile(w.Machine, suggested.Project, suggested.Observed)
		if err == nil {
			w.say().Printf("wrote %s; it applies after `nd7 trust`", ui.Tilde(path, w.Home))
		}
		return err
	}
	if err := config.Save(w.Machine, suggested.Project, suggested.Observed); err != nil {
		return fmt.Errorf("not saved: %w", err)
	}
	w.say().Printf("saved in %s, for later sessions in %s", ui.Tilde(config.Path(w.Machine), w.Home), ui.Tilde(suggested.Project, w.Home))
	return nil
}
