package claude

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// mentions looks in the settings of this project's MCP servers, and in what a server has printed.
// A server inherits the environment, so it may need a variable that no setting names.
func mentions(i *agent.Invocation) (found []agent.Mention) {
	for _, file := range []string{filepath.Join(i.Dir, ".mcp.json"), statePath(i.Files)} {
		s := readState(file)
		found = append(found, i.ServersMention(file, fmt.Sprintf("%s %s", s.Servers, s.Projects[i.Inside(i.Dir)].Servers)))
	}
	return append(found, agent.Mention{By: "an MCP server's error", Text: serverErrors(i)})
}

// logsDir returns where Claude Code keeps its logs, in an entry for each working directory.
func logsDir(h agent.Host) string {
	cache := filepath.Join(h.Home, ".cache")
	if h.System == policy.Darwin {
		cache = filepath.Join(h.Home, "Library", "Caches")
	} else if dir := h.Env.Get("XDG_CACHE_HOME"); filepath.IsAbs(dir) {
		cache = dir
	}
	return filepath.Join(cache, "claude-cli-nodejs")
}

// serverErrors returns what MCP servers have written to their standard error since the start. Claude Code logs that.
func serverErrors(i *agent.Invocation) string {
	const maxLogSize = 1 << 20
	dir := filepath.Join(logsDir(i.Host), ProjectName(i.Inside(i.Dir)))
	logs, _ := glob.Expand(glob.Join(dir, "mcp-logs-*/*.jsonl")) // Without logs, nothing is known.
	var printed strings.Builder
	for _, log := range logs {
		if info, err := os.Lstat(log); err != nil || info.ModTime().Before(i.Began) {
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
