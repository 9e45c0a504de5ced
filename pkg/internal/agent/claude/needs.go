package claude

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Needs ignores the project's settings, which a session may have written.
func (i *invocation) Needs() agent.Needs {
	trusted := i.sources.trusted()
	get := func(name string) string { return trusted.getenv(name, i.host.Env.Get) }
	needs := agent.Needs{Variables: []string{"ANTHROPIC_", "CLAUDE_CODE_"}, BaseURL: get(baseURLVar)}
	needs.Dirs = flagValues(i.args.Rest, "--add-dir")
	needs.Outside = signInWarnings(i.args.Rest)
	needs.Shell = get(shellVar)
	needs.Limits = i.sandbox
	for provider, prefix := range map[string]string{"BEDROCK": "AWS_", "VERTEX": "GOOGLE_APPLICATION_", "FOUNDRY": "AZURE_"} {
		if isTrue(get("CLAUDE_CODE_USE_" + provider)) {
			needs.Variables = append(needs.Variables, prefix)
		}
	}
	if isTrue(get("CLAUDE_CODE_USE_BEDROCK")) && get("AWS_ACCESS_KEY_ID") == "" && get("AWS_BEARER_TOKEN_BEDROCK") == "" {
		needs.SignIn = append(needs.SignIn, agent.SignInPath{Provider: "Bedrock", Path: cmp.Or(get("AWS_SHARED_CREDENTIALS_FILE"), "~/.aws")})
	}
	if isTrue(get("CLAUDE_CODE_USE_VERTEX")) {
		path := cmp.Or(get("GOOGLE_APPLICATION_CREDENTIALS"), get("CLOUDSDK_CONFIG"), "~/.config/gcloud")
		needs.SignIn = append(needs.SignIn, agent.SignInPath{Provider: "Vertex", Path: path})
	}
	return needs
}

// mcpServers returns the MCP servers of a state file or a .mcp.json, by project,
// in a form that is the same whenever they are.
func mcpServers(file string) string {
	type scope struct {
		Servers map[string]json.RawMessage `json:"mcpServers,omitempty"`
	}
	var state struct {
		scope
		Projects map[string]scope `json:"projects,omitempty"`
	}
	data, _ := safefile.Read(file, maxSettingsSize)
	_ = json.Unmarshal(data, &state) // what cannot be read starts no server
	for project, s := range state.Projects {
		if len(s.Servers) == 0 {
			delete(state.Projects, project)
		}
	}
	servers, _ := json.Marshal(state)
	return string(servers)
}

// stateEnv returns the variables that a state file gives to Claude Code and to
// all that it runs, in a form that is the same whenever they are.
func stateEnv(file string) string {
	var state struct {
		Env map[string]json.RawMessage `json:"env,omitempty"`
	}
	data, _ := safefile.Read(file, maxSettingsSize)
	_ = json.Unmarshal(data, &state) // What cannot be read sets no variable.
	env, _ := json.Marshal(state)
	return string(env)
}

// scripts returns the files in Claude Code's directory that the user's settings
// name, such as a status line's script.
func (p paths) scripts(home string) (files []string) {
	settings, _ := readSettings(filepath.Join(p.dir, "settings.json"))
	inDirectory := regexp.MustCompile(`(?:(?:~|\$HOME|\$\{HOME\}|` + regexp.QuoteMeta(strings.ToValidUTF8(home, "")) + `)/\.claude)/([\w./-]+)`)
	for _, m := range inDirectory.FindAllSubmatch(settings, -1) {
		name := filepath.Join(p.dir, string(m[1]))
		if info, err := os.Stat(name); err == nil && !info.IsDir() && agent.IsScript(name, info.Mode()) {
			files = append(files, name)
		}
	}
	return files
}
