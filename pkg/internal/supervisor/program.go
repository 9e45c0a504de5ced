package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// program is what runs under the floor.
type program struct {
	path string
	args []string
	// warnings are about its arguments.
	warnings []ui.Note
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
	if r.Agent != nil {
		detected = r.Agent
	}
	if detected == nil || r.AgentSettings == nil {
		return 0, nil
	}
	r.agent, err = detected.Prepare(r.Host.AgentHost(), r.Args, r.AgentSettings(detected))
	if err != nil {
		return CodeFailed, err
	}
	needs := r.agent.Needs()
	r.Out.Print(needs.Outside...)
	r.grantDirs(needs.Dirs)
	if name := filepath.Base(needs.Shell); name == "bash" || name == "zsh" {
		r.Host.Env = r.Host.Env.With("SHELL", needs.Shell)
	}
	return 0, nil
}

// grantDirs treats the directories on the agent's command line as --write does.
// The agent starts without one that is missing, so that is only a warning.
func (r *run) grantDirs(dirs []string) {
	layer := compile.Layer{Source: policy.FromFlag}
	for _, dir := range dirs {
		if info, err := os.Stat(r.Host.Abs(dir)); dir == "" || err != nil || !info.IsDir() {
			r.program.warnings = append(r.program.warnings, ui.Notef("%q is not a directory, so it is not made writable", dir))
			continue
		}
		layer.Grants = append(layer.Grants, grant.Of(grant.Write, dir)...)
	}
	r.Options.Policy.Layers = append(slices.Clone(r.Options.Policy.Layers), layer)
}

// launchAgent lets an agent finish its own arguments and environment.
func (r *run) launchAgent(box sandbox) (err error) {
	if r.agent == nil {
		return nil
	}
	r.launch, err = r.agent.Launch(agent.Session{
		Policy: &r.record.Policy, Env: r.Env,
		Self: r.Host.Self, Exit: r.Host.Exit, Shell: r.record.Shell,
		Shared: box.shared(), Scratch: box.scratch(), Temp: r.Temp, OnTerminal: r.onTerminal(),
	})
	if err != nil {
		return err
	}
	r.program.args = r.launch.Args
	r.Env = r.launch.Env
	r.Warnings = slices.Concat(r.Warnings, r.program.warnings, r.launch.Warnings)
	r.Notes = slices.Concat(r.Notes, r.launch.Notes, r.agentNotes())
	return r.update(func(record *session.Record) {
		record.Agent = r.agent.Agent().Info().Name
		record.Routed = r.launch.Routed
		record.Restartable = r.launch.Restart != nil
		if box.scratch() == "" { // The shared directory is read-only already.
			return
		}
		for _, file := range r.launch.Protected {
			record.Policy.Rules = append(record.Policy.Rules, policy.Rule{Kind: policy.Protect, Path: file, Source: fromHook})
		}
		for _, program := range r.launch.Programs {
			if record.Policy.LimitExec {
				record.Policy.Rules = append(record.Policy.Rules, policy.Rule{Kind: policy.Exec, Path: program, Source: fromHook})
			}
		}
	})
}

// agentNotes says what is different about this agent under nd7.
func (r *run) agentNotes() (notes []ui.Note) {
	info := r.agent.Agent().Info()
	if info.Name == registry.Default().Info().Name { // It warns of each setting that takes something away.
		return nil
	}
	var missing []string
	if !r.launch.Routed {
		missing = append(missing, "live grants of paths")
	}
	if !r.launch.Hooked {
		missing = append(missing, "hints after a refusal", "the prompt for a refused path")
	}
	if r.launch.Restart == nil {
		missing = append(missing, "restart with resume")
	}
	// Only a broker sees the commands that go through nd7-exec.
	if !r.launch.Hooked && (!r.launch.Routed || r.backend.Profiles) {
		missing = append(missing, "checkpoints between commands")
	}
	if len(missing) > 0 {
		notes = append(notes, ui.Notef("not available with %s: %s", info.Title, strings.Join(missing, ", ")))
	}
	return notes
}

// tempPrefix begins the names that the session can write in the machine's /tmp.
func (r *run) tempPrefix() string {
	if r.agent == nil {
		return registry.Default().Info().TempPrefix
	}
	return r.agent.Agent().Info().TempPrefix
}

// Routed reports whether a session's program is an agent that sends its shell commands through nd7-exec.
func Routed(r *session.Record) bool {
	// The record of an earlier release does not say, and that release routed the one agent that it knew.
	return r.Routed || (r.Agent == "" && registry.Default().Detect(r.Program[0], r.Program[0]))
}
