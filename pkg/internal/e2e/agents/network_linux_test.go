package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestClaudeInEachMode(t *testing.T) {
	t.Parallel()
	for mode, flags := range map[string][]string{"https": nil, "filter": nil, "off": {"--connect", "off.api.example:443"}} {
		t.Run(mode, func(t *testing.T) {
			w := newWorkspace(t)
			api, host := w.UseClaude(harness.ClaudeVersions[0]), mode+".api.example"
			if mode == "filter" {
				host = "api.anthropic.com" // which here, like every name, is the tests' own server
			}
			w.Online().Sites.Handle(host+"/", api)
			w.Setenv("ANTHROPIC_BASE_URL=https://" + host)
			c := w.StartClaude(api, append(flags, "--network", mode))
			if r := c.Bash(harness.Curl("https://claudes.example")); mode == "https" {
				r.OK()
			} else {
				r.Refused(harness.Unresolved)
			}
			c.End().OK()
		})
	}
}
