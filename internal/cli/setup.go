package cli

import (
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/internal/install"
	"github.com/nd7-dev/nd7/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func newSetup(s Streams) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "setup [--remove]",
		Short: "Install a root-owned nd7-exec (needs sudo)",
		Long: `Copy nd7 and nd7-exec to /opt/nd7, owned by root, so that nothing running as you can
replace the sandbox's exit. Where Ubuntu restricts user namespaces, also install the
AppArmor profile that allows them. Run it again after each upgrade.`,
		Args: cobra.NoArgs,
		RunE: action(codeFailed, func(*cobra.Command, []string) error {
			system := policy.System(runtime.GOOS)
			binaries, err := install.Find()
			if err != nil {
				return err
			}
			if os.Geteuid() != 0 && remove {
				return ui.Notef("only root can change /opt/nd7: run it again with sudo")
			} else if os.Geteuid() != 0 {
				return ui.Notef("only root can change /opt/nd7").Hint(binaries.SetupCommand(system))
			}
			var files []string
			verb := "removed"
			if remove {
				files, err = install.Remove()
			} else {
				verb = "installed"
				files, err = install.Setup(binaries, system)
			}
			if len(files) > 0 {
				s.say().Printf("%s %s", verb, strings.Join(files, ", "))
			} else if err == nil {
				s.say().Printf("there was nothing to remove")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "undo it")
	return cmd
}
