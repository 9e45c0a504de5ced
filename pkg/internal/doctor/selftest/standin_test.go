package selftest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// fakeProgram returns the path of a new script in the fixture.
func fakeProgram(t *testing.T, fixture *Fixture, script string) string {
	t.Helper()
	path := fixture.Abs("~/bin/fake")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return path
}

// The end-to-end tests have the session that works.
func TestASessionOnATerminalThatFailsIsDescribed(t *testing.T) {
	for script, want := range map[string]string{
		"echo no pty": "it showed: no pty",
		"echo the stand-in has started; read line": "no terminal of its own",
	} {
		fixture := modelFixture(t, policy.Linux)
		fixture.Self = fakeProgram(t, fixture, script)
		relay, restart := fixture.TryTerminal(false)
		if !strings.Contains(fmt.Sprint(relay), want) || restart == nil {
			t.Errorf("%s: got %v and %v", script, relay, restart)
		}
	}
}
