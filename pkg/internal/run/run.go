// Package run is the life cycle of `nd7 run`: it makes a session, starts the
// program under the floor, stays as its parent, and cleans up after it.
package run

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/series"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/guard"
	"github.com/nd7-dev/nd7/pkg/internal/guard/held"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/journal"
	"github.com/nd7-dev/nd7/pkg/internal/layers"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/sig"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/internal/vault"
	"github.com/nd7-dev/nd7/pkg/session"
)

// These are nd7's own exit statuses.
const (
	// CodeRefused takes the place of 0, with FailOnRefusal.
	CodeRefused = 123
	// CodeTimedOut is the one that timeout(1) has.
	CodeTimedOut = 124
	// CodeFailed means that nd7 itself has failed.
	CodeFailed  = box.CodeFailed
	CodeStopped = 128 + int(syscall.SIGTERM)
)

// Init must be the first call in main. Where nd7 has started itself again, it does not return.
func Init() { box.Init() }

// Options describes a run.
type Options struct {
	Host   install.Installation
	Policy compile.Options
	// Args is the program and its arguments.
	Args []string
	// Name is the one that the user has given the session, if any.
	Name string
	// Flags is nd7 run's own, as typed, for the command that resumes the session.
	Flags []string
	// Agent is the agent that the user says the program is. If it is nil, nd7 goes by the program's name and path.
	Agent *agent.Spec
	// AgentSettings returns an agent's section of the config. If it is nil, no program is treated as an agent.
	AgentSettings func(*agent.Spec) agent.Settings
	// Conversations is nil unless the session works in a workspace.
	Conversations Conversations
	Quiet         bool
	// Ask says whether nd7 prompts on the session's terminal, and Undo whether it takes checkpoints. If one is nil, it does for an agent.
	Ask, Undo  *bool
	UndoLimits checkpoint.Limits
	Limits     session.Limits
	// FailOnRefusal fails a session in which something has stayed refused or held.
	FailOnRefusal bool
	Out           ui.Printer
	// Built, if it is not nil, is shown the policy before the session starts.
	Built func(*compile.Result)
	// Files are the program's first descriptors. Nil means all that nd7 inherited.
	Files []*os.File
}

// run holds the parts of one session, in the order in which they are made. No part refers back to it.
type run struct {
	Options
	report  *report.Report
	loop    *loop.Loop
	early   box.Early
	program *program
	// layer is nil if the session has none, and evictLayers then does nothing.
	layer       *layers.Layer
	evictLayers func()
	plan        *compile.Result
	session     *control.Session
	// shared is a directory of the session's own that the program can read.
	shared      agent.SharedDir
	recorder    *hint.Recorder
	journal     journal.Journal
	checkpoints *series.Series
	console     *console
	guard       *guard.Guard
	box         box.Box
	work        *work
	requests    *requests
	network     *network
	vault       *vault.Vault
	redacted    *vault.Redacted
	// stopSystemLog waits for the last lines of the system log, if that is being read.
	stopSystemLog func()
	cleanUp       []func()
	// terminated is true once a signal has told nd7 to end, after which it waits for no answer.
	terminated bool
	// deadline is zero unless the program has started with a timeout.
	deadline time.Time
	// ending and refusals are for the last entry of the log.
	ending   auditlog.Ending
	refusals int
}

// Run runs a session. It returns the program's exit status, or one of nd7's own with the reason.
func Run(o Options) (code int, err error) {
	// From here on no signal ends nd7 before it has cleaned up.
	signals := sig.Catch(syscall.SIGPIPE)
	defer signal.Stop(signals)
	r := &run{Options: o, report: &report.Report{Printer: o.Out}, loop: loop.New(), stopSystemLog: func() {}, evictLayers: func() {}}
	defer func() {
		for _, step := range slices.Backward(r.cleanUp) {
			step()
		}
	}()
	r.early = box.StartEarly(o.Policy.Reduced)
	r.atEnd(r.early.Close)
	r.program, code, err = findProgram(&r.Options, r.report)
	if err != nil {
		return code, err
	}
	if err := steps(r.compilePolicy, r.beginSession); err != nil {
		return CodeFailed, err
	}
	r.openLog()
	defer func() { r.closeLog(code) }()
	err = steps(r.openConsole, r.openGuard, r.fillLayer, r.addSwiftFrontEnds, r.launchAgent, r.openBox, r.openRequests, r.openNetwork, r.openVault, r.serveHooks, r.limitMemory, r.watchServers, r.serveKeychain, r.fitProfile, r.followRecord, r.mountLayer)
	if err == nil {
		err = r.checkpoints.Start(&r.plan.Policy)
	}
	if err != nil {
		return CodeFailed, err
	}
	return r.runProgram(signals)
}

