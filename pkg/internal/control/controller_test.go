package control_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

var must = controltest.Must

func TestAGrantIsCompiledBeforeItIsStored(t *testing.T) {
	s, _ := controltest.Begin(t, controltest.Installation(t, policy.Darwin), compile.Options{})
	fine, rejected := s.Home+"/fine", s.Home+"/too-many"
	must(t, errors.Join(os.Mkdir(fine, 0o700), os.Mkdir(rejected, 0o700)))
	c := s.Controller()
	c.Compile = controltest.Rejecting(rejected)
	_, err := c.Allow(grant.Of(grant.Write, fine))
	must(t, err)
	before := controltest.Profile(t, s)
	_, err = c.Allow(grant.Of(grant.Write, rejected))
	if after := controltest.Profile(t, s); err == nil || after != before || !strings.Contains(before, fine) {
		t.Errorf("got %v, with the profile\n%s", err, after)
	}
	// A revoke goes through whatever the compiler says.
	c.Compile = controltest.Rejecting("version")
	_, err = c.Revoke(grant.Of(grant.Write, fine))
	must(t, err)
	if strings.Contains(controltest.Profile(t, s), fine) {
		t.Error("the grant was not revoked")
	}
}

func TestListenWarnsOnMacOS(t *testing.T) {
	s, _ := controltest.Begin(t, controltest.Installation(t, policy.Darwin), compile.Options{})
	change, err := s.Controller().Allow(grant.Of(grant.Listen, "3000"))
	must(t, err)
	if !strings.Contains(fmt.Sprint(change.Messages), "can be reached from your network") {
		t.Errorf("got %+v", change.Messages)
	}
}

// step is one call of a controller, with what the session has after it.
type step struct {
	revoke, restart bool
	kind            grant.Kind
	value           string
	// fails is a part of the error, or "" if the call succeeds.
	fails string
	// floor and command are the access of each profile to ~/data afterwards.
	floor, command policy.Access
}

func TestAChangeIsWrittenWholeOrNotAtAll(t *testing.T) {
	const ro, rw = policy.ReadOnly, policy.Writable
	allow := step{kind: grant.Write, value: "~/data", floor: ro, command: rw}
	allowFloor := step{restart: true, kind: grant.Write, value: "~/data", floor: rw, command: rw}
	refused := func(kind grant.Kind, value, fails string) []step {
		return []step{{kind: kind, value: value, fails: fails, floor: ro, command: ro}}
	}
	for name, steps := range map[string][]step{
		"a grant reaches only commands":    {allow, {revoke: true, kind: grant.Write, value: "~/data", floor: ro, command: ro}},
		"a restart widens the floor":       {allowFloor, {revoke: true, restart: true, kind: grant.Write, value: "~/data", floor: ro, command: ro}},
		"the floor is never left wider":    {allowFloor, {revoke: true, kind: grant.Write, value: "~/data", fails: "needs a restart", floor: rw, command: rw}},
		"only a grant can be revoked":      {{revoke: true, kind: grant.Write, value: "~/data", fails: "no live grant", floor: ro, command: ro}},
		"a missing directory":              refused(grant.Write, "~/missing", "does not exist"),
		"nd7's own directory":              refused(grant.Write, "~/.nd7", ".nd7"),
		"an unknown preset":                refused(grant.Preset, "nonesuch", "no preset"),
		"a variable without a restart":     refused(grant.Env, "TOKEN", "add --restart"),
		"a variable that was not withheld": {{restart: true, kind: grant.Env, value: "TOKEN", fails: "not among", floor: ro, command: ro}},
	} {
		for _, system := range []policy.System{policy.Linux, policy.Darwin} {
			t.Run(name+"/"+string(system), func(t *testing.T) {
				s := restartable(t, system)
				for _, step := range steps {
					step.check(t, s)
				}
			})
		}
	}
}

// restartable returns a session with a directory ~/data, whose controllers get an answer.
func restartable(t *testing.T, system policy.System) *control.Session {
	open := compile.Layer{Source: policy.FromFlag, Grants: grant.Of(grant.Without, compile.HomePreset)}
	s, _ := controltest.Begin(t, controltest.Installation(t, system), compile.Options{Layers: []compile.Layer{open}})
	must(t, os.Mkdir(s.Real("~/data"), 0o700))
	must(t, s.Amend(func(r *session.Record) { r.Restartable = true }))
	return s
}

