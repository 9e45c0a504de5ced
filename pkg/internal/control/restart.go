package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// AgentTitle returns what people call a session's agent.
func AgentTitle(r *session.Record) string {
	if known := registry.Named(r.Agent); known != nil {
		return known.Title
	}
	return "the program"
}

// FloorGrants returns what a record's program has by way of restarts.
func FloorGrants(record *session.Record) []grant.Grant {
	return append(grant.FromRules(record.Policy.FloorGrants...), grant.Of(grant.Env, record.Released...)...)
}

// Without returns the grants that are not among the others.
func Without(grants, others []grant.Grant) []grant.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g grant.Grant) bool { return slices.Contains(others, g) })
}

// checkRestartable explains why a session cannot restart its program.
func checkRestartable(r *session.Record) error {
	switch {
	case r.Restartable:
		return nil
	case r.Agent == "":
		return errors.New("only an agent can be restarted, since only it can resume; end the session, and start it again with the grant")
	}
	return fmt.Errorf("nd7 cannot resume %s as it was started; end the session, and start it again with the grant", AgentTitle(r))
}

// variablesOf returns the withheld variables that some grants name, by themselves or through a preset.
func variablesOf(r *session.Record, grants []grant.Grant) ([]string, error) {
	names := grant.Values(grants, grant.Env)
	for _, name := range names {
		if _, err := (grant.Grant{Kind: grant.Env, Value: name}).Rule(); err != nil {
			return nil, err
		}
		if !slices.Contains(r.Withheld, name) {
			return nil, fmt.Errorf("%s is not among the variables that the session withheld at its start (%s)", name, strings.Join(r.Withheld, ", "))
		}
	}
	for _, name := range grant.Values(grants, grant.Preset) {
		p, _ := preset.Get(name) // The policy reports a preset that does not exist.
		names = append(names, slices.DeleteFunc(slices.Clone(p.Env), func(v string) bool { return !slices.Contains(r.Withheld, v) })...)
	}
	return names, nil
}

// Narrows reports whether a record takes something from a program that was restarted under an earlier one.
// A grant can lift a rule for both profiles, so a rule that comes back counts too.
func Narrows(before, after *session.Record) bool {
	restored := func(r policy.Rule) bool {
		return r.Kind == policy.Protect && before.Policy.Access(policy.Floor, r.Path) == policy.Writable && after.Policy.Access(policy.Floor, r.Path) != policy.Writable
	}
	return len(Without(FloorGrants(before), FloorGrants(after))) > 0 || (before.Restarts > 0 && slices.ContainsFunc(after.Policy.Rules, restored))
}
