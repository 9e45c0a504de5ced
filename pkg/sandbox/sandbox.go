// Package sandbox runs a program under nd7's defaults, on macOS and on Linux.
//
// The program gets what `nd7 run` would give it: the core rules, the default
// presets and the user's ~/.nd7/config.yaml. It can write its working directory
// and what the presets add, such as build caches and a coding agent's state. Of
// the rest of the home directory it sees only the tools and their settings, unless
// Options.Read names more or Options.Without has "home". It
// cannot read ~/.ssh or the other hidden paths, and does not get variables that
// look like secrets. By default it reaches only the package registries and the
// mirrors that the user's settings name. Options.Host adds others.
//
// nd7 need not be installed, so the program has no nd7-exec, and live grants of
// paths do not reach it, but for those to read on Linux. Each command is a session: `nd7 status` lists it, and
// it leaves a log in ~/.nd7/logs.
//
// The sandbox is set up by the calling program, started again. So main must
// call [Init] first.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Options widens or narrows the defaults. Each list takes the values of the
// flag of `nd7 run` that has its name. The zero value changes nothing.
type Options struct {
	Write, Read, Hide     []string
	Connect, Listen, Host []string
	Preset, Without       []string
	// Env names variables to keep although they look like secrets.
	Env []string
	// Network overrides the mode in the user's config. If neither gives one, it is [policy.NetworkFilter],
	// or [policy.NetworkHTTPS] without the preset filter.
	Network policy.Network
}

func (o Options) grants() []grant.Grant {
	return slices.Concat(
		grant.Of(grant.Write, o.Write...), grant.Of(grant.Read, o.Read...), grant.Of(grant.Hide, o.Hide...),
		grant.Of(grant.Connect, o.Connect...), grant.Of(grant.Listen, o.Listen...), grant.Of(grant.Host, o.Host...),
		grant.Of(grant.Preset, o.Preset...), grant.Of(grant.Without, o.Without...), grant.Of(grant.Env, o.Env...))
}

// Command returns a command that runs a program in a sandbox. Set its Dir, Env
// and streams as for any [exec.Cmd]. Dir is the directory that it can write, and
// must not be the home directory or above it.
//
// The exit status is the program's. If the sandbox cannot be set up, nothing
// runs, the reason is on standard error, and the status is 125; it is 126 or 127
// if the program cannot run or is not found. Warnings go to standard error too.
// When ctx ends, the program gets SIGTERM. Set WaitDelay to bound the wait for it.
func Command(ctx context.Context, o Options, name string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if !initialized {
		err = errors.New("sandbox: main must call sandbox.Init first")
	}
	if name == "" {
		err = errors.Join(err, errors.New("sandbox: the program's name is empty"))
	}
	options, _ := json.Marshal(o) // It holds only text.
	cmd := exec.CommandContext(ctx, self)
	cmd.Args = append([]string{supervisorName, string(options), name}, args...)
	cmd.Err = errors.Join(err, o.check())
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// check refuses text that JSON would change, so that no other path is hidden than the one named.
func (o Options) check() error {
	for _, g := range o.grants() {
		if err := policy.CheckText(g.Value); err != nil {
			return err
		}
	}
	return nil
}
