package selftest

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// agentFiles holds one file of each kind for each agent. $own is the session's own directory.
var agentFiles = map[string]struct{ login, state, runsLater string }{
	"claude":   {"~/.claude/.credentials.json", agentDir + "/file", "~/.claude/hooks/new"},
	"codex":    {"~/.codex/auth.json", "~/.codex/sessions/file", "~/.codex/config.toml"},
	"gemini":   {"~/.gemini/oauth_creds.json", "~/.gemini/tmp/project/file", "~/.gemini/extensions/new"},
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
		built, err := compile.Build(fixture.Machine, compile.Options{Agent: invocation})
		must(t, err)
		var c Case
		for _, name := range registry.Names() {
			files, listed := agentFiles[name]
			if !listed {
				t.Fatalf("the table has no row for %s", name)
			}
			own := name == running
			c.Rows = all(c.Rows, expect(own, read, []string{files.login}), expect(own, write, []string{files.state}), refuses(write, files.runsLater))
		}
		for _, r := range c.For(policy.Darwin) {
			if _, profile := known.of(t, &built.Policy, r.Profile); !agrees(profile, fixture.Action(r, built.Temp), r.Allowed) {
				t.Errorf("under %s it does not hold that %s", running, r)
			}
		}
	}
}
