package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// program is what runs under the floor, as it is to be started next.
type program struct {
	box.Program
	// agent is nil unless the program is a known agent, and launch is then how it is started.
	agent  *agent.Invocation
	launch agent.Launch
	// inPlaceOfWithheld is what the program has of some withheld variables.
	inPlaceOfWithheld environ.Env
	// swiftRules protect the front ends of Swift's tools, and let them run.
	swiftRules []policy.Rule
	// started is the record under which the running program began, and restarted is when, if that was a restart.
	started   *session.Record
	restarted time.Time
	// changed has a value when the record may ask for a restart.
	changed chan struct{}
	// readsKeys is true once the program has been seen to read single keys from the terminal.
	readsKeys atomic.Bool

	mu           sync.Mutex
	conversation agent.Conversation
}

// findProgram looks the program up, and adds to the options what an agent's command line asks for.
func findProgram(o *Options, r *report.Report) (*program, int, error) {
	name := o.Args[0]
	if o.Host.Workspace != nil && strings.Contains(name, "/") {
		name = filepath.Join(o.Host.Real(filepath.Dir(name)), filepath.Base(name))
	}
	path, code, err := LookPath(name, o.Host.Dir)
	if err != nil {
		return nil, code, err
	}
	p := &program{Program: box.Program{Path: path, Dir: o.Host.Dir, Args: o.Args}, changed: make(chan struct{}, 1)}
	detected := o.Agent
	if detected == nil {
		detected = registry.Detect(o.Args[0], o.Host.Real(path))
	}
	if detected == nil || o.AgentSettings == nil {
		return p, 0, nil
	}
	p.agent, err = prepareAgent(o, detected)
	if err != nil {
		return nil, CodeFailed, err
	}
	needs := p.agent.Needs
	r.Print(needs.Outside...)
	o.Policy.Layers = append(slices.Clone(o.Policy.Layers), grantDirs(o.Host.Machine, needs.Dirs, r))
	if name := filepath.Base(needs.Shell); name == "bash" || name == "zsh" {
		o.Host.Env = o.Host.Env.With("SHELL", needs.Shell)
	}
	return p, 0, nil
}

// LookPath finds a program as a shell would. With an error it returns nd7's exit code.
func LookPath(name, dir string) (path string, code int, err error) {
	path, err = exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound) && registry.Named(name) != nil:
		return "", box.CodeNotFound, fmt.Errorf("%s is not on PATH: install %s first, outside nd7", name, registry.Named(name).Title)
	case errors.Is(err, exec.ErrNotFound):
		return "", box.CodeNotFound, fmt.Errorf("%s is not on PATH", name)
	case errors.Is(err, fs.ErrNotExist):
		return "", box.CodeNotFound, fmt.Errorf("%s does not exist", name)
	case err != nil && !errors.Is(err, exec.ErrDot): // With ErrDot, the user's PATH names the working directory.
		return "", box.CodeCannotRun, fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
	}
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	return path, 0, nil
}

// grantDirs treats the directories on the agent's command line as --write does.
// The agent starts without one that is missing, so that is only a warning.
func grantDirs(m compile.Machine, dirs []string, r *report.Report) compile.Layer {
	layer := compile.Layer{Source: policy.FromFlag}
	for _, dir := range dirs {
		if info, err := os.Stat(m.Real(dir)); dir == "" || err != nil || !info.IsDir() {
			r.Warn(ui.Notef("%q is not a directory, so it is not made writable", dir))
			continue
		}
		layer.Grants = append(layer.Grants, grant.Of(grant.Write, dir)...)
	}
	return layer
}

// launchAgent lets an agent finish its own arguments and environment.
func (r *run) launchAgent() (err error) {
	p := r.program
	if p.agent == nil {
		return nil
	}
	s := agent.Session{
		Policy: &r.plan.Policy, Env: p.Env, Self: r.Host.Self, Exit: r.Host.Exit, Shell: p.started.Shell,
		Shared: r.shared, Temp: r.plan.Temp, OnTerminal: r.onTerminal(),
	}
	if dir := r.plan.AgentDir; dir != nil {
		for _, c := range dir.Copies {
			s.Copies = append(s.Copies, c.Name)
		}
	}
	p.launch, err = p.agent.Launch(s)
	if err != nil {
		return err
	}
	p.Args = p.launch.Args
	p.Env = p.launch.Env
	r.report.Warn(p.launch.Warnings...)
	r.report.Note(slices.Concat(p.launch.Notes, p.notes(r.session.Backend))...)
	return r.session.Amend(func(record *session.Record) {
		record.Agent = p.agent.Spec.Name
		record.Routed = p.launch.Routed
		record.Restartable = p.launch.Restart != nil
	})
}

// notes says what is different about this agent under nd7.
func (p *program) notes(b backend.Backend) (notes []ui.Note) {
	info := p.agent.Spec
	if info.Name == registry.Default().Name { // It warns of each setting that takes something away.
		return nil
	}
	var missing []string
	if !p.launch.Routed {
		missing = append(missing, "live grants of paths")
	}
	if !p.launch.Hooked {
		missing = append(missing, "hints after a refusal", "the prompt for a refused path")
	}
	if p.launch.Restart == nil {
		missing = append(missing, "restart with resume")
	}
	// Only a broker sees the commands that go through nd7-exec.
	if !p.launch.Hooked && (!p.launch.Routed || b.Profiles) {
		missing = append(missing, "checkpoints between commands")
	}
	if len(missing) > 0 {
		notes = append(notes, ui.Notef("not available with %s: %s", info.Title, strings.Join(missing, ", ")))
	}
	return notes
}

// unwrap takes off what the agent has put around a command.
func (p *program) unwrap(script string) string {
	if p.launch.Unwrap == nil {
		return script
	}
	return p.launch.Unwrap(script)
}
