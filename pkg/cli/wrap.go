package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/install"
)

// wrapArgs turns the wrapper's arguments into those of nd7. An editor passes the program first. The SDK passes only flags.
// The returned function removes what it has made.
func wrapArgs(args []string) (_ []string, cleanUp func()) {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		args = slices.Insert(args, 0, registry.Default().Name)
	}
	flags := []string{"run", "--quiet", "--ask=false"}
	cleanUp = func() {}
	// An editor asks these from any directory, the home directory included, and they need no project.
	if slices.Equal(args[1:min(3, len(args))], []string{"auth", "status"}) || slices.Equal(args[1:], []string{"--version"}) {
		if empty, err := os.MkdirTemp("", install.WrapName); err == nil { // Otherwise the working directory has to do.
			flags = append(flags, "--undo=false", "--project", empty)
			// The session cannot see the working directory, so it starts in its project.
			if program, err := filepath.Abs(args[0]); err == nil && strings.Contains(args[0], "/") {
				args = slices.Concat([]string{program}, args[1:])
			}
			_ = os.Chdir(empty) // The start reports a directory that it cannot use.
			cleanUp = func() { _ = os.RemoveAll(empty) }
		}
	}
	return slices.Concat(flags, []string{"--"}, args), cleanUp
}
