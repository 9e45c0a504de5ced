// Package nd7exec is nd7-exec: the one way out of the floor, which leads only
// into the session's per-command policy.
//
// On macOS any confined caller can start it unconfined, so no decision here may
// depend on the environment or the working directory.
package nd7exec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// Exit codes for nd7-exec's own failures.
const (
	codeUsage   = 2
	codeRefused = 126
)

var errNoSession = errors.New("not inside an nd7 session: only a program started by `nd7 run` can use nd7-exec")

// Main runs nd7-exec. It returns, with an exit code, only if the command did not run.
func Main(args []string, stderr io.Writer) int {
	if len(args) != 2 || args[0] != "-c" {
		fmt.Fprintln(stderr, "usage: nd7-exec -c COMMAND")
		return codeUsage
	}
	err := run(args[1])
	fmt.Fprintln(stderr, "nd7-exec:", err)
	return codeRefused
}

// execShell replaces this process with the shell. It returns only if that fails.
func execShell(shell, command string) error {
	err := syscall.Exec(shell, []string{shell, "-c", command}, os.Environ())
	return fmt.Errorf("cannot run %s: %w", shell, err)
}
