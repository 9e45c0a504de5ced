package compile

import (
	"slices"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestAnAgentKeepsItsShareWhileItsSandboxHidesTheHome(t *testing.T) {
	for _, system := range systems {
		m := machine(t, system, "app", ".claude/projects/other", ".claude/future", ".claude/shell-snapshots/a")
		sh(t, m, `cd; echo '{}' | tee .claude.json > .claude.json.backup
			echo '{"sandbox":{"enabled":true,"filesystem":{"denyRead":["~/"]}}}' > .claude/settings.json`)
		invocation, err := registry.Default().Prepare(m.AgentHost(), []string{"claude"}, nil)
		must(t, err)
		built, err := Build(m, Options{Agent: invocation})
		must(t, err)
		dir := built.AgentDir
		if !dir.Divided || !slices.ContainsFunc(dir.Copies, func(c agent.Copy) bool { return c.Name == ".claude.json" && c.Split != nil }) {
			t.Errorf("%s: the session has no share of the state: %+v", system, dir.Copies)
		}
		for _, name := range []string{"~/.claude.json", "~/.claude.json.backup", "~/.claude/projects/other", "~/.claude/future", "~/.claude/shell-snapshots/a"} {
			if got := built.Policy.Access(policy.Floor, m.Real(name)); got != policy.Hidden && got != policy.Own {
				t.Errorf("%s: %s has access %d", system, name, got)
			}
		}
	}
}
