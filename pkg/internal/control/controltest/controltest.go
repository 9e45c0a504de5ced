// Package controltest makes sessions for unit tests. No program runs in them.
package controltest

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/scratchtest"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Must ends a test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Installation returns a machine with a scratch home, whose working directory is ~/app.
func Installation(t *testing.T, system policy.System) install.Installation {
	t.Helper()
	home := scratchtest.Home(t)
	m := compile.Machine{System: system, Home: home, AccountHome: home, Dir: home + "/app", Self: "/opt/nd7/nd7", Exit: "/opt/nd7/nd7-exec"}
	Must(t, os.Mkdir(m.Dir, 0o700))
	if system == policy.Darwin {
		m.MacRoot = home + "/root"
		Must(t, os.MkdirAll(m.MacRoot+"/private/tmp", 0o700))
	}
	return install.Installation{Machine: m, Store: session.Store{Dir: home + "/.nd7/sessions", Render: profile.Render}, Compile: Rejecting()}
}

// Begin makes a session, with the policy that some options give.
func Begin(t *testing.T, in install.Installation, o compile.Options) (*control.Session, *compile.Result) {
	t.Helper()
	plan, err := compile.Build(in.Machine, o)
	Must(t, err)
	s, err := control.Begin(in, &session.Record{Program: []string{"program"}, Shell: "/bin/sh", ServesSecrets: true, Withheld: plan.Withheld, Policy: plan.Policy})
	Must(t, err)
	t.Cleanup(func() { _ = s.End() })
	return s, plan
}

// Profile returns the per-command profile that a macOS session has stored.
func Profile(t *testing.T, s *control.Session) string {
	t.Helper()
	text, err := s.Store.Profile(s.PID)
	Must(t, err)
	return text
}

// Rejecting stands in for a macOS that rejects each profile with one of some words.
func Rejecting(words ...string) profile.Compiler {
	return func(text string) error {
		for _, word := range words {
			if strings.Contains(text, word) {
				return errors.New("unbound variable: " + word)
			}
		}
		return nil
	}
}
