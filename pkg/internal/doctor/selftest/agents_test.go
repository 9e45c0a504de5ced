package selftest

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// agentFiles holds one file of each kind for each agent. The state is another project's.
var agentFiles = map[string]struct{ login, state, runsLater string }{
	"claude":   {"~/.claude/.credentials.json", "~/.claude/projects/other/file", "~/.claude/hooks/new"},
	"codex":    {"~/.codex/auth.json", "~/.codex/sessions/file", "~/.codex/config.toml"},
	"gemini":   {"~/.gemini/oauth_creds.json", "~/.gemini/tmp/other/file", "~/.gemini/extensions/new"},
	"opencode": {"~/.local/share/opencode/auth.json", "~/.local/share/opencode/opencode.db", "~/.config/opencode/plugins/new"},
	"copilot":  {"~/.copilot/mcp-secrets/file", "~/.copilot/session-state/file", "~/.copilot/hooks/new"},
}

// On Linux the real agents try these against the kernel, in the end-to-end tests.
func TestTheMacProfilesOfEachAgent(t *testing.T) {
	fixture := modelFixture(t, policy.Darwin)
	must(t, os.Truncate(fixture.Abs(agentFiles["codex"].runsLater), 0)) // The fixture's text is not TOML.
	known := profiles{}
	for _, running := range registry.Names() {
		invocation, err := registry.Named(running).Prepare(fixture.AgentHost(), []string{running}, nil)
		must(t, err)
		check := func(rows []Row, layers ...compile.Layer) {
			built, err := compile.Build(fixture.Machine, compile.Options{Agent: invocation, Layers: layers})
			must(t, err)
			for _, r := range (Case{Rows: rows}).For(policy.Darwin) {
				if _, profile := known.of(t, &built.Policy, r.Profile); !agrees(profile, fixture.Action(r, built.Temp), r.Allowed) {
					t.Errorf("under %s with %v it does not hold that %s", running, layers, r)
				}
			}
		}
		var shared, divided []Row
		for _, name := range registry.Names() {
			files, listed := agentFiles[name]
			if !listed {
				t.Fatalf("the table has no row for %s", name)
			}
			own := name == running
			shared = all(shared, expect(own, read, []string{files.login}), expect(own && name != "opencode", write, []string{files.state}), refuses(write, files.runsLater))
			divided = all(divided, refuses(read, files.state), refuses(write, files.state, files.runsLater))
		}
		check(shared, compile.Layer{Source: policy.FromFlag, Grants: grant.Of(grant.Without, compile.HomePreset)})
		check(divided)
		check(all(allows(read, "~/outside/file"), refuses(read, agentFiles[running].state)), compile.Layer{Source: policy.FromFlag, Grants: grant.Of(grant.Read, "~")})
	}
}
