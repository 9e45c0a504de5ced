// Package supervisor is `nd7 run`: it makes a session, starts the program under the
// floor, stays as its parent, and cleans up after it.
package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent/claude"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Exit codes of nd7 run's own.
const (
	CodeFailed    = 125
	CodeCannotRun = 126
	CodeNotFound  = 127
)

// Options describes a run.
type Options struct {
	Machine compile.Machine
	Policy  compile.Options
	// Args is the program and its arguments.
	Args []string
	// Flags is nd7 run's own, as typed, for the command that resumes the session.
	Flags   []string
	Rewrite hook.Form
	// Prompts keeps Claude Code's own permission prompts.
	Prompts bool
	Quiet   bool
	Out     ui.Printer
	// Trial leaves ~/.nd7 as it was: other sessions are not swept, and there is no log.
	Trial bool
	// Built, if it is not nil, is shown the policy before the session starts.
	Built func(*compile.Result)
	// Files are the program's first descriptors. Nil means all that nd7 inherited.
	Files []*os.File
}

// Store returns the account's sessions.
func Store() (session.Store, error) {
	dir, err := session.DefaultDir()
	return session.Store{Dir: dir, Render: func(r *session.Record) (string, error) {
		return seatbelt.Render(&r.Policy, policy.Command, tag(r))
	}}, err
}

// run is one session, from start to end.
type run struct {
	Options
	*compile.Result
	store   session.Store
	record  *session.Record
	program program
	net     network
	witness *denial.Recorder
	// missing is the urgent files that must not appear, and moved those that did.
	missing []string
	moved   []checkpoint.Change
	// unseen is the warnings, until Claude Code has been given them to show.
	unseen  atomic.Pointer[[]ui.Note]
	cleanUp []func()
	// claude is nil unless the program is Claude Code, which alone gets the hook.
	claude *claudeCode
}

// program is what runs under the floor.
type program struct {
	path string
	args []string
}

// Run runs a session. It returns the program's exit status, or one of nd7's own
// with the reason.
func Run(o Options) (int, error) {
	// From here on no signal ends nd7 before it has cleaned up.
	signals := sig.Catch(syscall.SIGPIPE)
	defer signal.Stop(signals)
	r := &run{Options: o}
	if code, err := r.findProgram(); err != nil {
		return code, err
	}
	if err := r.prepare(); err != nil {
		return CodeFailed, err
	}
	r.atEnd(r.remove)
	defer r.end()
	r.openLog()
	code, err := r.live(signals)
	r.closeLog(code)
	return code, err
}

// live is the session from its sandbox to its last report.
func (r *run) live(signals chan os.Signal) (int, error) {
	watched, missing := r.unguarded()
	r.missing = missing
	box, err := r.open()
	if err != nil {
		return CodeFailed, err
	}
	r.atEnd(box.close)
	if err := r.openNetwork(box); err != nil {
		return CodeFailed, err
	}
	if err := r.openDesk(box.shared()); err != nil {
		return CodeFailed, err
	}
	if r.Machine.System == policy.Darwin {
		if err := r.fitProfile(SystemCompiler(r.Machine.Self)); err != nil {
			return CodeFailed, err
		}
	}
	stopObserving := sync.OnceFunc(r.observeSeatbelt())
	r.atEnd(stopObserving)
	if err := r.announce(box); err != nil {
		return CodeFailed, err
	}
	changes := r.watchFiles(watched)
	lazy.FreeMemory()
	code, err := r.supervise(box, signals)
	box.close() // so that nothing changes after the last look
	stopObserving()
	r.Out.Print(r.witness.Summary()...)
	r.reportChanges(changes())
	r.farewell()
	return code, err
}

// atEnd adds a step to the clean-up, which runs the last first.
func (r *run) atEnd(step func()) { r.cleanUp = append(r.cleanUp, step) }

func (r *run) end() {
	for _, step := range slices.Backward(r.cleanUp) {
		step()
	}
}

func (r *run) findProgram() (int, error) {
	name := r.Args[0]
	path, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound) && name == "claude":
		return CodeNotFound, errors.New("claude is not on PATH: install Claude Code first, outside nd7")
	case errors.Is(err, exec.ErrNotFound):
		return CodeNotFound, fmt.Errorf("%s is not on PATH", name)
	case errors.Is(err, fs.ErrNotExist):
		return CodeNotFound, fmt.Errorf("%s does not exist", name)
	case err != nil && !errors.Is(err, exec.ErrDot): // with ErrDot, the user's PATH names the working directory
		return CodeCannotRun, fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
	}
	if !filepath.IsAbs(path) {
		path = r.Machine.Dir + "/" + path
	}
	r.program = program{path: path, args: r.Args}
	if claude.Is(name, r.Machine.Real(path)) {
		return CodeFailed, r.readClaude()
	}
	return 0, nil
}

// prepare checks everything that it can before it creates the session.
func (r *run) prepare() (err error) {
	m := r.Machine
	if err := install.Check(m.Exit, m.System); err != nil {
		return err
	}
	r.Options.Policy.Program = r.program.path
	r.Result, err = compile.Build(m, r.Options.Policy)
	if err != nil {
		return err
	}
	if r.Built != nil {
		r.Built(r.Result)
	}
	// A link that lies in the real /tmp is not there inside.
	if r.Result.Policy.Access(policy.Floor, filepath.Clean(r.program.path)) == policy.Own {
		r.program.path = m.Real(r.program.path)
	}
	r.store, err = Store()
	if err != nil {
		return err
	}
	r.store.Dir = m.Real(r.store.Dir)
	if err := install.CheckOwner(m.StateDir()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !r.Trial {
		if err := r.store.Sweep(); err != nil {
			r.Warnings = append(r.Warnings, ui.Notef("cannot remove what a killed session left: %v", err))
		}
	}
	r.record = &session.Record{Began: time.Now(), Program: r.Args, Shell: m.Shell(), Policy: r.Result.Policy}
	if err := r.store.Create(r.record); err != nil {
		return fmt.Errorf("cannot make the session's record: %w", err)
	}
	r.Warnings = append(r.Warnings, compile.MakeDirectories(r.record.Policy.Rules)...)
	return nil
}

// update changes the session's record before the program starts.
func (r *run) update(change func(*session.Record)) error {
	record, err := r.store.Update(r.record.PID, func(record *session.Record) error {
		change(record)
		return nil
	})
	if err == nil {
		r.record = record
	}
	return err
}

// keepScratch has a new directory removed with the session, even if nd7 is killed.
func (r *run) keepScratch(dir string) error {
	if err := r.update(func(record *session.Record) { record.Scratch = dir }); err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	return nil
}

func (r *run) remove() {
	if err := r.store.Remove(r.record.PID); err != nil {
		r.Out.Printf("cannot remove the session's directory: %v", err)
	}
}

// announce finishes the program's arguments and tells the user what the boundary is.
func (r *run) announce(box sandbox) error {
	if r.claude != nil {
		if err := r.hookClaude(box.shared()); err != nil {
			return err
		}
	}
	if due := r.Machine.Copy.Due(); due != "" {
		r.Notes = append(r.Notes, ui.Notef("%s; run `nd7 setup` to install one", due))
	}
	if !r.Quiet {
		r.Out.Print(append(r.summary(), r.Notes...)...)
	}
	r.Out.Print(r.Warnings...)
	r.unseen.Store(&r.Warnings)
	return nil
}
