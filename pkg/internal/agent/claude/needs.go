package claude

import (
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// SignInPrefixes returns the beginnings of the variables that Claude Code needs to sign in.
func (ss Sources) SignInPrefixes(getenv func(string) string) []string {
	prefixes := []string{"ANTHROPIC_", "CLAUDE_CODE_"}
	for provider, prefix := range map[string]string{"BEDROCK": "AWS_", "VERTEX": "GOOGLE_APPLICATION_", "FOUNDRY": "AZURE_"} {
		if On(ss.Getenv("CLAUDE_CODE_USE_"+provider, getenv)) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// Servers returns the MCP servers of a state file or a .mcp.json, by project,
// in a form that is the same whenever they are.
func Servers(file string) string {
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

// ServersReferTo yields each of the variables that an MCP server refers to, with the file that says so.
func (p Paths) ServersReferTo(dir string, names []string) iter.Seq2[string, string] {
	state, _ := filepath.EvalSymlinks(p.State)
	return func(yield func(string, string) bool) {
		for _, file := range []string{filepath.Join(dir, ".mcp.json"), state} {
			servers := Servers(file)
			for _, name := range names {
				if regexp.MustCompile(`\b`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`\b`).MatchString(servers) && !yield(name, file) {
					return
				}
			}
		}
	}
}

// Scripts returns the files in Claude Code's directory that the user's settings
// name, such as a status line's script.
func (p Paths) Scripts(home string) (files []string) {
	settings, _ := readSettings(filepath.Join(p.Dir, "settings.json"))
	inDirectory := regexp.MustCompile(`(?:(?:~|\$HOME|\$\{HOME\}|` + regexp.QuoteMeta(strings.ToValidUTF8(home, "")) + `)/\.claude)/([\w./-]+)`)
	for _, m := range inDirectory.FindAllSubmatch(settings, -1) {
		name := filepath.Join(p.Dir, string(m[1]))
		if info, err := os.Stat(name); err == nil && !info.IsDir() && isScript(name, info.Mode()) {
			files = append(files, name)
		}
	}
	return files
}

// isScript tells a script from a log that a hook writes to.
func isScript(name string, mode os.FileMode) bool {
	return mode&0o111 != 0 || slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb"), filepath.Ext(name))
}
