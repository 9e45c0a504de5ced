// Package supervisor is `nd7 run`: it makes a session, starts the program under
// the floor, stays as its parent, and cleans up after it. Its Controller changes
// the grants of a running session.
package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/watch"
	"github.com/nd7-dev/nd7/pkg/internal/denial"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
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
	Host   Installation
	Policy compile.Options
	// Args is the program and its arguments.
	Args []string
	// Flags is nd7 run's own, as typed, for the command that resumes the session.
	Flags []string
	// Agent is the agent that the user says the program is. If it is nil, nd7 goes by the program's name and path.
	Agent agent.Agent
	// AgentSettings returns an agent's section of the config. If it is nil, no program is treated as an agent.
	AgentSettings func(agent.Agent) agent.Settings
	Quiet         bool
	// Ask says whether nd7 prompts on the session's terminal, and Undo whether it takes checkpoints. If one is nil, it does for an agent.
	Ask, Undo  *bool
	UndoLimits checkpoint.Limits
	Out        ui.Printer
	// Trial leaves ~/.nd7 as it was: other sessions are not swept, and there is no log.
	Trial bool
	// Built, if it is not nil, is shown the policy before the session starts.
	Built func(*compile.Result)
	// Files are the program's first descriptors. Nil means all that nd7 inherited.
	Files []*os.File
}

// run is one session, from start to end.
type run struct {
	Options
	*compile.Result
	backend  backend.Backend
	record   *session.Record
	follower follower
	copies   copies
	program  program
	// gitConfigs are the git config files of which the session has a private copy.
	gitConfigs []*gitConfig
	// agent is nil unless the program is a known agent, and launch is then how it is started.
	agent    agent.Invocation
	launch   agent.Launch
	recorder *denial.Recorder
	proxy    *proxy.Proxy
	// relay is nil unless the session has a terminal of its own. messages is nil unless nd7's own go to that terminal too.
	relay     *terminal.Relay
	messages  *messageWriter
	requests  *approval.Queue
	hooks     *denial.Server
	restarter restarter
	vault     *vault
	// checkpoints is nil unless the session takes them.
	checkpoints *checkpointer
	// private is nil unless the session has a network namespace.
	private *proxy.Transparent
	// missing is the git files that must not appear, and moved those that did.
	missing []string
	moved   []watch.Change
	// unseen is the warnings, until the agent has been given them to show.
	unseen  atomic.Pointer[[]ui.Note]
	cleanUp []func()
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
	if err := r.compilePolicy(); err != nil {
		return CodeFailed, err
	}
	if err := r.createRecord(); err != nil {
		return CodeFailed, err
	}
	r.atEnd(r.removeRecord)
	defer r.end()
	r.openLog()
	code, err := r.runSession(signals)
	r.closeLog(code)
	return code, err
}

// runSession is the session from its sandbox to its last report.
func (r *run) runSession(signals chan os.Signal) (int, error) {
	for _, dir := range r.MountPoints {
		// Where nd7 cannot make it, the session cannot either.
		if err := r.holdMountPoint(dir); err != nil && !errors.Is(err, fs.ErrPermission) {
			return CodeFailed, err
		}
	}
	watched := r.findUnprotected()
	r.checkpoints = r.newCheckpointer()
	box, err := r.setUp()
	if err != nil {
		return CodeFailed, err
	}
	finishCheckpoints, err := r.startCheckpoints()
	if err != nil {
		return CodeFailed, err
	}
	finishWanted := r.watchWantedVariables()
	r.announce()
	changes := r.watchFiles(watched)
	finishCopies := r.syncCopies()
	gitChanges := r.watchGit()
	lazy.FreeMemory()
	talked := r.watchConversation()
	stopRelay := r.relayTerminal()
	code, err := r.supervise(box, signals)
	r.requests.Close()
	box.close() // Nothing may change after the last look.
	stopRelay()
	finishCopies()
	r.reportGit()
	r.keepAgentFiles()
	changed := append(gitChanges(), changes()...)
	r.keepWorktrees()
	r.Out.Print(r.recorder.Summary()...)
	finishWanted()
	r.reportChanges(changed)
	finishCheckpoints()
	r.printResumeCommand(talked(), r.restarter.failedSoon(code))
	return code, err
}

