package compile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestWhoKeepsTheKeychain(t *testing.T) {
	const (
		apiKey = `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`
		remote = "[mcp_servers.a]\nurl = 'https://mcp.example'\n"
	)
	for _, c := range []struct {
		agent, env, flags, file, text string
		keeps                         bool
	}{
		{agent: "claude"},
		{agent: "opencode"},
		{agent: "copilot", keeps: true},
		{agent: "copilot", flags: "without keychain"},
		{agent: "copilot", env: "COPILOT_GITHUB_TOKEN=made-up"},
		{agent: "gemini", file: ".gemini/settings.json", text: `{"security": {"auth": {"selectedType": "oauth-personal"}}}`},
		{agent: "gemini", env: "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE=true", keeps: true},
		{agent: "gemini", file: ".gemini/settings.json", text: apiKey, keeps: true},
		{agent: "gemini", file: ".gemini/settings.json", text: apiKey, env: "GEMINI_API_KEY=made-up"},
		{agent: "gemini", file: ".gemini/settings.json", text: apiKey, env: "GEMINI_FORCE_FILE_STORAGE=true"},
		{agent: "gemini", file: "app/.gemini/settings.json", text: apiKey},
		{agent: "codex", file: ".codex/config.toml", text: "[mcp_servers.a]\ncommand = 'a'"},
		{agent: "codex", file: ".codex/config.toml", text: "cli_auth_credentials_store = 'auto'", keeps: true},
		{agent: "codex", file: ".codex/config.toml", text: remote, keeps: true},
		{agent: "codex", file: ".codex/config.toml", text: remote + "bearer_token_env_var = 'A'"},
		{agent: "codex", file: ".codex/config.toml", text: "mcp_oauth_credentials_store = 'file'\n" + remote},
		{agent: "codex", file: "app/.codex/config.toml", text: "cli_auth_credentials_store = 'keyring'"},
	} {
		for _, system := range systems {
			m := machine(t, system, "app", "Library/Keychains", filepath.Dir(c.file))
			m.Env = strings.Fields(c.env)
			if c.file != "" {
				must(t, os.WriteFile(filepath.Join(m.Home, c.file), []byte(c.text), 0o600))
			}
			invocation, err := registry.Named(c.agent).Prepare(m.AgentHost(), []string{c.agent}, nil)
			must(t, err)
			built, err := Build(m, Options{Agent: invocation, Layers: []Layer{layerOf(policy.FromFlag, c.flags)}})
			must(t, err)
			if told := strings.Contains(fmt.Sprint(built.Warnings), "keychain"); told != (c.keeps && system == policy.Darwin) {
				t.Errorf("%s, %+v: the warnings are %v", system, c, built.Warnings)
			}
			files := map[bool]policy.Access{true: policy.Writable, false: policy.Hidden}[c.keeps]
			if system == policy.Darwin && (keychain.Closed(&built.Policy, policy.Floor) == c.keeps || built.Policy.Access(policy.Floor, m.Real("~/Library/Keychains/a")) != files) {
				t.Errorf("%+v does not hold", c)
			}
		}
	}
}

func TestAPresetWhoseLoginIsInTheKeychainNamesTheFlag(t *testing.T) {
	for _, system := range systems {
		m := machine(t, system, "app", ".config/gh", "Library/Keychains")
		plain, err := Build(m, Options{})
		must(t, err)
		for flags, want := range map[string]bool{"preset gh": true, "preset gh, preset keychain": false} {
			if system == policy.Linux && !want {
				continue
			}
			atStart, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, flags)}})
			must(t, err)
			live, _, err := Grant(m, plain.Policy, layerOf(policy.FromAllow, flags))
			must(t, err)
			for _, r := range []*Result{atStart, live} {
				if strings.Contains(fmt.Sprint(r.Warnings), "--preset keychain") != (want && system == policy.Darwin) {
					t.Errorf("%s, %s: the warnings are %v", system, flags, r.Warnings)
				}
			}
		}
	}
}

func TestTheKeychainsFilesLeadToItsPreset(t *testing.T) {
	m := machine(t, policy.Darwin, "app", "Library/Keychains")
	built, err := Build(m, Options{})
	must(t, err)
	if p, _ := m.PresetFor(&built.Policy, m.Real("~/Library/Keychains/login.keychain-db")); p.Name != keychain.Preset {
		t.Errorf("got the preset %q", p.Name)
	}
}

func TestAnOpenKeychainMayRevealASecret(t *testing.T) {
	m := machine(t, policy.Darwin, "app")
	for flags, want := range map[string]int{"secret github": 0, "secret github, preset keychain": 1} {
		built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, flags)}})
		must(t, err)
		if got := secret.RevealingPresets(&built.Policy); len(got) != want {
			t.Errorf("%s gave %v", flags, got)
		}
	}
}
