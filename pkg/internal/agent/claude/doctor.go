package claude

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func supports(version string) bool {
	var patch int
	_, err := fmt.Sscanf(version, "2.1.%d", &patch)
	return err == nil && patch >= 278
}

func checks(h agent.Host, f agent.Files) []agent.Check {
	settings := load(f, h.Dir, nil)
	hooks := agent.Check{Name: "hooks", Detail: "no setting switches nd7's hook off"}
	if blockers := settings.hookBlockers(nil, h.Env.Get); len(blockers) > 0 {
		hooks.Detail = fmt.Sprintf("switched off by %s, so %s; live grants reach commands only with claude.rewrite at its default, none", blockers, withoutHooks)
		hooks.Fix = "unset " + blockers[0].name
		if blockers[0].file != "" {
			hooks.Fix = ui.EditCommand(blockers[0].file)
		}
	}
	signIn := agent.Check{Name: "sign-in", Detail: "Claude Code looks signed in"}
	if !signedIn(f, settings, h.Env.Get) {
		signIn.Detail = "Claude Code looks signed out: sign in, and run `claude update`, outside nd7"
		signIn.Fix = "claude"
	}
	return []agent.Check{hooks, signIn}
}

// signedIn guesses whether Claude Code has a way to authenticate.
func signedIn(f agent.Files, ss sources, getenv func(string) string) bool {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"} {
		if ss.getenv(name, getenv) != "" {
			return true
		}
	}
	_, err := os.Stat(f.In(credentialsName))
	state := agent.SettingsText(statePath(f))
	return err == nil || strings.Contains(state, `"oauthAccount"`) || strings.Contains(state, `"primaryApiKey"`) ||
		slices.ContainsFunc(ss, func(s source) bool { return s.APIKeyHelper != "" })
}
