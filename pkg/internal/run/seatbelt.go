package run

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/unifiedlog"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

const fromHook policy.Source = "nd7's hook"

// fitProfile completes the policy of a macOS session, and makes sure that macOS accepts its profile.
// It is portable so that every system tests it.
func (r *run) fitProfile() error {
	if !r.session.Backend.Profiles {
		return nil
	}
	record, err := r.session.Record()
	if err != nil {
		return err
	}
	fitted, warnings, err := r.Host.Compile.Fit(r.withOwnFiles(record.Policy), profile.Tag(record))
	if rejected, ok := errors.AsType[profile.RejectedError](err); ok && len(rejected.Presets) > 0 {
		return ui.AsNote(rejected).Hint(rejected.Command(r.Flags, r.Args))
	}
	if err != nil {
		return err
	}
	r.report.Warn(warnings...)
	if !r.Host.Trial {
		r.stopSystemLog = readSystemLog(profile.Tag(record), fitted.Record, r.recorder, r.report)
		r.atEnd(r.stopSystemLog)
	}
	return r.session.Amend(func(record *session.Record) {
		fitted.Grants = record.Policy.Grants
		record.Policy = fitted
	})
}

// withOwnFiles adds the rules for the terminal and the shared directory, which on Linux follow from the mounts.
func (r *run) withOwnFiles(p policy.Policy) policy.Policy {
	if pty := r.console.terminal(); pty != nil {
		p.Terminal = pty.Name()
	}
	p.Rules = slices.Concat(p.Rules, r.program.swiftRules)
	add := func(kind policy.Kind, paths ...string) {
		for _, path := range paths {
			p.Rules = append(p.Rules, policy.Rule{Kind: kind, Path: path, Source: fromHook})
		}
	}
	if p.LimitExec {
		add(policy.Exec, r.program.launch.Programs...)
	}
	add(policy.Connect, filepath.Join(r.shared.Inside, agent.HookSocket))
	if r.program.launch.Keychain != nil {
		add(policy.Connect, filepath.Join(r.shared.Inside, agent.KeychainSocket))
	}
	return p
}

// readSystemLog records the denials and programs that Seatbelt reports, until stop is called.
func readSystemLog(tag string, recording bool, recorder *hint.Recorder, r *report.Report) (stop func()) {
	gap := func(cause error) ui.Note {
		return r.Logged(fmt.Sprintf("%v, so `nd7 log` has only what the proxy and the hook see, and --record lists no programs", cause))
	}
	var stopStream func() error
	err := errors.New("only an admin account can read the system log")
	if unifiedlog.Permitted() {
		stopStream, err = unifiedlog.Stream(unifiedlog.Program, tag, func(report unifiedlog.Report) { recordReport(recorder, report) })
	}
	switch {
	case err != nil && recording:
		r.Warn(gap(err))
	case err != nil:
		r.Note(gap(err))
	case recording:
		r.Warn(r.Logged("programs are recorded from the system log, which drops lines under load: the list may be incomplete"))
	}
	return sync.OnceFunc(func() {
		if stopStream == nil {
			return
		}
		if err := stopStream(); err != nil {
			r.Print(gap(err))
		}
	})
}

func recordReport(recorder *hint.Recorder, report unifiedlog.Report) {
	switch {
	case !report.Allowed:
		recorder.Denied(report.Action)
	case report.Op == policy.OpExec:
		chain := []string{report.Path}
		for _, interpreter := range recorder.Machine.Helpers(report.Path) {
			chain = append(chain, recorder.Machine.Real(interpreter))
		}
		recorder.Started(chain...)
	}
}
