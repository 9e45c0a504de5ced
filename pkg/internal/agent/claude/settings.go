package claude

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Settings is the part of one source of settings that matters to nd7.
type Settings struct {
	// From is the file, or the flag.
	From string `json:"-"`
	// Project is true of the project's files, which a session may have written.
	Project         bool   `json:"-"`
	DisableAllHooks *bool  `json:"disableAllHooks"`
	ManagedHooks    bool   `json:"allowManagedHooksOnly"`
	APIKeyHelper    string `json:"apiKeyHelper"`
	Sandbox         struct {
		Enabled *bool `json:"enabled"`
	} `json:"sandbox"`
	Permissions struct {
		Deny []string `json:"deny"`
		Ask  []string `json:"ask"`
	} `json:"permissions"`
	Env map[string]json.RawMessage `json:"env"`
}

// Sources is the settings in force, the weakest first.
type Sources []Settings

var managedFiles = []string{"/Library/Application Support/ClaudeCode/managed-settings.json", "/etc/claude-code/managed-settings.json"}

// Load reads the settings that Claude Code would, started in dir with flag as
// its --settings. It skips what it cannot read, as Claude Code does.
func (p Paths) Load(dir string, flag []byte) Sources {
	var sources Sources
	add := func(from string, data []byte, project bool) {
		s := Settings{From: from, Project: project}
		_ = json.Unmarshal(data, &s)
		if len(data) > 0 { // a member of the wrong type spoils only itself
			sources = append(sources, s)
		}
	}
	user := filepath.Join(p.Dir, "settings.json")
	data, _ := readSettings(user)
	add(user, data, false)
	for _, name := range []string{"settings.json", "settings.local.json"} {
		name = filepath.Join(dir, ".claude", name)
		data, _ := safefile.Read(name, maxSettingsSize) // the project's files are not trusted with links
		add(name, data, true)
	}
	add("--settings", flag, false)
	for _, name := range managedFiles {
		data, _ := readSettings(name)
		add(name, data, false)
	}
	return sources
}

// Trusted leaves out the project's settings, which must not widen a session.
func (ss Sources) Trusted() Sources {
	return slices.DeleteFunc(slices.Clone(ss), func(s Settings) bool { return s.Project })
}

// last returns the strongest source that sets a switch, if it sets it on.
func (ss Sources) last(value func(Settings) *bool) (from string, on bool) {
	for _, s := range ss {
		if v := value(s); v != nil {
			from, on = s.From, *v
		}
	}
	return from, on
}

// Sandboxed returns the source that turns Claude Code's own sandbox on.
func (ss Sources) Sandboxed() (string, bool) {
	return ss.last(func(s Settings) *bool { return s.Sandbox.Enabled })
}

// BashRules returns a source that has deny or ask rules for Bash.
func (ss Sources) BashRules() (string, bool) {
	for _, s := range ss {
		if slices.ContainsFunc(slices.Concat(s.Permissions.Deny, s.Permissions.Ask), func(rule string) bool { return strings.HasPrefix(rule, "Bash") }) {
			return s.From, true
		}
	}
	return "", false
}

// Getenv returns a variable as Claude Code will see it: its settings beat the environment.
func (ss Sources) Getenv(name string, getenv func(string) string) string {
	value := getenv(name)
	for _, s := range ss {
		if raw, ok := s.Env[name]; ok && json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
	}
	return value
}

// On reports whether Claude Code takes a variable's value as true.
func On(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

// SignedIn guesses, without reading a secret, whether Claude Code has a way to authenticate.
func (p Paths) SignedIn(ss Sources, getenv func(string) string) bool {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"} {
		if ss.Getenv(name, getenv) != "" {
			return true
		}
	}
	_, err := os.Stat(filepath.Join(p.Dir, ".credentials.json"))
	state, _ := readSettings(p.State)
	return err == nil || bytes.Contains(state, []byte(`"oauthAccount"`)) || bytes.Contains(state, []byte(`"primaryApiKey"`)) ||
		slices.ContainsFunc(ss, func(s Settings) bool { return s.APIKeyHelper != "" })
}

// HookBlockers names each thing that would switch nd7's hook off.
func (ss Sources) HookBlockers(args []string, getenv func(string) string) []string {
	var blockers []string
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for _, flag := range []string{"--bare", "--safe-mode"} {
		if slices.Contains(args, flag) {
			blockers = append(blockers, flag)
		}
	}
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		if !On(ss.Getenv(name, getenv)) {
			continue
		}
		if i := slices.IndexFunc(ss, func(s Settings) bool { return s.Env[name] != nil }); i >= 0 {
			name += " in " + ss[i].From
		}
		blockers = append(blockers, name)
	}
	if from, on := ss.last(func(s Settings) *bool { return s.DisableAllHooks }); on {
		blockers = append(blockers, "disableAllHooks in "+from)
	}
	for _, s := range ss {
		if s.ManagedHooks && slices.Contains(managedFiles, s.From) {
			blockers = append(blockers, "allowManagedHooksOnly in "+s.From)
		}
	}
	return blockers
}
