// Package exit is nd7-exec: the one way out of the floor, which leads only
// into the session's per-command policy.
//
// On macOS it starts unconfined on a caller's say, so no decision here may
// depend on the environment or the working directory.
package exit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// Exit codes of nd7-exec's own.
const (
	codeUsage   = 2
	codeRefused = 126
)

var errNoSession = errors.New("not inside an nd7 session: only a program started by `nd7 run` can use nd7-exec")

// Main runs nd7-exec and returns its exit code.
func Main(args []string, stderr io.Writer) int {
	if len(args) != 2 || args[0] != "-c" {
		fmt.Fprintln(stderr, "usage: nd7-exec -c COMMAND")
		return codeUsage
	}
	code, err := run(args[1])
	if err != nil {
		fmt.Fprintln(stderr, "nd7-exec:", err)
		return codeRefused
	}
	return code
}

// becomeShell returns only if it fails.
func becomeShell(shell, command string) error {
	return fmt.Errorf("cannot run %s: %w", shell, syscall.Exec(shell, []string{shell, "-c", command}, os.Environ()))
}
