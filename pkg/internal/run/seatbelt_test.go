package run

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var must = controltest.Must

// macRun returns a macOS session with a record, whose program has not started.
func macRun(t *testing.T, o compile.Options) (r *run) {
	t.Helper()
	options := Options{Host: controltest.Installation(t, policy.Darwin), Args: []string{"claude", "a b"}}
	options.Host.Trial = true
	r = &run{Options: options, report: &report.Report{}, program: &program{}, console: &console{}}
	plan, err := compile.Build(r.Host.Machine, o)
	must(t, err)
	r.plan = plan
	must(t, r.beginSession())
	return r
}

func (r *run) fitWith(compiler profile.Compiler) error {
	r.Host.Compile = compiler
	return r.fitProfile()
}

func TestRejectedRefinementsAreDroppedWithAWarning(t *testing.T) {
	for _, words := range [][]string{nil, {"(with errno"}, {"(with report)"}, {"(with errno", "(with report)"}} {
		r := macRun(t, compile.Options{Record: true})
		denies := strings.Count(controltest.Profile(t, r.session), "(deny")
		must(t, r.fitWith(controltest.Rejecting(words...)))
		stored := controltest.Profile(t, r.session)
		for _, word := range []string{"(with errno", "(with report)"} {
			if strings.Contains(stored, word) == slices.Contains(words, word) {
				t.Errorf("with %q rejected, %q is wrongly kept or dropped", words, word)
			}
		}
		if len(r.report.Warnings) != len(words) || strings.Count(stored, "(deny") != denies {
			t.Errorf("with %q rejected: warnings %v, profile\n%s", words, r.report.Warnings, stored)
		}
	}
}

func TestARejectedDenyStopsTheSession(t *testing.T) {
	flags := compile.Layer{Source: policy.FromFlag, Grants: append(grant.Of(grant.Preset, "clipboard"), grant.Of(grant.Hide, "/etc/shells")...)}
	flags.Grants = append(flags.Grants, grant.Of(grant.Without, "home")...) // A closed credential needs no rule.
	for _, c := range []struct {
		words        []string
		text, advice string
	}{
		{[]string{"ioctl-command"}, "preset system", "nd7 run --preset clipboard --without system claude 'a b'"},
		{[]string{"(with errno", ".netrc"}, "preset credentials", "nd7 run --preset clipboard --without credentials claude 'a b'"},
		{[]string{"pasteboard", "procargs"}, "preset clipboard", "nd7 run --without system --without clipboard claude 'a b'"},
		{[]string{"/etc/shells"}, "your flags and config", ""},
		{[]string{"no-sandbox"}, "even the core rules", ""},
	} {
		r := macRun(t, compile.Options{Layers: []compile.Layer{flags}})
		r.Flags = []string{"--preset", "clipboard"}
		err := r.fitWith(controltest.Rejecting(c.words...))
		if err == nil {
			t.Fatalf("with %q rejected, the session would start", c.words)
		}
		if note := ui.AsNote(err); !strings.Contains(note.Text, c.text) || strings.Join(note.Hints, "") != c.advice {
			t.Errorf("with %q rejected: %+v %q", c.words, note, note.Hints)
		}
	}
}

func TestACompilerThatCannotStartBlamesNoRule(t *testing.T) {
	r := macRun(t, compile.Options{})
	err := r.fitWith(profile.SystemCompiler("/nonexistent"))
	if !errors.Is(err, profile.ErrCannotTry) || strings.Contains(err.Error(), "rejects") {
		t.Errorf("got %v", err)
	}
}

func TestClaudeCodeGetsATemporaryDirectoryOfItsOwn(t *testing.T) {
	r := macRun(t, compile.Options{})
	r.program.Env = r.plan.Env
	var err error
	r.program.agent, err = registry.Default().Prepare(r.Host.AgentHost(), r.Args, nil)
	must(t, err)
	must(t, r.launchAgent())
	dir := r.program.Env.Get("CLAUDE_CODE_TMPDIR")
	socket := filepath.Join(dir, "cc-socks", "99999.sock")
	connects := r.plan.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpConnect, Path: socket}).Allowed
	if filepath.Dir(dir) != r.program.started.Scratch || len(strings.TrimPrefix(socket, r.Host.MacRoot)) > 103 || !connects {
		t.Errorf("Claude Code cannot listen on %s, in %q", socket, dir)
	}
}

func TestJavaPrefersIPv4WhereTheLoopbackIsOpen(t *testing.T) {
	const mine = "JAVA_TOOL_OPTIONS=-Xmx1g"
	port := []policy.Rule{{Kind: policy.Connect, Port: 8080}}
	for _, c := range []struct {
		policy policy.Policy
		want   string
	}{
		{policy.Policy{System: policy.Darwin, Rules: port}, "JAVA_TOOL_OPTIONS=-Djava.net.preferIPv4Stack=true -Xmx1g"},
		{policy.Policy{System: policy.Darwin}, mine},
		{policy.Policy{System: policy.Linux, Rules: port}, mine},
	} {
		if got := preferIPv4(environ.Env{mine}, &c.policy); !slices.Equal(got, environ.Env{c.want}) {
			t.Errorf("%+v: got %q", c.policy, got)
		}
	}
}
