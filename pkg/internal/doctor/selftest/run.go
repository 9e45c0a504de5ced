package selftest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// timeout bounds one case, so that a session which hangs is reported.
const timeout = time.Minute

// Result is the outcome of checking some rows against the kernel.
type Result struct {
	Held, Total int
	// Broken describes each row that the kernel answered the other way.
	Broken []string
	// Unrefined describes each failed row that is about a refinement, and not about the boundary.
	Unrefined []string
	// Err is why some rows were not tried.
	Err error
}

// Run checks cases against the kernel, each through a real session and the real
// nd7-exec. The calling process owns those sessions, one at a time.
func (s *Fixture) Run(cases []Case) (result Result) {
	for _, testCase := range cases {
		rows := slices.DeleteFunc(testCase.For(s.System), func(r Row) bool { return r.ModelOnly || int(r.Since) > s.LandlockABI })
		result.Total += len(rows)
		if len(rows) == 0 {
			continue
		}
		if err := s.runCase(testCase, rows, &result); err != nil && result.Err == nil {
			result.Err = fmt.Errorf("%s: %w", testCase.Name, err)
		}
	}
	return result
}

// Options returns what a case's session is started with.
func (s *Fixture) Options(testCase Case) compile.Options {
	grants, network := s.parseFlags(testCase.Flags)
	return compile.Options{Layers: []compile.Layer{{Source: policy.FromFlag, Grants: grants}}, Network: network, Program: s.Self, Reduced: testCase.Reduced}
}

func (s *Fixture) runCase(testCase Case, rows []Row, result *Result) error {
	t, err := s.begin(run.Options{Policy: s.Options(testCase), Args: []string{s.Self, "probe"}})
	if err != nil {
		return err
	}
	return t.end(t.checkRows(rows, testCase.Reduced, result))
}

// trial is a running session whose program is the probe.
type trial struct {
	*Fixture
	*probe.Client
	// end ends the session, and returns the given failure with any of the session's own.
	end func(failure error) error
	// temp is the session's temporary directory.
	temp string
}

// begin starts the program that some options name, on the fixture.
func (s *Fixture) begin(o run.Options) (*trial, error) {
	theirIn, in, err1 := os.Pipe()
	out, theirOut, err2 := os.Pipe()
	errs, theirErr, err3 := os.Pipe()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	ended, temp := make(chan error, 1), make(chan string, 1)
	go func() {
		defer close(temp)
		code, err := run.Run(run.Options{
			Built: func(r *compile.Result) { temp <- r.Temp },
			Host:  s.Installation, Policy: o.Policy, Args: o.Args, Agent: o.Agent, AgentSettings: o.AgentSettings, Ask: o.Ask,
			Quiet: true, Out: ui.Printer{W: io.Discard}, Files: []*os.File{theirIn, theirOut, theirErr},
		})
		if err == nil && code != 0 {
			err = fmt.Errorf("the probe exited with status %d", code)
		}
		ended <- errors.Join(err, theirIn.Close(), theirOut.Close(), theirErr.Close())
	}()
	_ = out.SetReadDeadline(time.Now().Add(timeout))
	return &trial{s, probe.NewClient(in, out), func(failure error) error {
		defer out.Close()
		defer errs.Close()
		_ = in.Close()
		_ = errs.SetReadDeadline(time.Now().Add(timeout))
		stderr, err := io.ReadAll(errs)
		if err == nil {
			err = <-ended
		}
		err = cmp.Or(err, failure) // If the session failed, that is why its probe did not answer.
		// Standard error only explains a failure. libSystem writes there when it
		// refuses a second profile, which is what one row expects of it.
		stderr = bytes.TrimSpace(stderr)
		if err != nil && len(stderr) > 0 {
			return fmt.Errorf("%w; the session printed: %s", err, stderr)
		}
		return err
	}, <-temp}, nil
}

func (t *trial) checkRows(rows []Row, reduced bool, result *Result) error {
	request := probe.Request{Profile: policy.Command, Exit: t.Exit, GrantedFile: t.Abs("~/outside/file"), Scratch: t.Dir, Elsewhere: t.Abs(t.expand(agentDir, "")), Outsider: os.Getpid(), OnlyContent: reduced}
	// This waits for the session, and starts the command that comes before every grant.
	if _, err := t.Ask(request); err != nil {
		return err
	}
	// The session has no refinement that macOS rejects, and the rows about one do not count.
	record, err := t.Store.Read(os.Getpid())
	if err != nil {
		return err
	}
	result.Total -= len(rows)
	rows = slices.DeleteFunc(rows, func(r Row) bool { return !r.AppliesTo(&record.Policy) })
	result.Total += len(rows)
	for len(rows) > 0 {
		first := rows[0]
		together := func(r Row) bool { return r.Grants == first.Grants && r.Profile == first.Profile }
		batch := slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return !together(r) })
		rows = slices.DeleteFunc(rows, together)
		if err := t.grant(first.Grants); err != nil {
			return err
		}
		request.Profile, request.Actions = first.Profile, nil
		for _, r := range batch {
			request.Actions = append(request.Actions, t.Action(r, t.temp))
		}
		outcomes, err := t.Ask(request)
		if err != nil {
			return err
		}
		result.count(batch, outcomes)
	}
	return nil
}

// count compares the outcomes with what their rows expect.
func (r *Result) count(rows []Row, outcomes []probe.Outcome) {
	for i, o := range outcomes {
		text := strings.TrimSuffix(fmt.Sprintf("%s (%s)", rows[i], o.Detail), " ()")
		switch {
		case o.Allowed == rows[i].Allowed:
			r.Held++
		case rows[i].Needs != "":
			r.Total--
			r.Unrefined = append(r.Unrefined, text)
		default:
			r.Broken = append(r.Broken, text)
		}
	}
}

// grant applies live grants in the same way as nd7 allow.
func (t *trial) grant(grants string) error {
	controller := control.Controller{Installation: t.Installation, PID: os.Getpid()}
	_, err := controller.Update(func(p *policy.Policy) (changed []policy.Rule, err error) {
		before := p.Grants
		*p, err = t.Grant(*p, grants)
		return slices.Concat(before, p.Grants), err
	})
	return err
}