// setUp does all that comes between the record and the program's start.
func (r *run) setUp() (sandbox, error) {
	if err := r.openRelay(); err != nil {
		return nil, err
	}
	box, err := r.newSandbox()
	if err != nil {
		return nil, err
	}
	if err := r.fillAgentDir(); err != nil {
		return nil, err
	}
	if err := r.showRedacted(box.shared()); err != nil {
		return nil, err
	}
	if err := r.copyGitConfigs(); err != nil {
		return nil, err
	}
	if err := r.launchAgent(box); err != nil {
		return nil, err
	}
	if err := box.open(); err != nil {
		return nil, err
	}
	r.atEnd(box.close)
	r.Warnings = append(r.Warnings, r.backend.Warnings()...)
	r.openRequests()
	r.followRestarts()
	if err := r.openNetwork(box); err != nil {
		return nil, err
	}
	if err := r.openVault(box.shared()); err != nil {
		return nil, err
	}
	if err := r.serveHooks(box.shared()); err != nil {
		return nil, err
	}
	if err := box.finish(); err != nil {
		return nil, err
	}
	stop, err := r.follower.start(controlPath(r.Host.Store, r.record.PID), &preparer{ports: r.private, vault: r.vault})
	if err != nil {
		return nil, err
	}
	r.atEnd(stop)
	return box, nil
}

// atEnd adds a step to the clean-up, which runs the last first.
func (r *run) atEnd(step func()) { r.cleanUp = append(r.cleanUp, step) }

func (r *run) end() {
	for _, step := range slices.Backward(r.cleanUp) {
		step()
	}
}

// compilePolicy checks everything that it can before the session exists.
func (r *run) compilePolicy() (err error) {
	m := r.Host.Machine
	if m.Exit != compile.NoExit {
		if err := install.Check(m.Exit, m.System); err != nil {
			return err
		}
	}
	r.Options.Policy.Program = r.program.path
	r.Options.Policy.Agent = r.agent
	r.Result, err = compile.Build(m, r.Options.Policy)
	if err != nil {
		return err
	}
	r.backend = backend.For(&r.Result.Policy)
	if r.Built != nil {
		r.Built(r.Result)
	}
	// A symlink that lies in the real /tmp is not there inside.
	if r.Result.Policy.Access(policy.Floor, filepath.Clean(r.program.path)) == policy.Own {
		r.program.path = m.Real(r.program.path)
	}
	return nil
}

func (r *run) createRecord() error {
	if err := install.CheckOwner(r.Host.StateDir()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !r.Trial {
		if err := r.Host.Store.Sweep(); err != nil {
			r.Warnings = append(r.Warnings, ui.Notef("cannot remove what a killed session left: %v", err))
		}
	}
	r.record = &session.Record{Began: time.Now(), Program: r.Args, Shell: r.Host.Shell(), Withheld: r.Withheld, Policy: r.Result.Policy}
	if err := r.Host.Store.Create(r.record); err != nil {
		return fmt.Errorf("cannot make the session's record: %w", err)
	}
	r.follower.read = r.Host.Store.Follow(r.record.PID)
	r.Warnings = append(r.Warnings, compile.MakeDirectories(r.record.Policy.Rules)...)
	return nil
}

// update changes the session's record before the program starts.
func (r *run) update(change func(*session.Record)) error {
	record, err := r.Host.Store.Update(r.record.PID, func(record *session.Record) error {
		change(record)
		return nil
	})
	if err == nil {
		r.record = record
	}
	return err
}

// addRule adds a rule for one of nd7's own sockets.
func (r *run) addRule(rule policy.Rule) error {
	return r.update(func(record *session.Record) { record.Policy.Rules = append(record.Policy.Rules, rule) })
}

// setScratch has a new directory removed with the session, even if nd7 is killed.
func (r *run) setScratch(dir string) error {
	if err := r.update(func(record *session.Record) { record.Scratch = dir }); err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	return nil
}

func (r *run) removeRecord() {
	if err := r.Host.Store.Remove(r.record.PID); err != nil {
		r.Out.Printf("cannot remove the session's directory: %v", err)
	}
}
