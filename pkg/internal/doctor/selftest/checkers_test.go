package selftest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/sbpleval"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

// The third checker is the kernel, which is asked through nd7 doctor, in the end-to-end tests.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// preparedRow is a row, ready for a checker.
type preparedRow struct {
	Row
	testCase string
	policy   *policy.Policy
	action   policy.Action
}

func (h preparedRow) String() string { return h.testCase + ": " + h.Row.String() }

// modelFixture returns a fixture on which no session is started.
func modelFixture(t *testing.T, system policy.System) *Fixture {
	fixture, err := NewFixture(install.Installation{Machine: compile.Machine{
		System: system, Home: "/nonexistent", AccountHome: "/nonexistent",
		Self: "/opt/nd7/bin/nd7", Exit: "/opt/nd7/libexec/nd7-exec",
	}})
	must(t, err)
	t.Cleanup(func() { must(t, fixture.Close()) })
	return fixture
}

func prepareRows(t *testing.T, system policy.System) (all []preparedRow) {
	fixture := modelFixture(t, system)
	for _, testCase := range slices.Concat(Table(), Reduced()) {
		if len(testCase.For(system)) == 0 {
			continue
		}
		built, err := compile.Build(fixture.Machine, fixture.Options(testCase))
		must(t, err)
		granted := map[string]*policy.Policy{}
		for _, r := range testCase.For(system) {
			if granted[r.Grants] == nil {
				p, err := fixture.Grant(built.Policy, r.Grants)
				must(t, err)
				granted[r.Grants] = &p
			}
			all = append(all, preparedRow{r, testCase.Name, granted[r.Grants], fixture.Action(r, built.Temp)})
		}
	}
	return all
}

func TestTheDecisionFunction(t *testing.T) {
	for _, system := range []policy.System{policy.Darwin, policy.Linux} {
		for _, h := range prepareRows(t, system) {
			if h.action.Op == probe.OpServe || h.action.Op == probe.OpDial { // A session can listen wherever it can reach any socket.
				h.action.Op = policy.OpConnect
			}
			if h.action.Op == probe.OpTempFiles {
				h.action.Op = policy.OpWrite
			}
			if d := h.policy.Decide(h.Profile, h.action); d.Allowed != h.Allowed {
				t.Errorf("%s, %s: %s", system, h, d.Reason)
			}
		}
	}
}

// requests returns what macOS would be asked about an action. The action is
// allowed only if all of them are, and refused only if none is.
func requests(a policy.Action) []sbpleval.Request {
	each := func(r sbpleval.Request, ops ...sbpleval.Operation) (rs []sbpleval.Request) {
		for _, r.Op = range ops {
			rs = append(rs, r)
		}
		return rs
	}
	path := sbpleval.Request{Path: a.Path, Directory: a.Directory}
	address := sbpleval.Request{Path: a.Path, Host: a.Host, Port: int(a.Port)}
	if a.Path == "" && policy.IsLoopback(a.Host) && !strings.HasPrefix(a.Host, "::ffff:") {
		address.Host = "localhost"
	}
	return map[policy.Op][]sbpleval.Request{
		policy.OpRead:     each(path, "file-read-data", "file-read-metadata", "file-read-xattr"),
		policy.OpExists:   each(path, "file-test-existence"),
		policy.OpWrite:    each(path, "file-write-data", "file-write-create", "file-write-mode", "file-write-owner", "file-write-flags", "file-write-xattr", "file-write-acl"),
		policy.OpLink:     each(path, "file-link"),
		policy.OpRemove:   each(path, "file-write-unlink"),
		policy.OpExec:     each(path, "process-exec"),
		policy.OpExit:     each(path, "process-exec"),
		policy.OpSignal:   each(path, "signal", "process-fork"),
		policy.OpSysctl:   each(sbpleval.Request{Name: "kern.osrelease"}, "sysctl-read"),
		policy.OpConnect:  each(address, "network-outbound"),
		policy.OpListen:   each(address, "network-bind", "network-inbound"),
		policy.OpLookup:   each(sbpleval.Request{Name: a.Service}, "mach-lookup"),
		policy.OpTerminal: append(each(path, "pseudo-tty"), each(sbpleval.Request{Path: "/dev/ttys001"}, "file-write-data")...),
		policy.OpShare:    each(path, "ipc-posix-sem", "ipc-posix-shm", "ipc-sysv-sem"),
		policy.OpInject:   each(sbpleval.Request{Name: "TIOCSTI", Path: "/dev/ttys001"}, "file-ioctl"),
		policy.OpInspect:  append(each(sbpleval.Request{Name: "kern.procargs2"}, "sysctl-read"), each(path, "process-info-pidinfo")...),

		policy.OpClone:        each(path, "file-write-create"),
		probe.OpServe:         each(address, "network-bind", "network-outbound"),
		probe.OpDial:          each(address, "network-outbound"),
		probe.OpTempFiles:     each(path, "file-write-create"),
		probe.OpCloneTree:     {{Op: "file-clone", Path: a.Path, Directory: true}},
		probe.OpCloneErrno:    {{Op: "file-clone", Path: a.Path, Directory: true}},
		policy.OpHereDocument: {{Op: "file-write-data", Path: "/private/var/tmp"}, {Op: "file-write-create", Path: "/private/var/tmp/sh-thd-1"}},
		policy.OpFcntlWrite:   {{Op: "system-fcntl", Fcntl: 80}, {Op: "system-fcntl", Fcntl: 110}},
		policy.OpRegister:     {{Op: "mach-register", Name: a.Service}},
		policy.OpDriver:       {{Op: "iokit-open", Name: a.Service}},
		policy.OpXPC:          {{Op: "mach-lookup", Name: "com.example.service", XPC: true}},
		probe.OpDistinguish:   each(path, "file-read-data", "file-read-metadata", "file-test-existence"),
	}[a.Op]
}

