package claude

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Wanted looks in the settings of this project's MCP servers, and in what a server has printed.
// A server inherits the environment, so it may need a variable that no setting names.
func (i *invocation) Wanted(names []string) (wanted []agent.WantedVariable) {
	for _, file := range []string{filepath.Join(i.host.Dir, ".mcp.json"), i.host.Resolve(i.paths.state)} {
		type scope struct{ MCPServers json.RawMessage }
		var state struct {
			scope
			Projects map[string]scope
		}
		decodeFile(file, &state)
		servers := string(state.MCPServers) + string(state.Projects[i.host.Dir].MCPServers)
		wanted = append(wanted, i.host.WantedByServers(file, servers, names)...)
	}
	return append(wanted, agent.WantedIn(i.serverErrors(), "an MCP server's error", names)...)
}

var notAlphanumeric = lazy.Regexp(`[^a-zA-Z0-9]`)

// serverErrors returns what MCP servers have written to their standard error since the start. Claude Code logs that.
func (i *invocation) serverErrors() string {
	const maxLogSize = 1 << 20
	cache := cmp.Or(i.host.Env.Get("XDG_CACHE_HOME"), filepath.Join(i.host.Home, ".cache"))
	if i.host.System == policy.Darwin {
		cache = filepath.Join(i.host.Home, "Library", "Caches")
	}
	dir := filepath.Join(cache, "claude-cli-nodejs", notAlphanumeric().ReplaceAllString(i.host.Dir, "-"))
	logs, _ := glob.Expand(glob.Join(dir, "mcp-logs-*/*.jsonl")) // Without logs, nothing is known.
	var printed strings.Builder
	for _, log := range logs {
		if info, err := os.Lstat(log); err != nil || info.ModTime().Before(i.began) {
			continue
		}
		text, _ := safefile.Read(log, maxLogSize)
		for line := range strings.Lines(string(text)) {
			var entry struct{ Error string }
			if json.Unmarshal([]byte(line), &entry) == nil && strings.HasPrefix(entry.Error, "Server stderr:") {
				printed.WriteString(entry.Error + "\n")
			}
		}
	}
	return printed.String()
}