// steps calls each function in turn, until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// atEnd adds a step to the clean-up, which runs the last first.
func (r *run) atEnd(step func()) { r.cleanUp = append(r.cleanUp, step) }

// runProgram is the session from its first message to its last.
func (r *run) runProgram(signals chan os.Signal) (int, error) {
	launch := r.program.launch
	r.checkpoints.Watch(series.Subject{Agent: r.program.agent != nil, Hooked: launch.Hooked, Busy: r.box.Busy, Blind: r.session.Backend.Profiles || !launch.Routed})
	wanted := watchWantedVariables(r.program.agent, r.requests, r.loop)
	r.announce()
	r.guard.Start()
	talked := r.watchConversation()
	lazy.FreeMemory()
	r.console.start()
	r.loop.Start()
	if !r.Host.Trial {
		go r.evictLayers() // Nothing waits for it.
	}
	s := supervisor{box: r.box, program: r.program, session: r.session, relay: r.console.relay, report: r.report, beforeRestart: r.guard.BeforeRestart, started: r.work.begin}
	s.terminated = func(ending auditlog.Ending) { r.terminated, r.ending = true, cmp.Or(r.ending, ending) }
	if r.Limits.Timeout > 0 {
		r.deadline = time.Now().Add(r.Limits.Timeout)
		s.overdue = time.After(r.Limits.Timeout)
	}
	code, err := s.supervise(signals)
	r.requests.Close()
	r.guard.Held.Close()
	r.box.Close() // Nothing may change after the last look.
	r.checkpoints.Activity().Finish()
	r.journal.Close()
	r.stopSystemLog()
	r.loop.Stop()
	r.console.stop()
	if code != 0 && r.program.agent == nil {
		r.requests.hooks.FailedWith(r.Args[1:])
	}
	r.report.Print(r.recorder.Summary()...)
	r.report.Print(r.keychainAdvice(code)...)
	wanted.finish()
	r.guard.Finish(r.dialog)
	r.checkpoints.Finish()
	r.printWorkspaceCommands()
	code = r.outcome(code, err)
	r.printResumeCommand(talked(), r.ending == "" && r.program.failedSoon(code))
	return code, err
}

// outcome returns the session's exit status, given the program's, and says why if it is nd7's own.
func (r *run) outcome(code int, err error) int {
	pending, _ := held.Store{State: r.Host.StateDir()}.List(func(e held.Entry) bool { return e.Session == r.session.ID }) // The guard has reported one that is damaged.
	r.refusals = r.recorder.Standing() + len(pending)
	switch {
	case err != nil:
	case r.ending == auditlog.TimedOut:
		r.report.Printf("the session has reached its timeout of %s, so nd7 has ended it", ui.Duration(r.Limits.Timeout))
		return CodeTimedOut
	case r.ending == auditlog.Stopped:
		r.report.Printf("`nd7 stop` has ended the session")
		return CodeStopped
	case code == 0 && r.FailOnRefusal && r.refusals > 0:
		r.ending = auditlog.FailedRefusal
		r.report.Printf("--fail-on-refusal: %s stayed refused or held; `nd7 report` lists each", ui.Count(r.refusals, "thing"))
		return CodeRefused
	}
	return code
}

// followRecord puts each change of the record into effect. A controller can wait for that.
func (r *run) followRecord() error {
	r.loop.Add(func(t *loop.Task) {
		t.WatchEntries(r.session.SessionDir)
		_, _ = r.apply(nil) // A controller that waits is told of the failures.
	})
	parts := control.Parts{Ready: r.vault.Ready, Cover: r.checkpoints.Cover, Apply: func(granted secret.Logins) (failures []proxy.Failure, err error) {
		r.loop.Do(func() { failures, err = r.apply(granted) })
		return failures, cmp.Or(err, r.box.Sync())
	}}
	if r.network.private != nil {
		parts.Reserve = r.network.private.Reserve
	}
	server, err := r.session.Serve(parts)
	if err == nil {
		r.atEnd(func() { _ = server.Close() })
	}
	return err
}

// apply returns the rules that it could not put into effect. New commands and connections read the record for themselves.
func (r *run) apply(granted secret.Logins) ([]proxy.Failure, error) {
	record, err := r.session.Record()
	r.network.proxy.Revalidate()
	if err != nil {
		return nil, err
	}
	r.guard.Follow(&record.Policy)
	r.recorder.PolicyChanged(&record.Policy)
	failures := append(r.network.follow(&record.Policy), r.vault.Follow(&record.Policy, granted)...)
	r.program.recordChanged()
	return failures, r.network.recordPorts(r.session)
}
