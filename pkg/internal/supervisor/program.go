package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/session"
)

// program is what runs under the floor.
type program struct {
	path string
	args []string
}

func (r *run) findProgram() (int, error) {
	name := r.Args[0]
	path, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound) && registry.Named(name) != nil:
		return CodeNotFound, fmt.Errorf("%s is not on PATH: install %s first, outside nd7", name, registry.Named(name).Info().Title)
	case errors.Is(err, exec.ErrNotFound):
		return CodeNotFound, fmt.Errorf("%s is not on PATH", name)
	case errors.Is(err, fs.ErrNotExist):
		return CodeNotFound, fmt.Errorf("%s does not exist", name)
	case err != nil && !errors.Is(err, exec.ErrDot): // With ErrDot, the user's PATH names the working directory.
		return CodeCannotRun, fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
	}
	if !filepath.IsAbs(path) {
		path = r.Host.Dir + "/" + path
	}
	r.program = program{path: path, args: r.Args}
	detected := registry.Detect(name, r.Host.Real(path))
	if detected == nil || r.AgentSettings == nil {
		return 0, nil
	}
	r.agent, err = detected.Prepare(r.Host.AgentHost(), r.Args, r.AgentSettings(detected))
	return CodeFailed, err
}

// launchAgent lets an agent finish its own arguments and environment.
func (r *run) launchAgent(box sandbox) (err error) {
	if r.agent == nil {
		return nil
	}
	r.launch, err = r.agent.Launch(agent.Session{
		Policy: &r.record.Policy, Env: r.Env,
		Self: r.Host.Self, Exit: r.Host.Exit, Shell: r.record.Shell,
		Shared: box.shared(), Scratch: box.scratch(),
	})
	if err != nil {
		return err
	}
	r.program.args = r.launch.Args
	r.Env = r.launch.Env
	r.Warnings = append(r.Warnings, r.launch.Warnings...)
	return r.update(func(record *session.Record) {
		record.Agent = r.agent.Agent().Info().Name
		record.Routed = r.launch.Routed
	})
}

// Routed reports whether a session's program is an agent that sends its shell commands through nd7-exec.
func Routed(r *session.Record) bool {
	// The record of an earlier release does not say, and that release routed every agent that it knew.
	return r.Routed || (r.Agent == "" && registry.Detect(r.Program[0], r.Program[0]) != nil)
}