func (c step) check(t *testing.T, s *control.Session) {
	t.Helper()
	before, err := s.Record()
	must(t, err)
	controller := s.Controller()
	controller.Restart = c.restart
	grants := grant.Of(c.kind, c.value)
	if c.revoke {
		_, err = controller.Revoke(grants)
	} else { // A grant that would succeed comes first, and must not outlast the failure of the next.
		_, err = controller.Allow(append(grant.Of(grant.Write, "~/data"), grants...))
	}
	if (err == nil) != (c.fails == "") || !strings.Contains(fmt.Sprint(err), c.fails) {
		t.Fatalf("%+v: got %v", c, err)
	}
	after, err := s.Record()
	must(t, err)
	if c.fails != "" && after != before {
		t.Errorf("%+v: the record was written", c)
	}
	data := s.Real("~/data")
	if floor, command := after.Policy.Access(policy.Floor, data), after.Policy.Access(policy.Command, data); floor != c.floor || command != c.command {
		t.Errorf("%+v: the floor has %v, and a command %v", c, floor, command)
	}
}

func TestAPortIsReservedBeforeItsGrantIsWritten(t *testing.T) {
	for name, c := range map[string]struct {
		busy   error
		save   bool
		events string
	}{
		"it is free":               {nil, false, "reserve:0 apply:1 release:1"},
		"it is busy":               {errors.New("busy"), false, "reserve:0"},
		"the grant fails later on": {nil, true, "reserve:0 release:0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := restartable(t, policy.Linux)
			events := make(chan string, 10)
			note := func(event string) {
				p, _ := s.Policy()
				events <- fmt.Sprint(event, ":", len(p.Grants))
			}
			server, err := s.Serve(control.Parts{
				Reserve: func([]policy.Rule) (func(), error) {
					note("reserve")
					return func() { note("release") }, c.busy
				},
				Ready: func(secret.Logins) ([]string, error) { return nil, nil },
				Apply: func(secret.Logins) ([]proxy.Failure, error) {
					note("apply")
					return nil, nil
				},
			})
			must(t, err)
			defer server.Close()
			must(t, os.WriteFile(config.Path(s.Machine), []byte("not: [yaml"), 0o600))
			controller := s.Controller()
			controller.Save = c.save
			_, err = controller.Allow(grant.Of(grant.Listen, "3000"))
			var got []string
			for len(events) > 0 {
				got = append(got, <-events)
			}
			if strings.Join(got, " ") != c.events || (err == nil) != strings.Contains(c.events, "apply") {
				t.Errorf("got %q and %v", got, err)
			}
		})
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	s := restartable(t, policy.Linux)
	const each = 10
	var writers sync.WaitGroup
	failures := make([]error, each)
	for i := range each {
		dir := s.Real(fmt.Sprint("~/data/", i))
		must(t, os.Mkdir(dir, 0o700))
		writers.Go(func() {
			_, err := s.Controller().Allow(grant.Of(grant.Write, dir))
			failures[i] = errors.Join(err, s.AddRules(policy.Rule{Kind: policy.Protect, Path: dir + "/kept", Source: policy.FromCore}))
		})
	}
	writers.Wait()
	must(t, errors.Join(failures...))
	p, err := s.Policy()
	must(t, err)
	for i := range each {
		dir := s.Real(fmt.Sprint("~/data/", i))
		if p.Access(policy.Command, dir) != policy.Writable || p.Access(policy.Command, dir+"/kept") != policy.ReadOnly {
			t.Errorf("a change to %s was lost", dir)
		}
	}
}

func TestARuleThatARevokeBringsBackNeedsARestart(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		in := controltest.Installation(t, policy.Linux)
		script := exec.Command("sh", "-c", "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first && git worktree add -q ../tree && mkdir ../other")
		script.Dir = in.Dir
		script.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + in.Home}
		must(t, script.Run())
		s, _ := controltest.Begin(t, in, compile.Options{})
		must(t, s.Amend(func(r *session.Record) { r.Restartable = true }))
		plain, restarting := s.Controller(), s.Controller()
		restarting.Restart = restarted
		tree := grant.Of(grant.Write, "~/tree")
		_, err := plain.Allow(tree)
		must(t, err)
		change, err := restarting.Allow(grant.Of(grant.Write, "~/other"))
		must(t, err)
		if change.Record.Policy.Access(policy.Floor, in.Dir+"/.git/worktrees/tree/HEAD") != policy.Writable {
			t.Fatal("the grant has not lifted the rule")
		}
		if _, err := plain.Revoke(tree); errors.Is(err, control.ErrNeedsRestart) != restarted {
			t.Errorf("restarted is %v, and the revoke gives %v", restarted, err)
		}
	}
}

func TestARestartToWriteAHiddenPathKeepsTheGrantToReadIt(t *testing.T) {
	s := restartable(t, policy.Linux)
	hidden := s.Real("~/.aws")
	must(t, os.Mkdir(hidden, 0o700))
	c := s.Controller()
	_, err := c.Allow(grant.Of(grant.Read, hidden))
	must(t, err)
	c.Restart = true
	change, err := c.Allow(grant.Of(grant.Write, hidden))
	must(t, err)
	if got := change.Record.Policy.Access(policy.Floor, hidden); got != policy.Writable {
		t.Errorf("the floor has access %d", got)
	}
}
