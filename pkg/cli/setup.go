package cli

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func newSetup(s Streams) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "setup [--remove]",
		Short: "Install a root-owned nd7-exec (asks for your password)",
		Long: `Copy nd7 and nd7-exec to /opt/nd7, owned by root, so that nothing running as you can
replace nd7-exec, which applies the live grants. Where Ubuntu restricts user namespaces,
also install the AppArmor profile that allows them. Run it again after each upgrade.

On a terminal it runs itself through sudo. Anywhere else, run it as root.`,
		Args: cobra.NoArgs,
		RunE: action(codeFailed, func(cmd *cobra.Command, _ []string) error {
			system := policy.System(runtime.GOOS)
			binaries, err := install.Find()
			if err != nil {
				return err
			}
			if os.Geteuid() != 0 {
				return sudoSetup(s, cmd, binaries, remove)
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

// sudoSetup replaces this process with the same command under sudo. It names
// nd7 by its full path, because sudo has a PATH of its own.
func sudoSetup(s Streams, cmd *cobra.Command, binaries install.Binaries, remove bool) error {
	if nd7exec.Inside() {
		return insideError(cmd)
	}
	command := []string{"sudo", binaries.Self, "setup"}
	if remove {
		command = append(command, "--remove")
	}
	sudo, err := exec.LookPath("sudo")
	if err != nil {
		return ui.Notef("only root can change /opt/nd7, and sudo is not on PATH; as root, run").Hint(shellword.Join(command[1:]...))
	}
	// sudo asks for the password on the controlling terminal.
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return ui.Notef("only root can change /opt/nd7").Hint(shellword.Join(command...))
	}
	_ = tty.Close()
	s.say().Printf("only root can change /opt/nd7, so running %s", shellword.Join(command...))
	return fmt.Errorf("cannot run %s: %w", sudo, syscall.Exec(sudo, command, os.Environ()))
}
