// Package claude is nd7's knowledge of Claude Code: where it keeps its files,
// how it takes a hook, and which of its settings get in the way.
package claude

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

const (
	// configDirVar moves Claude Code's directory, and its state file into that directory.
	configDirVar = "CLAUDE_CONFIG_DIR"
	// tempDirVar moves its temporary files and its sockets.
	tempDirVar = "CLAUDE_CODE_TMPDIR"
	baseURLVar = "ANTHROPIC_BASE_URL"
	stateName  = ".claude.json"
)

// Agent is Claude Code.
type Agent struct{}

var info = agent.Info{
	Name:  "claude",
	Title: "Claude Code",
	Settings: []agent.Setting{
		{Key: "rewrite", Values: []string{string(hook.None), string(hook.Quoted)}},
		{Key: "prompts"},
	},
	// It runs these to take its snapshot of the shell, to start hooks, and to find the processes of a command that it stops.
	Programs:        []string{"/bin/sh", "bash", "cat", "grep", "head", "cut", "sed", "awk", "env", "id", "ps"},
	APIHosts:        []string{"api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"},
	BaseURLVariable: baseURLVar,
	// These serve its release notes, plugins, updates and telemetry.
	OptionalHosts: []string{"raw.githubusercontent.com", "downloads.claude.ai", "http-intake.logs.us5.datadoghq.com", "mcp-proxy.anthropic.com"},
	TempPrefix:    "claude-",
	// Every Claude Code of the user's listens for messages there, unconfined ones too.
	Harmless: []string{"/tmp/cc-socks", "/private/tmp/cc-socks"},
}

// Info implements [agent.Agent].
func (Agent) Info() agent.Info { return info }

// Detect implements [agent.Agent].
func (Agent) Detect(typed, resolved string) bool {
	return filepath.Base(typed) == info.Name || strings.Contains(resolved, "/@anthropic-ai/claude-code") || strings.Contains(resolved, "/claude/versions/")
}

// paths is where Claude Code keeps its files.
type paths struct {
	dir, state string
	// moved is true if CLAUDE_CONFIG_DIR is set.
	moved bool
}

func locate(h agent.Host) paths {
	dir := h.Env.Get(configDirVar)
	if dir != "" {
		dir = h.Abs(dir)
	}
	return paths{
		dir:   cmp.Or(dir, filepath.Join(h.Home, ".claude")),
		state: filepath.Join(cmp.Or(dir, h.Home), stateName),
		moved: dir != "",
	}
}

// Files implements [agent.Agent].
func (Agent) Files(h agent.Host) agent.Files {
	p := locate(h)
	files := agent.Files{
		Dir: p.dir, DirVariable: configDirVar, Dirs: []string{p.dir, "~/.claude"},
		Contents: p.contents(),
		Scripts:  func() []string { return p.scripts(h.Home) },
	}
	if !p.moved {
		files.StateFile = p.state
	}
	for _, file := range []string{h.Resolve(p.state), filepath.Join(h.Resolve(p.dir), legacyStateName)} {
		files.Watched = append(files.Watched, agent.WatchedPart{Name: "the MCP servers in " + file, Read: func() string { return mcpServers(file) }})
		files.Watched = append(files.Watched, agent.WatchedPart{Name: "the variables under env in " + file, Read: func() string { return stateEnv(file) }})
	}
	return files
}
