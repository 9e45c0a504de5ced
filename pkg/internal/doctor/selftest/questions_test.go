package selftest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/sbpleval"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// A Mac's no then means that the model is wrong.
func TestTheModelAnswersYesToEachQuestion(t *testing.T) {
	fixture := modelFixture(t, policy.Darwin)
	for _, q := range Questions() {
		built, err := compile.Build(fixture.Machine, fixture.Options(q.Case))
		must(t, err)
		for _, r := range q.For(policy.Darwin) {
			_, profile := render(t, &built.Policy, r.Profile)
			if q.Profile != "" {
				profile, err = sbpleval.Parse(fixture.expand(q.Profile, ""))
				must(t, err)
			}
			if !agrees(profile, fixture.Action(r, built.Temp), r.Allowed) {
				t.Errorf("%s It is not true that %s", q.Name, r)
			}
		}
	}
}

func TestAQuestionWithItsOwnProfile(t *testing.T) {
	fixture := modelFixture(t, policy.Darwin)
	q := Question{Case{Rows: all(allows(connect, "$port1"), refuses(connect, "$port2"))}, "PORT $port2"}
	check := `read -r request; [ "$*" = "-p PORT ` + fixture.ports[1] + " " + fixture.Self + ` probe" ] && `
	for script, want := range map[string]string{
		check + `echo '[{"Allowed": true}, {}]'`:                `2 2 [] <nil>`,
		check + `echo '[{"Allowed": true}, {"Allowed": true}]'`: `1 2 [a command refuses connect $port2] <nil>`,
		"echo unbound variable >&2":                             "unbound variable",
	} {
		r := fixture.Answer(q, fakeProgram(t, fixture, script))
		if got := fmt.Sprint(r.Held, r.Total, r.Broken, r.Err); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s", script, got)
		}
	}
}
