// Package tool prepares the user's programs, such as git, for nd7 to run outside a session.
package tool

import (
	"context"
	"os/exec"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
)

// Env returns the environment for such a program. On macOS /usr/bin/git and its kin start whatever
// xcrun's cache names, and a session with a wide grant could have written that, so they are told to ignore it.
func Env(env environ.Env) environ.Env { return env.With("xcrun_nocache", "1") }

// Command is [exec.CommandContext] with that environment.
func Command(ctx context.Context, env environ.Env, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = Env(env)
	return cmd
}
