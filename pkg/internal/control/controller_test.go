package control_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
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