// agrees reports whether a profile gives the wanted answer. It has no view on
// the operations that no rule decides.
func agrees(profile *sbpleval.Profile, a policy.Action, want bool) bool {
	asked := requests(a)
	if a.Op == policy.OpRead && !want {
		// A clone would be another way to read a hidden file.
		asked = append(asked, sbpleval.Request{Op: "file-clone", Path: a.Path})
	}
	return !slices.ContainsFunc(asked, func(r sbpleval.Request) bool {
		return succeeds(a.Op, profile.Check(r)) != want
	})
}

// succeeds reports whether a verdict lets an operation do what it is meant to.
func succeeds(op policy.Op, v sbpleval.Verdict) bool {
	switch op {
	case policy.OpExit:
		return v.Allowed && v.NoSandbox
	case probe.OpDistinguish:
		return v.Errno != "ENOENT"
	case probe.OpCloneErrno:
		return v.Errno != "EXDEV"
	default:
		return v.Allowed
	}
}

func render(t *testing.T, p *policy.Policy, profile policy.Profile) (string, *sbpleval.Profile) {
	t.Helper()
	text, err := seatbelt.Render(p, profile, "nd7-tag")
	must(t, err)
	parsed, err := sbpleval.Parse(text)
	must(t, err)
	return text, parsed
}

// profiles renders each profile once, since hundreds of rows share one.
type profiles map[profileKey]rendered

type profileKey struct {
	policy  *policy.Policy
	profile policy.Profile
	record  bool
}

type rendered struct {
	text   string
	parsed *sbpleval.Profile
}

func (ps profiles) of(t *testing.T, p *policy.Policy, profile policy.Profile) (string, *sbpleval.Profile) {
	t.Helper()
	key := profileKey{p, profile, p.Record}
	r, known := ps[key]
	if !known {
		r.text, r.parsed = render(t, p, profile)
		ps[key] = r
	}
	return r.text, r.parsed
}

func TestTheEvaluator(t *testing.T) {
	known := profiles{}
	for _, h := range prepareRows(t, policy.Darwin) {
		for _, h.policy.Record = range []bool{false, true} {
			if text, profile := known.of(t, h.policy, h.Profile); !agrees(profile, h.action, h.Allowed) || strings.Contains(text, "(with report)") != h.policy.Record {
				t.Fatalf("%s, under\n%s", h, text)
			}
		}
	}
}

// A deny is known by its operations and its place among those that share them.
func TestEveryDenyIsNeeded(t *testing.T) {
	noticed := map[string]bool{}
	known := profiles{}
	for _, h := range prepareRows(t, policy.Darwin) {
		text, profile := known.of(t, h.policy, h.Profile)
		try := func(name string, r sbpleval.Rule, instead string) {
			if !noticed[name] {
				mutant, err := sbpleval.Parse(text[:r.Start] + instead + text[r.End:])
				must(t, err)
				noticed[name] = !agrees(mutant, h.action, h.Allowed)
			}
		}
		seen := map[string]int{}
		for i, r := range profile.Rules {
			ops := fmt.Sprint(r.Ops)
			switch {
			case i == len(profile.Rules)-1:
				try("the last rule removed", r, "")
				try("the last rule cut down to its class", r, namedWrites.ReplaceAllString(text[r.Start:r.End], ""))
			case ops == "[default]":
				try("(deny default) reversed", r, "(allow default)")
			case r.Deny:
				seen[ops]++
				try(fmt.Sprintf("deny %d of %s removed", seen[ops], ops), r, "")
			}
		}
	}
	for name, red := range noticed {
		if !red {
			t.Errorf("no row goes red with %s", name)
		}
	}
	t.Logf("%d mutants", len(noticed))
}

var namedWrites = regexp.MustCompile(` file-(write-[a-z]+|link|clone)`)
